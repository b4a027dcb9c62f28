//! The constant that runs the verifier, and fails at the declaration that a finding points at.

use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};

use super::model::Graph;
use crate::support::{at, glue, runtime};

/// rustc reports a panic where the failing call is written, so there is one call for each place that can be at fault.
pub fn generate(graph: &Graph, is_whole: bool) -> TokenStream {
    let (runtime, glue) = (runtime(), glue());
    if !is_whole {
        // The table lacks what a mistake left out, so a finding might be false.
        return quote!(type __Verified = #glue::Gate<true>;);
    }
    let names = graph.channels.iter().map(|channel| &channel.name).chain(graph.nodes.iter().map(|node| &node.name));
    let arms = names.enumerate().map(|(place, name)| {
        let place = Literal::usize_unsuffixed(place);
        quote_spanned!(at(name.span())=> #place => __report(__finding),)
    });
    let elsewhere = quote_spanned!(at(graph.name.span())=> __report(__finding));
    quote! {
        type __Verified = #glue::Gate<{
            use #glue::report as __report;
            if let ::core::option::Option::Some(__finding) = &#glue::verify::<{ #runtime::wiring::room(__WIRING) }>(__WIRING) {
                match #glue::place(__WIRING, __finding) { #(#arms)* _ => #elsewhere }
            }
            true
        }>;
        const _: () = __Verified::admit(());
    }
}
