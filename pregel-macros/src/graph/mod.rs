//! `graph!`, in its phases: parse the syntax, read the attributes, resolve the edges, generate, and verify.

mod attributes;
mod channels;
mod edges;
mod model;
mod nodes;
mod parse;
mod program;
mod types;
mod verify;

use proc_macro2::TokenStream;
use quote::quote;

use crate::errors::Errors;
use crate::support::{glue, quiet};

pub fn expand(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(syntax) = parse::parse(input, &mut errors) else { return quote!(#errors) };
    let graph = model::Graph::new(syntax, &mut errors);

    let (glue, quiet) = (glue(), quiet());
    let (types, impls) = (types::definitions(&graph), types::impls(&graph));
    let (channels, nodes, program) = (channels::generate(&graph), nodes::generate(&graph), program::generate(&graph));
    let verify = verify::generate(&graph, errors.is_empty());
    quote! {
        #errors
        #types
        #quiet
        const _: () = {
            use #glue::Fallback as _;
            #impls
            #channels
            #nodes
            #program
            #verify
        };
    }
}
