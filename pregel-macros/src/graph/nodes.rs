//! For each node: its function or subgraph bound to this graph, its row in the wiring table, and its code.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::Path;
use syn::spanned::Spanned;

use super::channels::{migrations, row};
use super::model::{Body, Graph, Node, Router, Subgraph};
use crate::support::{glue, key, list, located, runtime, text};

/// The constants that bind each function, and what the graph as a whole needs to know of them.
#[derive(Default)]
struct Bindings {
    items: TokenStream,
    count: usize,
    /// The types of the functions.
    functions: Vec<Ident>,
    /// An expression for each function and subgraph that says whether it is async.
    asyncs: Vec<TokenStream>,
    /// The subgraphs, each with its mapping, whose types are checked already.
    checked: HashSet<String>,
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
        // A reference to the names would be a constant of its own, which rustc validates down to the last name.
        let gate = quote!(#glue::Gate<{ #glue::resolve(#alias::DECL, __NAMES, #glue::Place::#place) }>);
        self.constant(span, &quote!(<#alias as #glue::Bind<__Graph, _, #gate>>::BOUND))
    }

    fn path(&mut self, path: &Path, place: TokenStream) -> Ident {
        let alias = self.alias(path);
        self.function(&alias, path.span(), place)
    }

    fn router(&mut self, router: &Router) -> Ident {
        match router {
            Router::Function(path) => self.path(path, quote!(Router)),
            Router::Each { worker, list } => {
                let (glue, keys) = (glue(), [key(list), key(worker)]);
                self.constant(worker.span(), &quote!(#glue::send_each::<__Graph, #(#keys),*, _>()))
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
        let pairs = mapped().map(|(inner, outer)| {
            let name = text(inner);
            located(inner.span(), quote!((#glue::Gate::<{ #glue::has_port(#wiring, #name) }>::admit(#name), #outer)))
        });
        self.items.extend(located(span, quote!(type #child = <#alias as #glue::Mountable>::State;)));
        self.items.extend(quote!(const #map: &[(&str, usize)] = &[#(#pairs),*];));
        self.items.extend(located(span, quote! {
            const #mounted: #glue::Mounted<{ #glue::mount_room(#wiring) }> = #glue::Mounted::new(#wiring, #map, &__NAMES);
        }));
        // A graph that is mounted twice in one way is checked once.
        let (path, renames) = (&subgraph.path, subgraph.map.iter().map(|(inner, outer)| quote!(#inner = #outer)));
        let is_lent = subgraph.context.is_some();
        if self.checked.insert(quote!(#path #is_lent #(#renames)*).to_string()) {
            self.items.extend(shared_types(graph, &child, subgraph));
        }
        self.asyncs.push(quote!(<#child as #glue::Spec>::IS_ASYNC));
        let (subscribe, memory) =
            (subgraph.subscribe.iter().filter_map(|name| graph.channel_id(name)), &subgraph.memory);
        let entry = quote!(#runtime::wiring::Subgraph { wiring: #wiring, map: #map, memory: #runtime::wiring::Memory::#memory });
        // It is a constant of its own, so that its errors point at the field.
        let (lend, lender) = (format_ident!("{alias}_LEND"), lender(graph, &child, subgraph));
        self.items.extend(quote!(const #lend: ::core::option::Option<#glue::Lend> = #lender;));
        (self.constant(span, &quote!(#mounted.bind::<#child>(&[#(#subscribe),*], #lend))), entry)
    }
}

/// The function that takes a subgraph's context from a field of its parent's, if `#[context(field)]` asks for one.
fn lender(graph: &Graph, child: &Ident, subgraph: &Subgraph) -> TokenStream {
    let (glue, Some(field)) = (glue(), &subgraph.context) else { return quote!(::core::option::Option::None) };
    let Some(parent) = &graph.context else {
        let hint = "this graph has no context to take the field from; declare `context: Type,` at its top";
        return syn::Error::new(field.span(), hint).to_compile_error();
    };
    let lend = located(field.span(), quote!(|__any| #glue::lend::<#child, #parent, _>(__any, |__it| &__it.#field)));
    quote!(::core::option::Option::Some(#lend))
}

/// Checks the types that a subgraph shares. The macro cannot see the child's channels, so it asks about each of the
/// parent's. The parent commands wait for the verifier, which reports the unknown names among them.
fn shared_types(graph: &Graph, child: &Ident, subgraph: &Subgraph) -> TokenStream {
    let (glue, span) = (glue(), subgraph.path.span());
    let is_mapped = |name: &Ident| subgraph.map.iter().any(|(inner, _)| inner == name);
    let by_name = graph.channels.iter().filter(|outer| !is_mapped(&outer.name)).map(|outer| (span, &outer.name, outer));
    let by_map = subgraph
        .map
        .iter()
        .filter_map(|(inner, outer)| Some((inner.span(), inner, &graph.channels[graph.channel_id(outer)?])));
    let checks = by_name.chain(by_map).map(|(span, inner, outer)| {
        let (key, name, value) = (key(inner), &outer.name, outer.value());
        located(span, quote!(#glue::Ports::<#child, #key, _>::ASK.share::<#value, __channels::#name>();))
    });
    let fitted = if subgraph.context.is_some() { quote!(#glue::Lent<#child>) } else { quote!(#child) };
    let under = located(span, quote!(<#fitted as #glue::Fits<__Graph, __Verified>>::check();));
    quote! {
        const _: fn() = || {
            use #glue::NoPort as _;
            #(#checks)*
            #under
        };
    }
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
        let (alias, key) = (bindings.alias(path), key(&node.name));
        bindings
            .items
            .extend(quote!(impl #glue::Target<#key> for __Graph { type Node = #alias; const INDEX: usize = #id; }));
        alias
    };
    let (body, subgraph, fallback) = match &node.body {
        Body::Start | Body::Unknown => (bindings.constant(Span::call_site(), &quote!(#glue::Bound::START)), None, None),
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
    let Node { deferred, interrupt_before, interrupt_after, waits_across_runs, edges, ends, each, .. } = node;
    let (name, row) = (text(&node.name), row(&node.name, &node.common));
    let ids = |ids: &[usize]| ids.iter().map(|id| quote!(#id)).collect();
    let parts = |part: TokenStream| -> Vec<_> { routers.iter().map(|router| quote!(#router.#part)).collect() };
    let flags = [
        (quote!(ends), ends),
        (quote!(deferred), deferred),
        (quote!(interrupt_before), interrupt_before),
        (quote!(interrupt_after), interrupt_after),
        (quote!(waits_across_runs), waits_across_runs),
    ];
    let flags = flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag));
    let fields = [
        list(quote!(edges), ids(edges)),
        list(quote!(each), ids(each)),
        list(quote!(routers), parts(quote!(body))),
        handler.as_ref().map(|handler| quote!(handler: ::core::option::Option::Some(&#handler.body),)),
        subgraph.map(|subgraph| quote!(subgraph: ::core::option::Option::Some(#subgraph),)),
    ];
    let (handler, routers) =
        (handler.map_or_else(|| quote!(#glue::Code::None), |it| quote!(#it.code)), parts(quote!(code)));
    let migrations = migrations(&node.common, &quote!(_));
    [
        quote!(#runtime::wiring::Node { #row #(#fields)* #(#flags: true,)* ..#runtime::wiring::Node::new(#name, #body.body) }),
        quote!(#glue::NodeCode { body: #body.code, routers: &[#(#routers),*], handler: #handler }),
        if node.common.migrations.is_empty() {
            quote!(#body.payload)
        } else {
            quote!(#glue::Payload { codec: #body.payload.codec, migrations: #migrations })
        },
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
        // The borrow checker's time grows with the square of a constant's size, so each row is a constant.
        let name = format_ident!("__N{id}");
        bindings.items.extend(quote!(const #name: #runtime::wiring::Node<'static> = #row;));
        rows.push(name);
        code.push(node_code);
        payloads.push(payload);
    }
    let Bindings { items, functions, asyncs, .. } = bindings;
    let (functions, context) = (tree(&functions), graph.context.iter());
    let borrower = graph
        .context
        .is_some()
        .then(|| quote!(impl<__P> #glue::Borrower<__P> for #state where #functions: #glue::Under<__P> {}));
    quote! {
        #items
        #borrower
        const __NODES: &[#runtime::wiring::Node<'static>] = &[#(#rows),*];
        const __CODE: &[#glue::NodeCode] = &[#(#code),*];
        const __PAYLOADS: &[#glue::Payload] = &[#(#payloads),*];
        const __IS_ASYNC: bool = #glue::any(&[#(#asyncs),*]);
        impl<__P> #glue::Under<__P> for #state where #functions: #glue::Under<__P>, #(__P: #glue::Provides<#context, #state>)* {}
    }
}
