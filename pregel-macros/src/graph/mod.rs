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
    let Some(syntax) = errors.keep(syn::parse2::<parse::Syntax>(input)) else { return quote!(#errors) };
    let graph = model::Graph::new(syntax, &mut errors);

    let (glue, quiet) = (glue(), quiet());
    let (types, impls) = (types::definitions(&graph), types::impls(&graph));
    let (channels, nodes, program) = (channels::generate(&graph), nodes::generate(&graph), program::generate(&graph));
    // After a mistake the table lacks what was left out, so a finding might be false.
    let verify = errors.is_empty().then(|| verify::generate(&graph));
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
