//! Wrong requests and limits.

use serde_json::{Value, json};

use crate::harness::{Served, gated, run};

#[tokio::test]
async fn a_wrong_field_is_named_and_nothing_is_run() {
    let server = Served::new().await;
    let cases = [
        (json!({"input": {"a": 1}}), "`input`: graph `Doubler`: field `a`"),
        (json!({"input": {"a": "x", "c": 1}}), "unknown field `c`"),
        (json!({"input": {}}), "missing field `a`"),
        (json!({"inptu": {"a": "x"}}), "`inptu`"),
        (json!({"webhook": "/done"}), "`webhook`"),
        (json!({"context": {"user": 1}}), "`context`"),
        (json!({"config": {"recursion_limit": "many"}}), "`config.recursion_limit`"),
        (json!({"config": {"recursion_limit": 100_001}}), "`config.recursion_limit`"),
        (json!({"config": {"recursion": 3}}), "`config.recursion`"),
        (json!({"stream_mode": ["values", "all"]}), "`stream_mode`: `all`"),
        (json!({"multitask_strategy": "race"}), "`multitask_strategy`"),
        (json!({"interrupt_before": ["triple"]}), "`interrupt_before`"),
        (json!({"checkpoint_id": "seven"}), "`checkpoint_id`"),
        (json!({"after_seconds": -1}), "`after_seconds`"),
        (json!({"command": {"goto": "triple"}}), "`command.goto`"),
        (json!({"command": {"update": {"c": 1}}}), "`command.update`"),
        (json!({"command": {"resume": 1}, "input": {"a": "x"}}), "`input`"),
    ];
    for (fields, named) in cases {
        for route in ["runs", "runs/wait", "runs/stream"] {
            let call = format!("POST /threads/t/{route}");
            let (status, reason) = server.refused(&call, run("doubler", fields.clone())).await;
            assert!(status == 422 && reason.contains(named), "{fields}: {status} {reason}");
        }
    }
    assert_eq!(server.post("/threads/count", json!({})).await, 0);
}

#[tokio::test]
async fn an_unknown_field_that_asks_for_nothing_is_let_through() {
    let body = run("doubler", json!({"input": {"a": "x"}, "webhook": null, "context": {}, "next_year": false}));
    assert_eq!(Served::new().await.post("/runs/wait", body).await, json!({"b": "xx"}));
}

#[tokio::test]
async fn what_does_not_exist_is_not_found() {
    let server = Served::new().await;
    let body = json!({"assistant_id": "doubler", "input": {"a": "x"}});
    assert_eq!(server.refused("POST /threads/t/runs", body).await, (404, "there is no thread `t`".into()));
    let unknown = server.refused("POST /runs/wait", run("tripler", json!({}))).await;
    assert_eq!(unknown, (404, "there is no assistant `tripler`".into()));
    let path = server.start("t", run("doubler", json!({"input": {"a": "x"}}))).await;
    assert_eq!(server.refused(&format!("GET {}", path.replace("/t/", "/other/")), "").await.0, 404);
    assert_eq!(server.refused(&format!("GET /threads/t/state/{}", "f".repeat(32)), "").await.0, 404);
}

#[tokio::test]
async fn bodies_ids_and_pages_have_limits() {
    let server = Served::limited(|limits| limits.body_bytes = 2000).await;
    let nested = |depth| json!({"metadata": (1..depth).fold(Value::Null, |inner, _| json!({"k": inner}))});
    server.post("/threads", nested(64)).await;
    assert_eq!(server.refused("POST /threads", nested(65)).await, (400, "the body is nested more than 64 deep".into()));
    assert_eq!(server.refused("POST /threads", "[".repeat(1000)).await.0, 400);
    assert_eq!(server.refused("POST /threads", json!({"thread_id": "t".repeat(257)})).await.0, 422);
    assert_eq!(server.refused("POST /threads/search", json!({"limit": 1001})).await.0, 422);
    let large = server.refused("POST /threads", json!({"metadata": {"k": "x".repeat(2000)}})).await;
    assert_eq!(large, (413, "the body is over the limit `body_bytes` of 2000".into()));
}

#[tokio::test]
async fn queued_runs_have_limits_and_room_comes_back() {
    let server =
        Served::limited(|limits| (limits.open_runs, limits.open_runs_per_thread, limits.running_runs) = (3, 2, 1))
            .await;
    let mut open = vec![server.start("t", gated("a", "enqueue")).await, server.start("t", gated("b", "enqueue")).await];
    let (status, reason) = server.refused("POST /threads/t/runs", gated("c", "enqueue")).await;
    assert!(status == 429 && reason.contains("`open_runs_per_thread` of 2"), "{reason}");
    server.gate.arrival().await;
    open.push(server.start("u", gated("c", "enqueue")).await);
    assert_eq!(server.get(&open[2]).await["status"], "pending");
    let (status, reason) = server.refused("POST /threads/v/runs", gated("d", "enqueue")).await;
    assert!(status == 429 && reason.contains("`open_runs` of 3"), "{reason}");
    server.gate.open(4);
    for run in open {
        server.join(&run).await;
    }
    assert_eq!(server.post("/threads/v/runs/wait", gated("d", "enqueue")).await["log"][2], "d out");
}
