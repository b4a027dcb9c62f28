//! Many clients at once.

use serde_json::json;

use crate::harness::{Client, Served, each, run};

const CLIENTS: u64 = 200;
const EVENTS: u64 = 20;

/// Streams a run, drops the connection part of the way, comes back for the rest, and then queues two more runs.
async fn client(client: Client, number: u64) {
    let thread = format!("t{number}");
    let body = run("chatter", json!({"input": {"count": EVENTS}, "stream_mode": "custom"}));
    let mut stream = client.send(&format!("POST /threads/{thread}/runs/stream"), &[], body).await;
    let mut events = Vec::new();
    for _ in 0..=number % EVENTS {
        events.push(stream.event().await.unwrap());
    }
    let (call, last) = (format!("GET {}", stream.header("location")), events.last().unwrap().id.clone().unwrap());
    drop(stream);
    events.extend(client.send(&call, &[("last-event-id", &last)], "").await.events().await);
    let numbers: Vec<_> = events.iter().filter_map(|event| event.data[0].as_u64()).collect();
    assert_eq!((numbers, events.len() as u64), (Vec::from_iter(0..EVENTS), EVENTS + 2));

    let count = |count| run("chatter", json!({"input": {"count": count}}));
    let background = client.start(&thread, count(1)).await;
    assert_eq!(client.post(&format!("/threads/{thread}/runs/wait"), count(2)).await, json!({"sent": 2}));
    assert_eq!(client.join(&background).await, json!({"sent": 1}));
    let runs = client.get(&format!("/threads/{thread}/runs")).await;
    assert_eq!(each(&runs, "/status"), json!(["success", "success", "success"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_hundred_clients_lose_no_run_and_no_event() {
    let folder = tempfile::tempdir().unwrap();
    let server = Served::on(&folder.path().join("db")).await;
    let clients: Vec<_> = (0..CLIENTS).map(|number| tokio::spawn(client(server.client.clone(), number))).collect();
    for client in clients {
        client.await.unwrap();
    }
    assert_eq!(server.post("/threads/count", json!({"status": "idle", "values": {"sent": 2}})).await, CLIENTS);
}
