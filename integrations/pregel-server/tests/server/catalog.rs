//! Assistants and the store.

use serde_json::json;

use crate::harness::{Served, each, run};

#[tokio::test]
async fn assistants_show_their_graphs_and_schemas() {
    let server = Served::new().await;
    let found = server.post("/assistants/search", json!({"limit": 2, "offset": 1})).await;
    assert_eq!(each(&found, "/assistant_id"), json!(["doubler", "gated"]));
    assert_eq!(server.post("/assistants/count", json!({"name": "ER"})).await, 3);
    assert_eq!(server.get("/assistants/doubler").await["description"], "Doubles a string.");
    assert_eq!(server.get("/assistants/doubler/schemas").await["input_schema"]["required"], json!(["a"]));

    let nodes = async |query| each(&server.get(&format!("/assistants/order/graph?{query}")).await["nodes"], "/id");
    assert!(nodes("xray=false").await.as_array().unwrap().contains(&json!("payment")));
    assert!(nodes("xray=true").await.as_array().unwrap().contains(&json!("payment:ask")));
    assert_eq!(nodes("xray=1").await, nodes("xray=true").await);
    assert_eq!(server.get("/assistants/order/subgraphs").await["payment"]["graph_id"], "Payment");
    assert_eq!(server.refused("GET /assistants/order/subgraphs/none", "").await.0, 404);
}

#[tokio::test]
async fn the_store_keeps_finds_and_deletes_items() {
    let server = Served::new().await;
    for (key, year) in [("emma", 1815), ("ulysses", 1922)] {
        server.ok("PUT /store/items", json!({"namespace": ["books", "en"], "key": key, "value": {"year": year}})).await;
    }
    assert_eq!(server.get("/store/items?namespace=books.en&key=emma").await["value"], json!({"year": 1815}));
    let search = json!({"namespace_prefix": ["books"], "filter": {"year": {"$gt": 1900}}});
    assert_eq!(each(&server.post("/store/items/search", search).await["items"], "/key"), json!(["ulysses"]));
    server.ok("DELETE /store/items", json!({"namespace": ["books", "en"], "key": "emma"})).await;
    assert_eq!(server.get("/store/items?namespace=books.en&key=emma").await, json!(null));
}

#[tokio::test]
async fn the_store_hides_the_servers_own_records() {
    let server = Served::new().await;
    server.post("/threads", json!({"thread_id": "t"})).await;
    server.post("/threads/t/runs/wait", run("doubler", json!({"input": {"a": "x"}}))).await;
    server.ok("PUT /store/items", json!({"namespace": ["é"], "key": "k", "value": {}})).await;
    assert_eq!(server.post("/store/namespaces", json!({})).await["namespaces"], json!([["é"]]));
    assert_eq!(each(&server.post("/store/items/search", json!({})).await["items"], "/key"), json!(["k"]));
    let own = json!({"namespace": ["\u{10FFFF}pregel.server", "threads"], "key": "t"});
    assert_eq!(server.refused("DELETE /store/items", own).await.0, 422);
}
