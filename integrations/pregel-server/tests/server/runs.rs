//! Waiting for runs, pausing, resuming and cancelling them.

use serde_json::json;

use crate::harness::{Served, each, gated, run, soon};

#[tokio::test]
async fn a_run_without_a_thread_gives_its_output_and_leaves_nothing() {
    let server = Served::new().await;
    let body = json!({"assistant_id": "doubler", "input": {"a": "foo"}});
    assert_eq!(server.post("/runs/wait", body.clone()).await, json!({"b": "foofoo"}));
    let started = server.send("POST /runs", &[], body).await;
    assert_eq!(server.join(&started.header("content-location")).await, json!({"b": "foofoo"}));
    assert_eq!(server.post("/threads/search", json!({})).await, json!([]));
}

#[tokio::test]
async fn a_question_pauses_the_thread_until_it_is_answered() {
    let server = Served::new().await;
    let paused = server.post("/threads/t/runs/wait", run("payment", json!({"input": {"amount": 5}}))).await;
    let question = &paused["__interrupt__"][0];
    assert_eq!(question["value"], "Pay 5?");
    assert_eq!(server.get("/threads/t").await["status"], "interrupted");

    let resume = |answer| run("payment", json!({"command": {"resume": answer}}));
    assert_eq!(server.refused("POST /threads/t/runs/wait", resume(json!("yes"))).await.0, 422);
    let by_id = resume(json!({question["id"].as_str().unwrap(): false}));
    assert_eq!(server.post("/threads/t/runs/wait", by_id).await, json!({"paid": 0}));
    assert_eq!(server.refused("POST /threads/t/runs/wait", resume(json!(true))).await.0, 409);
    assert_eq!(server.get("/threads/t").await["status"], "idle");
}

#[tokio::test]
async fn a_breakpoint_holds_until_a_run_without_input_and_a_command_can_edit() {
    let server = Served::new().await;
    let start = run("payment", json!({"input": {"amount": 5}, "interrupt_before": ["ask"]}));
    server.post("/threads/t/runs/wait", start).await;
    assert_eq!(server.get("/threads/t/state").await["next"], json!(["ask"]));
    let edit = run("payment", json!({"command": {"update": [["amount", 6]]}}));
    assert_eq!(server.post("/threads/t/runs/wait", edit).await["__interrupt__"][0]["value"], "Pay 6?");
}

#[tokio::test]
async fn a_failed_node_is_reported_by_the_run_the_thread_and_the_task() {
    let server = Served::new().await;
    server.post("/threads/t/runs/wait", run("payment", json!({"input": {"amount": 13}}))).await;
    let failed = server.post("/threads/t/runs/wait", run("payment", json!({"command": {"resume": true}}))).await;
    assert_eq!(failed["__error__"]["error"], "NodeFailed");
    assert!(failed["__error__"]["message"].as_str().unwrap().ends_with("node `pay` failed: unlucky"));
    assert_eq!(each(&server.get("/threads/t/runs").await, "/status"), json!(["error", "success"]));
    assert_eq!(server.get("/threads/t").await["status"], "error");
    assert!(server.get("/threads/t/state").await["tasks"][0]["error"].as_str().unwrap().contains("unlucky"));
}

#[tokio::test]
async fn a_cancelled_run_keeps_its_steps_and_the_thread_can_go_on() {
    let server = Served::new().await;
    let first = server.start("t", gated("a", "enqueue")).await;
    server.gate.arrival().await;
    assert_eq!(server.get(&first).await["status"], "running");
    assert_eq!(server.refused(&format!("DELETE {first}"), "").await.0, 409);
    server.post(&format!("{first}/cancel?wait=1"), json!({})).await;
    assert_eq!(server.get(&first).await["status"], "interrupted");
    assert_eq!(server.join(&first).await["__error__"]["error"], "Cancelled");

    server.gate.open(1);
    let output = server.post("/threads/t/runs/wait", run("gated", json!({}))).await;
    assert_eq!(output["log"], json!(["a in", "a held", "a out"]));
    server.ok(&format!("DELETE {first}"), "").await;
    assert_eq!(each(&server.get("/threads/t/runs").await, "/status"), json!(["success"]));
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_run_only_if_it_asked_to() {
    let server = Served::new().await;
    for (thread, on_disconnect, status) in [("a", "cancel", "interrupted"), ("b", "continue", "success")] {
        let body = run("gated", json!({"input": {"name": thread}, "on_disconnect": on_disconnect}));
        let stream = server.send(&format!("POST /threads/{thread}/runs/stream"), &[], body).await;
        let path = stream.header("content-location");
        server.gate.arrival().await;
        drop(stream);
        server.gate.open(usize::from(on_disconnect == "continue"));
        soon(server.join(&path)).await;
        assert_eq!(server.get(&path).await["status"], status);
    }
}

#[tokio::test]
async fn a_run_that_has_left_memory_still_gives_its_own_output() {
    let server = Served::limited(|limits| limits.ended_run_bytes = 0).await;
    let first = server.start("t", run("doubler", json!({"input": {"a": "x"}}))).await;
    server.post("/threads/t/runs/wait", run("doubler", json!({"input": {"a": "y"}}))).await;
    assert_eq!(server.join(&first).await, json!({"b": "xx"}));
}

#[tokio::test]
async fn a_delayed_run_stays_pending_and_can_be_cancelled() {
    let server = Served::new().await;
    let later = server.start("t", run("doubler", json!({"input": {"a": "x"}, "after_seconds": 3600}))).await;
    assert_eq!(server.get("/threads/t").await["status"], "busy");
    assert_eq!(server.get(&later).await["status"], "pending");
    server.post(&format!("{later}/cancel?wait=1"), json!({})).await;
    assert_eq!(server.get(&later).await["status"], "interrupted");
}
