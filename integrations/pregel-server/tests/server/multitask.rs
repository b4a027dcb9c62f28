//! A second run on a busy thread.

use serde_json::{Value, json};

use crate::harness::{Served, each, gated, run};

/// Sends run `b` while `a` is held, after a run `old` that ended. Gives the final log and the runs' statuses.
async fn overlap(strategy: &str) -> (Value, Value) {
    let server = Served::new().await;
    server.gate.open(1);
    server.post("/threads/t/runs/wait", gated("old", "enqueue")).await;
    server.gate.arrival().await;
    server.start("t", gated("a", "enqueue")).await;
    server.gate.arrival().await;
    let second = server.start("t", gated("b", strategy)).await;
    if strategy == "enqueue" {
        assert_eq!(server.get(&second).await["status"], "pending");
        server.gate.open(1);
    }
    server.gate.arrival().await;
    server.gate.open(1);
    let log = server.join(&second).await["log"].as_array().unwrap()[3..].into();
    (log, each(&server.get("/threads/t/runs").await, "/status"))
}

#[tokio::test]
async fn enqueue_runs_both_in_order() {
    let log = json!(["a in", "a held", "a out", "b in", "b held", "b out"]);
    assert_eq!(overlap("enqueue").await, (log, json!(["success", "success", "success"])));
}

#[tokio::test]
async fn interrupt_keeps_what_the_first_had_done() {
    let log = json!(["a in", "b in", "b held", "b out"]);
    assert_eq!(overlap("interrupt").await, (log, json!(["success", "interrupted", "success"])));
}

#[tokio::test]
async fn rollback_removes_the_first_and_its_checkpoints() {
    assert_eq!(overlap("rollback").await, (json!(["b in", "b held", "b out"]), json!(["success", "success"])));
}

#[tokio::test]
async fn reject_refuses_the_second_and_so_does_an_edit() {
    let server = Served::new().await;
    let first = server.start("t", gated("a", "reject")).await;
    assert_eq!(server.refused("POST /threads/t/runs", gated("b", "reject")).await.0, 409);
    assert_eq!(server.refused("POST /threads/t/state", json!({"values": {"name": "c"}})).await.0, 409);
    server.gate.open(1);
    assert_eq!(server.join(&first).await["log"], json!(["a in", "a held", "a out"]));
}

#[tokio::test]
async fn a_rollback_restores_a_paused_thread_and_spares_it_from_a_run_that_never_started() {
    let server = Served::new().await;
    let pause = run("gated", json!({"input": {"name": "a"}, "interrupt_before": ["hold"]}));
    server.post("/threads/t/runs/wait", pause).await;
    let before = server.post("/threads/t/history", json!({})).await;

    let held = server.start("t", gated("b", "enqueue")).await;
    let waiting = server.start("t", gated("c", "enqueue")).await;
    server.gate.arrival().await;
    server.post(&format!("{waiting}/cancel?wait=1&action=rollback"), json!({})).await;
    assert_eq!(server.get("/threads/t/state").await["values"]["log"], json!(["a in", "b in"]));
    server.post(&format!("{held}/cancel?wait=1&action=rollback"), json!({})).await;
    assert_eq!(server.post("/threads/t/history", json!({})).await, before);
    assert_eq!(server.get("/threads/t").await["status"], "interrupted");
    assert_eq!(server.refused(&format!("GET {held}"), "").await.0, 404);
}
