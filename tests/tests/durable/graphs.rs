//! Nodes and graphs that several topics use. Each node adds a word to `log`.

use pregel_runtime::prelude::*;

use crate::rig::Probe;

pub type Logged = Result<Vec<String>, BoxError>;

/// Logs the name that it has in its graph.
#[node(write = "log")]
pub fn work(#[context] probe: &Probe, ctx: &Ctx) -> Logged {
    probe.enter(ctx.node())?;
    Ok(vec![ctx.node().into()])
}

/// Asks `name?` and logs `name=answer`.
#[node(write = "log")]
pub fn ask(#[context] probe: &Probe, ctx: &Ctx) -> Logged {
    probe.enter(ctx.node())?;
    let answer: String = ctx.interrupt(format!("{}?", ctx.node()))?;
    Ok(vec![format!("{}={answer}", ctx.node())])
}

/// A graph whose only channel is `log`.
macro_rules! logging {
    ($(#[$attribute:meta])* $name:ident { $($body:tt)* }) => {
        graph! {
            $(#[$attribute])*
            pub $name {
                context: $crate::rig::Probe,
                channels { #[input(optional)] #[output] #[reduce(append)] log: Vec<String> }
                $($body)*
            }
        }
    };
}
pub(crate) use logging;

logging! { Line { nodes { a = work, b = work, c = work } edges { START -> a -> b -> c; } } }

logging! { Asking { nodes { a = work, q = ask, c = work } edges { START -> a -> q -> c; } } }

logging! {
    Fan {
        nodes { a = work, p = ask, q = ask, z = work }
        edges { START -> [a, p, q]; [a, p, q] -> z; }
    }
}

logging! { Inner { nodes { i = work, x = ask, j = work, y = ask } edges { START -> i -> x -> j -> y; } } }

logging! { Outer { nodes { a = work, inner: Inner, z = work } edges { START -> a -> inner -> z; } } }

#[node(write = "visits, log")]
fn visit(visits: u32, #[context] probe: &Probe) -> Result<(u32, Vec<String>), BoxError> {
    probe.enter("visit")?;
    Ok((1, vec![format!("visit{}", visits + 1)]))
}

graph! {
    pub Visitor {
        context: Probe,
        channels { #[input(optional)] #[output] #[reduce(append)] log: Vec<String>, #[reduce(add)] visits: u32 }
        nodes { visit }
        edges { START -> visit; }
    }
}

logging! {
    Host {
        nodes { a = work, #[memory(per_thread)] visitor: Visitor }
        edges { START -> a -> visitor; }
    }
}

/// An update of any graph that adds these words to `log`.
macro_rules! adding {
    ($update:ident, $words:expr) => {{
        let mut update = $update::default();
        update.log = Some($crate::rig::words($words).into());
        update
    }};
}
pub(crate) use adding;
