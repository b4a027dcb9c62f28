//! Runs each scenario's script on both drivers, as remote runs and on each saver, and compares every answer with LangGraph's.
//! `conformance/FORMAT.md` describes the scenarios, and `build/` translates their graphs.

mod calls;
mod normal;
mod remote;
mod tally;

#[allow(warnings, clippy::all, reason = "generated")]
mod translated {
    include!(concat!(env!("OUT_DIR"), "/scenarios.rs"));
}

use std::sync::Arc;

use pregel_runtime::checkpoint::{MemorySaver, Saver, SqliteSaver};
use pregel_runtime::{Graph, Untyped};
use serde_json::Value;

use calls::{Driver, Script};
use tally::Tally;

/// With the `postgres` feature and `PREGEL_POSTGRES_URL`, that server stands in for the other savers.
fn savers(folder: &std::path::Path) -> Vec<(&'static str, Arc<dyn Saver>)> {
    #[cfg(feature = "postgres")]
    if let Ok(url) = std::env::var("PREGEL_POSTGRES_URL") {
        return vec![("postgres", Arc::new(pregel_runtime::checkpoint::PostgresSaver::connect(&url).unwrap()))];
    }
    vec![
        ("memory", Arc::new(MemorySaver::new())),
        ("sqlite", Arc::new(SqliteSaver::open(folder.join("threads.db")).unwrap())),
    ]
}

fn check(scenario: &str, graph: fn(Tally) -> Graph<Untyped>) {
    let scenario: Value = serde_json::from_str(scenario).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let savers = match scenario["checkpointer"] == true {
        true => savers(folder.path()).into_iter().map(|(name, saver)| (name, Some(saver))).collect(),
        false => vec![("no", None)],
    };
    for (saver_name, saver) in savers {
        for driver in [Driver::Threads, Driver::Tokio, Driver::Remote] {
            let tally = Tally::default();
            let graph = graph(tally.clone());
            if driver == Driver::Threads && graph.wiring().is_async() {
                continue;
            }
            let graph = saver.clone().map_or_else(|| graph.clone(), |saver| graph.shared_saver(saver));
            let prefix = saver.is_some().then(|| format!("{}/{driver:?}/", folder.path().display()));
            let mut script = Script::new(graph, tally, driver, prefix);
            for (number, call) in scenario["script"].as_array().unwrap().iter().enumerate() {
                let (got, mut asked) = (script.perform(call), call.clone());
                let expected = asked.as_object_mut().unwrap().remove("expect").unwrap();
                let difference = normal::first_difference(&expected, &got, String::new());
                assert!(
                    difference.is_none(),
                    "call {number} {asked} on {driver:?} with {saver_name} saver\n{}",
                    difference.unwrap()
                );
            }
        }
    }
}
