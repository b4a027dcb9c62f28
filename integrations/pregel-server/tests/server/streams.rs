//! Server-sent events, and coming back for them.

use std::time::Duration;

use axum::http::Request;
use pregel_server::Limits;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::graphs::Gate;
use crate::harness::{Event, Response, Served, names, run, server, soon};

fn chatter(count: u32) -> Value {
    run("chatter", json!({"input": {"count": count}, "stream_mode": "custom"}))
}

fn numbers(events: &[Event]) -> Vec<u64> {
    events.iter().filter(|event| event.name == "custom").map(|event| event.data[0].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn a_stream_has_metadata_then_each_mode_then_an_end() {
    let server = Served::new().await;
    let body = run("doubler", json!({"input": {"a": "x"}, "stream_mode": ["values", "updates"]}));
    let stream = server.send("POST /threads/a%20b/runs/stream", &[], body).await;
    let (path, events) = (stream.header("content-location"), stream.events().await);
    assert_eq!(path, format!("/threads/a%20b/runs/{}", events[0].data["run_id"].as_str().unwrap()));
    assert_eq!(names(&events), ["metadata", "updates", "values", "end"]);
    assert_eq!(events[1].data, json!({"double": {"b": "xx"}}));

    let only = server.send(&format!("GET {path}/stream?stream_mode=updates"), &[], "").await;
    assert_eq!(names(&only.events().await), ["metadata", "updates", "end"]);
}

#[tokio::test]
async fn a_subgraphs_events_carry_its_namespace_and_a_failure_is_an_event() {
    let server = Served::new().await;
    server.post("/threads/t/runs/wait", run("order", json!({"input": {"amount": 13}}))).await;
    let namespace = server.get("/threads/t/state").await["tasks"][0]["checkpoint"]["checkpoint_ns"].clone();
    let body = run("order", json!({"command": {"resume": true}, "stream_mode": "updates", "stream_subgraphs": true}));
    let events = server.send("POST /threads/t/runs/stream", &[], body).await.events().await;
    assert_eq!(names(&events), ["metadata", &format!("updates|{}", namespace.as_str().unwrap()), "error", "end"]);
    assert_eq!(events[2].data["error"], "NodeFailed");
}

#[tokio::test]
async fn a_client_that_reconnects_after_any_event_gets_exactly_the_rest() {
    let server = Served::new().await;
    let stream = server.send("POST /runs/stream", &[], chatter(20)).await;
    let (call, events) = (format!("GET {}", stream.header("location")), stream.events().await);
    assert_eq!(numbers(&events), Vec::from_iter(0..20));
    for (seen, event) in events.iter().enumerate() {
        let rest = server.send(&call, &[("last-event-id", event.id.as_ref().unwrap())], "").await.events().await;
        assert_eq!(rest, events[seen + 1..]);
    }
    let lost = server.send(&call, &[("last-event-id", "7-3")], "").await.events().await;
    assert_eq!((&lost[0].data, &lost[1..]), (&json!({"reason": "unknown_id"}), &events[..]));
}

#[tokio::test]
async fn a_connected_client_loses_nothing_to_a_small_buffer_and_a_late_one_is_told() {
    let server = Served::limited(|limits| (limits.replay_bytes, limits.slow_client) = (1000, Duration::MAX)).await;
    let stream = server.send("POST /runs/stream", &[], chatter(2000)).await;
    let call = format!("GET {}", stream.header("location"));
    assert_eq!(numbers(&stream.events().await), Vec::from_iter(0..2000));

    let late = server.send(&call, &[], "").await.events().await;
    assert_eq!((&*late[0].name, &late[0].data), ("gap", &json!({"reason": "expired"})));
    let kept = numbers(&late);
    assert!(kept.len() < 10 && kept.last() == Some(&1999), "{kept:?}");
}

#[tokio::test]
async fn a_run_does_not_wait_for_ever_for_a_client_that_reads_nothing() {
    let mut limits = Limits::default();
    (limits.replay_bytes, limits.slow_client) = (1000, Duration::from_millis(10));
    // Without a socket, which would buffer the events.
    let router = server(&Gate::new()).limits(limits).start().await.unwrap().router();
    let call = async |method, path: &str, body: String| {
        let request = Request::builder().method(method).uri(path).header("host", "localhost").body(body).unwrap();
        Response::from(soon(router.clone().oneshot(request)).await.unwrap())
    };
    let unread = call("POST", "/runs/stream", chatter(100).to_string()).await;
    let joined = call("GET", &format!("{}/join", unread.header("content-location")), String::new()).await;
    assert_eq!(joined.json().await, json!({"sent": 100}));
    let events = unread.events().await;
    assert_eq!((&*events[0].name, numbers(&events).pop()), ("gap", Some(99)));
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_sends_blank_lines_before_its_output() {
    let router = server(&Gate::new()).start().await.unwrap().router();
    let body = run("doubler", json!({"input": {"a": "x"}, "after_seconds": 100})).to_string();
    let request = Request::post("/runs/wait").header("host", "localhost").body(body).unwrap();
    let text = Response::from(router.oneshot(request).await.unwrap()).text().await;
    assert_eq!((text.starts_with('\n'), text.trim_start()), (true, r#"{"b":"xx"}"#));
}

#[tokio::test]
async fn the_stream_of_a_run_that_has_left_memory_says_so() {
    let server = Served::limited(|limits| limits.ended_run_bytes = 0).await;
    let path = server.start("t", chatter(3)).await;
    server.join(&path).await;
    assert_eq!(names(&server.send(&format!("GET {path}/stream"), &[], "").await.events().await), ["gap", "end"]);
}
