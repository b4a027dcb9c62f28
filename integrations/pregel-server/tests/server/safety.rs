//! The defaults that keep others out, and mounting in another app.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::ConnectInfo;
use pregel_server::Error;
use serde_json::json;

use crate::graphs::Gate;
use crate::harness::{Client, Served, run, server};

const TOKEN: &str = "a-token-for-these-tests";

async fn status(client: &Client, headers: &[(&str, &str)]) -> u16 {
    client.send("GET /ok", headers, "").await.status
}

#[tokio::test]
async fn options_that_would_leave_the_server_open_are_refused() {
    let new = || server(&Gate::new());
    assert!(matches!(new().address(([0, 0, 0, 0], 0)).bind().await, Err(Error::Unprotected(_))));
    assert!(matches!(new().allow_host("graphs.test").start().await, Err(Error::Unprotected(_))));
    assert!(matches!(new().token("").start().await, Err(Error::Invalid(_))));
    assert!(matches!(new().allow_origin("*").start().await, Err(Error::Invalid(_))));
    assert!(matches!(new().graph("doubler", crate::graphs::Doubler::new()).start().await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn only_loopback_hosts_and_the_servers_own_origin_are_answered() {
    let server = Served::new().await;
    for host in ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:80"] {
        assert_eq!(status(&server, &[("host", host)]).await, 200, "{host}");
    }
    for host in ["graphs.test", "localhost.graphs.test", "192.0.2.1", ""] {
        assert_eq!(status(&server, &[("host", host)]).await, 403, "{host}");
    }
    assert_eq!(status(&server, &[("origin", &server.base)]).await, 200);
    for origin in ["http://graphs.test", "http://127.0.0.1:1", "null"] {
        assert_eq!(status(&server, &[("origin", origin)]).await, 403, "{origin}");
    }
}

#[tokio::test]
async fn a_token_is_needed_for_all_but_the_inspectors_files_and_preflights() {
    let page = "http://localhost:5173";
    let server = Served::with(|server| server.token(TOKEN).allow_host("graphs.test").allow_origin(page)).await;
    assert_eq!(status(&server, &[]).await, 401);
    assert_eq!(status(&server, &[("x-api-key", &TOKEN[1..])]).await, 401);
    assert_eq!(status(&server, &[("x-api-key", TOKEN), ("host", "graphs.test:443")]).await, 200);
    assert_eq!(status(&server, &[("authorization", &format!("Bearer {TOKEN}"))]).await, 200);

    let inspector = server.send("GET /", &[], "").await;
    assert!(inspector.header("content-security-policy").starts_with("default-src 'none'"));
    let asks = [("origin", page), ("access-control-request-method", "POST")];
    let preflight = server.send("OPTIONS /runs/stream", &asks, "").await;
    assert_eq!((preflight.status, preflight.header("access-control-allow-origin")), (200, page.into()));
}

#[tokio::test]
async fn a_hook_decides_from_the_requests_head() {
    let server = Served::with(|server| server.authenticate(async |head| head.headers.contains_key("x-user"))).await;
    assert_eq!((status(&server, &[]).await, status(&server, &[("x-user", "ada")]).await), (401, 200));
}

async fn mounted(wrap: impl FnOnce(Router) -> Router) -> Client {
    let app = wrap(server(&Gate::new()).start().await.unwrap().router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::of(listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    client
}

#[tokio::test]
async fn the_router_works_under_a_prefix() {
    let client = mounted(|router| Router::new().nest("/api/graphs", router)).await;
    let body = run("doubler", json!({"input": {"a": "x"}}));
    assert_eq!(client.post("/api/graphs/threads/t/runs/wait", body).await, json!({"b": "xx"}));
    assert!(client.send("GET /api/graphs", &[], "").await.text().await.contains("\"./graphs/inspector/main.js\""));
    assert_eq!(client.send("GET /api/graphs/inspector/main.js", &[], "").await.status, 200);
}

#[tokio::test]
async fn a_mounted_router_refuses_a_peer_on_another_machine() {
    let peer = ConnectInfo(SocketAddr::from(([192, 0, 2, 1], 4000)));
    assert_eq!(status(&mounted(|router| router.layer(axum::Extension(peer))).await, &[]).await, 403);
}
