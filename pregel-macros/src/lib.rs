//! The macros of `pregel-runtime`, which re-exports and documents them. They parse, check and generate; what the
//! generated code does is written in the runtime.

mod errors;
#[cfg(test)]
mod fuzz;
mod graph;
mod keys;
mod node;
mod policy;
mod support;
mod task;

use proc_macro::TokenStream;

/// Makes a function a node that `graph!` can wire.
#[proc_macro_attribute]
pub fn node(attribute: TokenStream, function: TokenStream) -> TokenStream {
    node::expand(node::Role::Node, attribute.into(), function.into()).into()
}

/// Makes a function a conditional edge, for `route(..)` in `graph!`.
#[proc_macro_attribute]
pub fn router(attribute: TokenStream, function: TokenStream) -> TokenStream {
    node::expand(node::Role::Router, attribute.into(), function.into()).into()
}

/// Makes a function a durable task: `name::call(ctx, ..)` runs it once, however often the calling node runs.
#[proc_macro_attribute]
pub fn task(attribute: TokenStream, function: TokenStream) -> TokenStream {
    task::expand(task::Role::Task, attribute.into(), function.into()).into()
}

/// Makes a function a graph of its own, named like it in `CamelCase`.
#[proc_macro_attribute]
pub fn entrypoint(attribute: TokenStream, function: TokenStream) -> TokenStream {
    task::expand(task::Role::Entrypoint, attribute.into(), function.into()).into()
}

/// Declares a graph's channels, nodes and edges, and generates its types.
#[proc_macro]
pub fn graph(input: TokenStream) -> TokenStream {
    graph::expand(input.into()).into()
}
