//! Tests against real servers. They are ignored, and `.ci/model` runs them.

mod mcp;
mod model;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run these tests with .ci/model"))
}
