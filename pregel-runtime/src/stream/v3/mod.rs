//! The v3 stream: one run, and any number of projections of it.
//!
//! [`Graph::stream_events`](crate::Graph::stream_events) gives a [`Run`]. Make the projections that you want, then
//! read them in any order. Reading one drives the run, and fills the others as it goes.
//!
//! ```
//! # use pregel_runtime::prelude::*;
//! #[node(subscribe = "name", write = "greeting")]
//! fn greet(name: &str, ctx: &Ctx) -> String {
//!     ctx.emit_message(MessageChunk::new("m1", "Hello, "));
//!     ctx.emit_message(MessageChunk::new("m1", name));
//!     format!("Hello, {name}")
//! }
//! graph! { Greeter { channels { #[input] name: String, #[output] greeting: String } nodes { greet } } }
//!
//! let run = Greeter::new().stream_events(GreeterInput { name: "Ann".into() });
//! for message in run.messages() {
//!     assert_eq!(message?.text()?, "Hello, Ann");
//! }
//! assert_eq!(run.output()?.finished()?.greeting, "Hello, Ann");
//! # Ok::<(), pregel_runtime::Error>(())
//! ```

mod events;
mod messages;
mod mux;
mod outlet;
mod projection;
mod run;
mod speech;
mod subgraphs;

pub use events::Event;
pub use messages::{Chunk, Message};
pub use projection::{Async, Blocking, Projection, Transformer};
pub(crate) use run::Feed;
pub use run::{Run, Scope};
pub use subgraphs::Subgraph;
