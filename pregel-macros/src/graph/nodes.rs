//! For each node: its function or subgraph bound to this graph, its row in the wiring table, and its code.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::Path;
use syn::spanned::Spanned;

use super::channels::{migrations, row};
use super::model::{Body, Graph, Node, Router, Subgraph};
use crate::support::{glue, hash, located, runtime, text};

/// The constants that bind each function, and what the graph as a whole needs to know of them.
#[derive(Default)]
struct Bindings {
    items: TokenStream,
    count: usize,
    /// The types of the functions.
    functions: Vec<Ident>,
    /// An expression for each function and subgraph that says whether it is async.
    asyncs: Vec<TokenStream>,
}

impl Bindings {
    /// Names a function's or graph's type once, so that a wrong path is one error.
    fn alias(&mut self, path: &Path) -> Ident {
        let alias = format_ident!("__T{}", self.count);
        self.count += 1;
        self.items.extend(quote!(type #alias = #path;));
        alias
    }

    fn constant(&mut self, span: Span, value: &TokenStream) -> Ident {
        let (glue, name) = (glue(), format_ident!("__B{}", self.count));
        self.count += 1;
        self.items.extend(located(span, quote!(const #name: #glue::Bound = #value;)));
        name
    }

    fn function(&mut self, alias: &Ident, span: Span, place: TokenStream) -> Ident {
        let glue = glue();
        self.functions.push(alias.clone());
        self.asyncs.push(quote!(#alias::DECL.is_async));
        let gate = quote!(#glue::Gate<{ #glue::resolve(&#alias::DECL, &__NAMES, #glue::Place::#place) }>);
        self.constant(
            span,
            &quote!(#alias::bind(::core::marker::PhantomData::<<#gate as #glue::Admits<__Graph>>::Graph>)),
        )
    }

    fn path(&mut self, path: &Path, place: TokenStream) -> Ident {
        let alias = self.alias(path);
        self.function(&alias, path.span(), place)
    }

    fn router(&mut self, router: &Router) -> Ident {
        match router {
            Router::Function(path) => self.path(path, quote!(Router)),
            Router::Each { worker, list } => {
                let (glue, hashes) = (glue(), [hash(list), hash(worker)]);
                self.constant(
                    worker.span(),
                    &quote!(#glue::send_each::<__Graph, #(#hashes),*>(::core::marker::PhantomData)),
                )
            }
        }
    }

    /// Binds a subgraph and checks what it shares. Also gives its entry in the wiring table.
    fn subgraph(&mut self, graph: &Graph, alias: &Ident, subgraph: &Subgraph) -> (Ident, TokenStream) {
        let (runtime, glue, span) = (runtime(), glue(), subgraph.path.span());
        let (child, map, mounted) =
            (format_ident!("{alias}_STATE"), format_ident!("{alias}_MAP"), format_ident!("{alias}_MOUNTED"));
        let wiring = quote!(<#child as #glue::Spec>::WIRING);
        let mapped = || subgraph.map.iter().filter_map(|(inner, outer)| Some((inner, graph.channel_id(outer)?)));
        let (inner, outer): (Vec<_>, Vec<_>) = mapped().map(|(inner, outer)| (text(inner), outer)).unzip();
        self.items.extend(located(span, quote! {
            type #child = <#alias as #glue::Mountable>::State;
            const #map: &[(&str, usize)] = &[#((#inner, #outer)),*];
            const #mounted: #glue::Mounted<{ #glue::mount_room(#wiring) }> = #glue::Mounted::new(#wiring, #map, &__NAMES);
            const _: () = #glue::under::<#child, __Graph>();
        }));
        let by_name = graph.channels.iter().enumerate().map(|(outer, channel)| {
            let name = text(&channel.name);
            (span, outer, quote!(#glue::port(#wiring, #map, #name)))
        });
        let by_map = mapped().map(|(inner, outer)| {
            let name = text(inner);
            (inner.span(), outer, quote!(#glue::mapped_port(#wiring, #name)))
        });
        for (span, outer, port) in by_name.chain(by_map) {
            let (name, value) = (&graph.channels[outer].name, graph.channels[outer].value());
            self.items.extend(located(
                span,
                quote!(const _: () = #glue::shares::<#child, { #port }, #value, __channels::#name>();),
            ));
        }
        self.asyncs.push(quote!(<#child as #glue::Spec>::IS_ASYNC));
        let (subscribe, memory) =
            (subgraph.subscribe.iter().filter_map(|name| graph.channel_id(name)), &subgraph.memory);
        let entry = quote!(#runtime::wiring::Subgraph { wiring: #wiring, map: #map, memory: #runtime::wiring::Memory::#memory });
        (self.constant(span, &quote!(#mounted.bind::<#child>(&[#(#subscribe),*]))), entry)
    }
}

fn some(value: Option<TokenStream>) -> TokenStream {
    value.map_or_else(|| quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
}

/// A node's row, its code and its payload.
fn node(
    graph: &Graph,
    id: usize,
    node: &Node,
    default_handler: Option<&Ident>,
    bindings: &mut Bindings,
) -> [TokenStream; 3] {
    let (runtime, glue) = (runtime(), glue());
    let mut target = |path: &Path| {
        let (alias, hash) = (bindings.alias(path), hash(&node.name));
        bindings
            .items
            .extend(quote!(impl #glue::Target<#hash> for __Graph { type Node = #alias; const INDEX: usize = #id; }));
        alias
    };
    let (body, subgraph, fallback) = match &node.body {
        Body::Start => (bindings.constant(Span::call_site(), &quote!(#glue::Bound::START)), None, None),
        Body::Function(path) => {
            let alias = target(path);
            (bindings.function(&alias, path.span(), quote!(Node)), None, default_handler)
        }
        Body::Subgraph(subgraph) => {
            let alias = target(&subgraph.path);
            let (body, entry) = bindings.subgraph(graph, &alias, subgraph);
            (body, Some(entry), None)
        }
    };
    let routers: Vec<_> = node.routers.iter().map(|router| bindings.router(router)).collect();
    let handler =
        node.policies.on_error.as_ref().map(|path| bindings.path(path, quote!(Handler))).or(fallback.cloned());
    let handler_code = handler.as_ref().map_or_else(|| quote!(#glue::Code::None), |handler| quote!(#handler.code));
    let (handler, subgraph) = (some(handler.map(|handler| quote!(&#handler.body))), some(subgraph));
    let Node { deferred, interrupt_before, interrupt_after, waits_across_runs, edges, ends, each, .. } = node;
    let (row, migrations) = (row(&node.name, &node.common), migrations(&node.common, &quote!(_)));
    [
        quote! {
            #runtime::wiring::Node {
                #row, body: #body.body, edges: &[#(#edges),*], ends: #ends, routers: &[#(#routers.body),*], each: &[#(#each),*],
                deferred: #deferred, handler: #handler, subgraph: #subgraph, interrupt_before: #interrupt_before,
                interrupt_after: #interrupt_after, waits_across_runs: #waits_across_runs,
            }
        },
        quote!(#glue::NodeCode { body: #body.code, routers: &[#(#routers.code),*], handler: #handler_code }),
        quote!(#glue::Payload { codec: #body.payload.codec, migrations: #migrations }),
    ]
}

/// The types as nested pairs, shallow enough for the trait solver however many there are.
fn tree(types: &[Ident]) -> TokenStream {
    match types {
        [] => quote!(()),
        [one] => quote!(#one),
        _ => {
            let (left, right) = types.split_at(types.len() / 2);
            let (left, right) = (tree(left), tree(right));
            quote!((#left, #right))
        }
    }
}

pub fn generate(graph: &Graph) -> TokenStream {
    let (runtime, glue, state, mut bindings) = (runtime(), glue(), graph.named("State"), Bindings::default());
    let default_handler = graph.defaults.on_error.as_ref().map(|path| bindings.path(path, quote!(Handler)));
    let (mut rows, mut code, mut payloads) = (Vec::new(), Vec::new(), Vec::new());
    for (id, declared) in graph.nodes.iter().enumerate() {
        let [row, node_code, payload] = node(graph, id, declared, default_handler.as_ref(), &mut bindings);
        rows.push(row);
        code.push(node_code);
        payloads.push(payload);
    }
    let Bindings { items, functions, asyncs, .. } = bindings;
    let (functions, context) = (tree(&functions), graph.context.iter());
    quote! {
        #items
        const __NODES: &[#runtime::wiring::Node<'static>] = &[#(#rows),*];
        const __CODE: &[#glue::NodeCode] = &[#(#code),*];
        const __PAYLOADS: &[#glue::Payload] = &[#(#payloads),*];
        const __IS_ASYNC: bool = #glue::any(&[#(#asyncs),*]);
        impl<__P> #glue::Under<__P> for #state where #functions: #glue::Under<__P>, #(__P: #glue::Provides<#context, #state>)* {}
    }
}
