//! Threads, their state and their history.

use serde_json::json;

use crate::harness::{Served, each, gated, run};

#[tokio::test]
async fn threads_are_made_labelled_found_copied_and_deleted() {
    let server = Served::new().await;
    server.post("/threads", json!({"thread_id": "a", "metadata": {"user": "ada"}})).await;
    assert_eq!(server.refused("POST /threads", json!({"thread_id": "a"})).await.0, 409);
    let same = server.post("/threads", json!({"thread_id": "a", "if_exists": "do_nothing"})).await;
    assert_eq!(same["metadata"], json!({"user": "ada"}));
    assert_eq!(server.get("/threads/a/state").await["values"], json!({}));
    server.post("/threads/a/runs/wait", run("doubler", json!({"input": {"a": "x"}}))).await;
    server.post("/threads/b/runs/wait", run("payment", json!({"input": {"amount": 1}}))).await;

    let found = async |query| each(&server.post("/threads/search", query).await, "/thread_id");
    assert_eq!(found(json!({})).await, json!(["b", "a"]));
    assert_eq!(found(json!({"sort_by": "thread_id", "sort_order": "asc", "offset": 1})).await, json!(["b"]));
    assert_eq!(found(json!({"status": "interrupted"})).await, json!(["b"]));
    assert_eq!(found(json!({"metadata": {"user": "ada", "graph_id": "doubler"}})).await, json!(["a"]));
    assert_eq!(found(json!({"values": {"b": "xx"}})).await, json!(["a"]));

    let copy = server.post("/threads/a/copy", json!({})).await;
    assert_eq!((&copy["values"]["b"], &copy["metadata"]["user"]), (&json!("xx"), &json!("ada")));
    server.ok("DELETE /threads/a", "").await;
    assert_eq!(server.refused("GET /threads/a/runs", "").await.0, 404);
    assert_eq!(server.post("/threads/count", json!({})).await, 2);
}

#[tokio::test]
async fn a_busy_thread_can_be_labelled_and_deleting_it_stops_its_run() {
    let server = Served::new().await;
    let held = server.start("t", gated("a", "enqueue")).await;
    server.gate.arrival().await;
    let patched = server.ok("PATCH /threads/t", json!({"metadata": {"title": "Hello"}})).await;
    assert_eq!(patched["metadata"], json!({"title": "Hello", "graph_id": "gated"}));
    server.ok("DELETE /threads/t", "").await;
    assert_eq!(server.refused(&format!("GET {held}"), "").await.0, 404);
    assert_eq!(server.refused("GET /threads/t", "").await.0, 404);
}

#[tokio::test]
async fn history_is_paged_and_an_edit_at_a_checkpoint_forks() {
    let server = Served::new().await;
    server.post("/threads/t/runs/wait", run("payment", json!({"input": {"amount": 5}, "metadata": {"n": 1}}))).await;
    server.post("/threads/t/runs/wait", run("payment", json!({"command": {"resume": true}}))).await;
    let history = server.post("/threads/t/history", json!({})).await;
    assert_eq!(each(&history, "/next"), json!([[], ["pay"], ["ask"], ["__start__"]]));
    let at = &history[1]["checkpoint"];
    for before in [at.clone(), at["checkpoint_id"].clone(), json!({"configurable": at})] {
        assert_eq!(server.post("/threads/t/history", json!({"before": before, "limit": 1})).await, json!([history[2]]));
    }
    let labelled = server.post("/threads/t/history", json!({"metadata": {"n": 1}, "select": ["next"]})).await;
    assert_eq!(labelled, json!([{"next": ["ask"]}, {"next": ["__start__"]}]));

    let fork = server.post("/threads/t/state", json!({"values": {"amount": 9}, "checkpoint": at})).await;
    let replay = run("payment", json!({"checkpoint": fork["checkpoint"]}));
    assert_eq!(server.post("/threads/t/runs/wait", replay).await, json!({"paid": 9}));
    let old = history[0]["checkpoint"]["checkpoint_id"].as_str().unwrap();
    assert_eq!(server.get(&format!("/threads/t/state/{old}")).await["values"]["paid"], 5);
}

#[tokio::test]
async fn a_paused_subgraph_can_be_read_and_edited() {
    let server = Served::new().await;
    server.post("/threads/t/runs/wait", run("order", json!({"input": {"amount": 5}}))).await;
    let task = server.get("/threads/t/state?subgraphs=true").await["tasks"][0].clone();
    assert_eq!(task["state"]["next"], json!(["ask"]));
    let edit = json!({"values": {"approved": true}, "as_node": "ask", "checkpoint": task["checkpoint"]});
    server.post("/threads/t/state", edit).await;
    let inside = server.post("/threads/t/state/checkpoint", json!({"checkpoint": task["checkpoint"]})).await;
    assert_eq!(inside["next"], json!(["pay"]));
    assert_eq!(server.post("/threads/t/runs/wait", run("order", json!({}))).await, json!({"paid": 5}));
}

#[tokio::test]
async fn a_thread_can_be_made_with_its_first_steps() {
    let server = Served::new().await;
    let steps = json!([{"updates": [{"values": {"amount": 2, "approved": true}, "as_node": "ask", "command": null}]}]);
    server.post("/threads", json!({"thread_id": "t", "metadata": {"graph_id": "payment"}, "supersteps": steps})).await;
    assert_eq!(server.post("/threads/t/runs/wait", run("payment", json!({}))).await, json!({"paid": 2}));
}
