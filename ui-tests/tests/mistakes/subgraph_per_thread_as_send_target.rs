//! The tasks of a Send target would share one memory.

use pregel_runtime::prelude::*;

#[node(write = "notes")]
fn search(_topic: &str) -> String {
    String::new()
}

graph! {
    Research {
        channels {
            #[input] topic: String,
            #[output] notes: String,
        }
        nodes { search }
        edges { START -> search; }
    }
}

#[node(send = "research: ResearchInput")]
fn plan() -> Vec<Goto> {
    Vec::new()
}

graph! {
    Flow {
        channels { #[output] #[reduce(append)] notes: String }
        nodes {
            plan,
            #[memory(per_thread)] research: Research,
        }
        edges { START -> plan; }
    }
}

fn main() {}
