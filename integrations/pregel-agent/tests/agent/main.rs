//! Behaviour tests that need no model and no network beyond loopback.

mod approval;
mod messages;
#[cfg(feature = "providers")]
mod mock;
#[cfg(feature = "providers")]
mod providers;
mod react;
mod subgraphs;
mod support;
mod tools;
mod window;
