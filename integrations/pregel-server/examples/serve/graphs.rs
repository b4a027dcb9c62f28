//! The graphs that only this example has.

use std::time::Duration;

use pregel_runtime::prelude::*;

use crate::approval::Refund;

#[node(subscribe = "a", write = "b")]
fn double(a: &str) -> String {
    a.repeat(2)
}

graph! {
    /// Doubles a string.
    pub Doubler {
        channels {
            #[input] a: String,
            #[output] b: String,
        }
        nodes { double }
    }
}

#[node(write = "count")]
async fn tick(count: u32, to: u32, pause_ms: Option<u64>, ctx: &AsyncCtx) -> Result<u32, &'static str> {
    if to == 0 {
        return Err("there is nothing to count");
    }
    if let Some(pause) = pause_ms {
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    ctx.emit(count + 1).await;
    Ok(count + 1)
}

#[router(goto = "tick, END")]
fn again(count: u32, to: u32) -> Goto {
    if count < to { Goto::tick } else { Goto::END }
}

graph! {
    /// Counts up, one step at a time: a run to watch, cancel or reconnect to.
    pub Counter {
        channels {
            /// Where to stop.
            #[input] to: u32,
            /// How long each step takes.
            #[input(optional)] #[reset] pause_ms: u64,
            #[output] #[reset] count: u32 = 0,
        }
        nodes { tick }
        edges { START -> tick -> route(again); }
    }
}

#[node(write = "amount")]
fn look_up(items: u32) -> u32 {
    items.saturating_mul(40)
}

#[node(write = "reply")]
fn reply(outcome: &str) -> String {
    format!("Thank you for writing. {outcome}")
}

graph! {
    /// Handles a return, with the refund as a subgraph.
    pub Returns {
        channels {
            #[input] order: String,
            /// How many items came back.
            #[input] items: u32,
            amount: u32,
            outcome: String,
            #[output] reply: String,
        }
        nodes { look_up, refund: Refund, reply }
        edges { START -> look_up -> refund -> reply -> END; }
    }
}
