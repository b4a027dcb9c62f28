//! Shutting down, and starting again on the same database.

use std::time::Duration;

use pregel_server::{Error, Limits, Server};
use serde_json::json;

use crate::graphs::Gate;
use crate::harness::{Client, Served, each, gated, names, run, server, soon};

async fn until_closing(client: &Client) {
    let probe = run("doubler", json!({"input": {"a": "x"}}));
    soon(async { while client.send("POST /runs/wait", &[], &probe).await.status != 503 {} }).await;
}

async fn background_runs_go_on_in_order(database: impl Fn(Server) -> Server) {
    let first = Served::with(&database).await;
    let runs = [first.start("t", gated("a", "enqueue")).await, first.start("t", gated("b", "enqueue")).await];
    first.gate.arrival().await;
    let (client, gate, stopped) = (first.client.clone(), first.gate.clone(), first.shut_down());
    until_closing(&client).await;
    gate.open(1);
    stopped.await;

    // One opening is enough: the step that `a` was in ended before the shutdown did.
    let second = Served::with(&database).await;
    second.gate.open(1);
    assert_eq!(second.join(&runs[1]).await["log"], json!(["a in", "a held", "a out", "b in", "b held", "b out"]));
    second.shut_down().await;

    let third = Served::with(&database).await;
    assert_eq!(each(&third.get("/threads/t/runs").await, "/status"), json!(["success", "success"]));
    assert_eq!(third.join(&runs[0]).await["log"], json!(["a in", "a held", "a out"]));
    third.ok("DELETE /threads/t", "").await;
    third.shut_down().await;
}

fn patient() -> Limits {
    let mut limits = Limits::default();
    limits.shutdown_grace = Duration::from_secs(600);
    limits
}

#[tokio::test]
async fn background_runs_drain_and_go_on_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    background_runs_go_on_in_order(|server| server.limits(patient()).sqlite(folder.path().join("db"))).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "it needs the server that .ci/postgres starts"]
async fn background_runs_go_on_after_a_restart_on_postgres() {
    let url = std::env::var("PREGEL_POSTGRES_URL").unwrap();
    background_runs_go_on_in_order(|server| server.limits(patient()).postgres(&*url)).await;
}

#[tokio::test]
async fn a_run_with_a_waiting_client_ends_before_the_server_does() {
    let server = Served::with(|server| server.limits(patient())).await;
    let stream = server.send("POST /runs/stream", &[], gated("a", "enqueue")).await;
    server.gate.arrival().await;
    let (client, gate, stopped) = (server.client.clone(), server.gate.clone(), server.shut_down());
    until_closing(&client).await;
    gate.open(1);
    let events = stream.events().await;
    assert_eq!(events[events.len() - 2].data["log"], json!(["a in", "a held", "a out"]));
    stopped.await;
}

#[tokio::test]
async fn a_run_that_outlasts_the_grace_is_stopped_and_goes_on_after_a_restart() {
    let (folder, mut limits) = (tempfile::tempdir().unwrap(), Limits::default());
    let path = folder.path().join("db");
    limits.shutdown_grace = Duration::ZERO;
    let first = Served::with(|server| server.sqlite(&path).limits(limits)).await;
    let stream = first.send("POST /threads/t/runs/stream", &[], gated("a", "enqueue")).await;
    let run = stream.header("content-location");
    first.gate.arrival().await;
    first.shut_down().await;
    assert!(!names(&stream.events().await).contains(&"end"));

    let second = Served::on(&path).await;
    second.gate.open(1);
    assert_eq!(second.join(&run).await["log"], json!(["a in", "a held", "a out"]));
}

#[tokio::test(start_paused = true)]
async fn two_servers_share_a_database_only_under_different_names() {
    let saver = pregel_runtime::checkpoint::MemorySaver::new();
    let new = || server(&Gate::new()).storage(saver.clone(), pregel_runtime::store::Store::memory());
    let first = new().start().await.unwrap();
    assert!(matches!(new().start().await, Err(Error::NameInUse(_))));
    assert!(new().name("other").start().await.is_ok());
    first.shutdown().await;
    assert!(new().start().await.is_ok());
}
