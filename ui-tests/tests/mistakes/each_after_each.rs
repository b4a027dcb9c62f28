//! Two maps in a row, where the second would start once for each task of the first.

use pregel_runtime::prelude::*;

#[node(write = "pages")]
fn fetch(#[payload] url: &str) -> Vec<String> {
    vec![url.into()]
}

#[node]
fn index(#[payload] _page: &str) {}

graph! {
    Flow {
        channels { #[input] urls: Vec<String>, #[reduce(append)] pages: Vec<String> }
        nodes { fetch, index }
        edges { START -> each(fetch in urls) -> each(index in pages); }
    }
}

fn main() {}
