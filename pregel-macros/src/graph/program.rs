//! What ties a graph's parts together: its names, its wiring table, its policies and the `Spec` impl.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::spanned::Spanned;

use super::model::{Body, Graph, Policies};
use crate::support::{glue, hash, key, located, runtime, text};

/// Statements that set `__policy`. `node` is the type of the node that they are for.
fn settings(graph: &Graph, policies: &Policies, node: &TokenStream) -> TokenStream {
    let (glue, state) = (glue(), graph.named("State"));
    let (retry, timeout, idle_timeout) = (policies.retry.iter(), policies.timeout.iter(), policies.idle_timeout.iter());
    let retry = retry.map(|retries| quote!(__policy.retry = ::std::vec![#(#retries),*];));
    let cache = policies.cache.iter().map(|cache| {
        let (ttl, key) = (cache.ttl.iter(), cache.key.iter());
        let key = key.map(|key| {
            let make = located(key.span(), quote!(#glue::cache_key::<#state, #node, _, _, _>));
            quote!(|__payload, __state| #make(#key, __payload, __state))
        });
        quote! {
            let __cache = __policy.cache.insert(::core::default::Default::default());
            #(__cache.ttl = ::core::option::Option::Some(#ttl);)*
            #(__cache.key = ::core::option::Option::Some(#key);)*
        }
    });
    quote! {
        #(#retry)*
        #(__policy.timeout = ::core::option::Option::Some(#timeout);)*
        #(__policy.idle_timeout = ::core::option::Option::Some(#idle_timeout);)*
        #(#cache)*
    }
}

/// A function from a node to its policies: the graph's defaults, then its own.
fn policies(graph: &Graph) -> TokenStream {
    let glue = glue();
    let functions =
        graph.nodes.iter().enumerate().filter(|(_, node)| matches!(node.body, Body::Function(_))).map(|(id, _)| id);
    // The id after the last node stands for the error handlers.
    let functions = functions.chain([graph.nodes.len()]);
    let defaults = Some(settings(graph, &graph.defaults, &quote!(()))).filter(|defaults| !defaults.is_empty());
    let defaults = defaults.map(|defaults| quote!(if [#(#functions),*].contains(&__node) { #defaults }));
    let own = graph.nodes.iter().enumerate().filter_map(|(id, node)| {
        let key = key(&node.name);
        let own = settings(graph, &node.policies, &quote!(<__Graph as #glue::Target<#key>>::Node));
        (!own.is_empty()).then(|| quote!(#id => { #own }))
    });
    quote! {
        |__node| {
            #[allow(unused_mut)]
            let mut __policy = <#glue::Policy as ::core::default::Default>::default();
            #defaults
            match __node { #(#own)* _ => {} }
            __policy
        }
    }
}

/// The names with their hashes and positions, by hash.
fn sorted<'a>(names: impl Iterator<Item = (usize, &'a Ident)>) -> TokenStream {
    let mut names: Vec<_> = names.map(|(id, name)| (hash(name), text(name), id)).collect();
    names.sort();
    let names = names.iter().map(|(hash, name, id)| quote!((#hash, #name, #id)));
    quote!(&[#(#names),*])
}

/// Doc comments as one string, for schemas.
fn doc_text(attributes: &[syn::Attribute]) -> TokenStream {
    let mut lines = attributes.iter().filter_map(|doc| Some(&doc.meta.require_name_value().ok()?.value)).peekable();
    if lines.peek().is_none() { quote!("") } else { quote!(::core::concat!(#(#lines, "\n"),*)) }
}

pub fn generate(graph: &Graph) -> TokenStream {
    let (runtime, glue, name, has_edges, retired) =
        (runtime(), glue(), text(&graph.name), graph.has_edges, &graph.retired);
    let [state, input, output, update, node] =
        ["State", "Input", "Output", "Update", "Node"].map(|suffix| graph.named(suffix));
    let channels = sorted(graph.channels.iter().map(|channel| &channel.name).enumerate());
    let nodes = sorted(graph.nodes.iter().map(|node| &node.name).enumerate().skip(1));
    let joins = graph
        .joins
        .iter()
        .map(|(sources, target)| quote!(#runtime::wiring::Join { sources: &[#(#sources),*], target: #target }));
    let (variants, policies) = (graph.nodes.iter().map(super::model::Node::variant), policies(graph));
    let docs = [&graph.docs].into_iter().chain(graph.channels.iter().map(|channel| &channel.common.docs));
    let docs = docs.map(|attributes| doc_text(attributes));
    let context = graph.context.as_ref().map_or_else(
        || quote!(impl #glue::Context<()> for #state {}),
        |context| quote!(impl #glue::Context<#context> for #state {} impl<__N> #glue::Provides<#context, __N> for __Graph {}),
    );
    quote! {
        enum __Graph {}
        impl #glue::Wired for __Graph { type State = #state; }
        #context
        const __NAMES: #glue::Names = #glue::Names { graph: #name, channels: #channels, nodes: #nodes };
        const __WIRING: &#runtime::wiring::Wiring<'static> = &#runtime::wiring::Wiring {
            name: #name, channels: __CHANNELS, nodes: __NODES, joins: &[#(#joins),*], has_edges: #has_edges,
        };
        static __PROGRAM: #glue::Program = #glue::Program::new(
            #glue::Layout::new(__WIRING, __OPS, __PAYLOADS, &[#(#retired),*], #glue::blank::<#state>, &[#(#docs),*]),
            __CODE,
            #policies,
            #glue::lower_input::<#state>,
            ::core::any::type_name::<#state>,
        );

        impl #glue::Spec for #state {
            type Input = #input;
            type Output = #output;
            type Update = #update;
            type Node = #node;
            type Driver = #glue::Async<__IS_ASYNC>;
            const WIRING: &'static #runtime::wiring::Wiring<'static> = __WIRING;
            const IS_ASYNC: bool = __IS_ASYNC;
            const NODES: &'static [#node] = &[#(#node::#variants),*];

            #[inline]
            fn program() -> &'static #glue::Program { &__PROGRAM }

            fn node_id(__node: #node) -> usize { __node as usize }
        }
    }
}
