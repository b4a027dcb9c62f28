//! Serves the example graphs, with their threads in `pregel.db` in the working folder.
//!
//! ```text
//! cargo run -p pregel-server --example serve -- --port 2024
//! ```
//!
//! If `PREGEL_TOKEN` is set, clients need that token.

mod agent;
#[allow(dead_code, reason = "only its graph is used")]
#[path = "../../../../examples/examples/approval.rs"]
mod approval;
mod graphs;
#[path = "../../../../examples/examples/weather/graph.rs"]
mod weather;

use std::process::ExitCode;

use pregel_runtime::BoxError;
use pregel_server::Server;

async fn serve(arguments: &[&str]) -> Result<(), BoxError> {
    let mut server = Server::new()
        .graph("doubler", graphs::Doubler::new())
        .graph("weather", weather::Weather::new())
        .graph("approval", approval::Refund::new())
        .graph("agent", agent::graph())
        .graph("counter", graphs::Counter::new())
        .graph("returns", graphs::Returns::new());
    match arguments {
        [] => {}
        ["--port", port] => server = server.port(port.parse().map_err(|_| format!("{port:?} is not a port"))?),
        _ => return Err("usage: serve [--port PORT]".into()),
    }
    if let Some(token) = std::env::var_os("PREGEL_TOKEN") {
        server = server.token(token.to_string_lossy());
    }
    let listening = server.bind().await?;
    println!("Serving on http://{}", listening.address());
    Ok(listening.serve().await?)
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match serve(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
