//! Either subscription triggers the node, but it needs both.

use pregel_runtime::prelude::*;

#[node(subscribe = "question", write = "weather, news")]
fn fetch() -> (Option<String>, Option<String>) {
    (None, None)
}

#[node(subscribe = "weather, news")]
fn reply(_weather: &str, _news: Option<&str>) {}

graph! {
    Flow {
        channels {
            #[input] question: String,
            weather: String,
            news: String,
        }
        nodes { fetch, reply }
    }
}

fn main() {}
