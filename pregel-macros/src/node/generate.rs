//! The type beside a function: its targets, the names that it uses, and how it fits a graph.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{ItemFn, ReturnType, parse_quote};

use super::Role;
use super::attribute::Declared;
use super::bind::{self, Keys, channels};
use super::signature::{Parameter, Source};
use crate::support::{at, glue, hash, located, quiet, text};

/// After a mistake the function and its type still exist, but it stands for no real node and checks nothing.
pub fn generate(
    role: Role,
    mut function: ItemFn,
    declared: &Declared,
    parameters: &[Parameter],
    is_sound: bool,
) -> TokenStream {
    let (glue, quiet, name, visibility) = (glue(), quiet(), function.sig.ident.clone(), function.vis.clone());
    if declared.has_routes() || !is_sound {
        name_goto(&mut function);
    }
    let targets = targets(&name, &visibility, declared);
    let decl = decl(role, &function, declared, parameters, is_sound);
    let mut keys = Keys::default();
    let bind = if is_sound {
        bind::generate(&function, declared, parameters, &mut keys)
    } else {
        quote!(impl<__G> #glue::Bind<__G, (), #glue::Gate<true>> for #name { const BOUND: #glue::Bound = #glue::Bound::BROKEN; })
    };
    let routes = declared.has_routes().then(|| routes(&name, declared, &mut keys));
    let takes = parameters.iter().find_map(|parameter| match &parameter.source {
        Source::Payload(payload) => Some(quote!(impl<__N> #glue::Takes<#payload, __N> for #name {})),
        _ => None,
    });
    let (parent, aliases) = (parent_bounds(&name, declared, &mut keys), keys.aliases());
    quote! {
        #function
        #targets
        #quiet
        const _: () = {
            #aliases
            #[doc(hidden)]
            impl #name {
                pub const DECL: #glue::Decl = #decl;
            }
            #bind
            impl<__P> #glue::Under<__P> for #name where #(#parent),* {}
            #routes
            #takes
        };
    }
}

/// What the function's parent commands need of the graph `__P` that mounts its own.
fn parent_bounds(name: &Ident, declared: &Declared, keys: &mut Keys) -> Vec<TokenStream> {
    let (glue, Some(parent)) = (glue(), &declared.parent) else { return Vec::new() };
    let mut bounds = Vec::new();
    for (channel, ty) in &parent.write {
        let key = keys.of(channel);
        let theirs = quote!(<__P as #glue::Channel<#key>>);
        bounds.push(quote!(__P: #glue::Channel<#key>));
        bounds.push(located(channel.span(), quote!(#ty: #glue::WritesUp<#theirs::Write, #theirs::Name, #name>)));
    }
    bounds.extend(parent.targets.send.iter().map(|(node, payload)| keys.takes(&quote!(__P), name, node, payload)));
    bounds
}

/// Makes `Goto` stand for the function's own enum, in its return type and its body.
fn name_goto(function: &mut ItemFn) {
    fn replace(tokens: TokenStream, name: &Ident) -> TokenStream {
        let replaced = tokens.into_iter().map(|token| match token {
            TokenTree::Ident(goto) if goto == "Goto" => {
                let mut name = name.clone();
                name.set_span(name.span().located_at(goto.span()));
                name.into()
            }
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), replace(group.stream(), name));
                inner.set_span(group.span());
                inner.into()
            }
            other => other,
        });
        replaced.collect()
    }

    let name = &function.sig.ident;
    if let ReturnType::Type(_, ty) = &mut function.sig.output
        && let Ok(named) = syn::parse2(replace(ty.to_token_stream(), name))
    {
        **ty = named;
    }
    function.block.stmts.insert(0, parse_quote!(#[allow(dead_code)] type Goto = #name;));
}

fn in_parent(name: &Ident) -> Ident {
    format_ident!("parent_{}", text(name), span = at(name.span()))
}

fn own(name: &Ident) -> Ident {
    let mut name = name.clone();
    name.set_span(at(name.span()));
    name
}

fn targets(name: &Ident, visibility: &syn::Visibility, declared: &Declared) -> TokenStream {
    let mut plain: Vec<_> = declared.targets.goto.iter().map(own).collect();
    let mut loaded: Vec<_> = declared.targets.send.iter().map(|(node, payload)| (own(node), payload)).collect();
    if let Some(parent) = &declared.parent {
        plain.extend(parent.targets.goto.iter().map(in_parent).chain([Ident::new("PARENT", Span::call_site())]));
        loaded.extend(parent.targets.send.iter().chain(&parent.write).map(|(name, ty)| (in_parent(name), ty)));
    }
    let derives =
        (loaded.is_empty() && !plain.is_empty()).then(|| quote!(#[derive(Clone, Copy, Debug, PartialEq, Eq)]));
    let (loaded, types): (Vec<_>, Vec<_>) = loaded.into_iter().unzip();
    let quiet = quiet();
    quote! {
        #[doc(hidden)]
        #[allow(missing_debug_implementations, missing_copy_implementations)]
        #quiet
        #derives
        #visibility enum #name { #(#plain,)* #(#loaded(#types),)* }
    }
}

fn decl(role: Role, function: &ItemFn, declared: &Declared, parameters: &[Parameter], is_sound: bool) -> TokenStream {
    let used = |verb: &'static str| {
        move |name: &Ident| {
            let (hash, name) = (hash(name), text(name));
            quote!((#hash, #name, #verb))
        }
    };
    let subscribed = declared.subscribe.iter().map(used("subscribes to"));
    let read = channels(parameters).map(|(name, _)| name).map(used("has a parameter that reads"));
    let channels = subscribed.chain(read).chain(declared.write.iter().map(used("writes"))).filter(|_| is_sound);
    let sent = declared.targets.send.iter().map(|(node, _)| node).map(used("sends to"));
    let nodes = declared.nodes().map(used("goes to")).chain(sent).filter(|_| is_sound);
    let (glue, name, is_router, is_async) =
        (glue(), text(&function.sig.ident), role == Role::Router, function.sig.asyncness.is_some());
    let takes_error = parameters.iter().any(|parameter| matches!(parameter.source, Source::Error));
    quote! {
        #glue::Decl {
            name: #name, is_router: #is_router, is_async: #is_async, takes_error: #takes_error,
            channels: &[#(#channels),*], nodes: &[#(#nodes),*],
        }
    }
}

fn routes(name: &Ident, declared: &Declared, keys: &mut Keys) -> TokenStream {
    let glue = glue();
    let mut arms = Vec::new();
    for node in &declared.targets.goto {
        arms.push(if node == "END" {
            quote!(Self::END => {})
        } else {
            let (variant, target) = (own(node), keys.target(node));
            quote!(Self::#variant => __out.goto(#target::INDEX))
        });
    }
    for (node, _) in &declared.targets.send {
        let (variant, target) = (own(node), keys.target(node));
        arms.push(quote!(Self::#variant(__payload) => __out.send(#target::INDEX, __payload)));
    }
    if let Some(parent) = &declared.parent {
        arms.push(quote!(Self::PARENT => __out.parent(#glue::Ask::Nothing)));
        for node in &parent.targets.goto {
            let (variant, node) = (in_parent(node), text(node));
            arms.push(quote!(Self::#variant => __out.parent(#glue::Ask::Goto(#node))));
        }
        for (ask, loaded) in [(quote!(Send), &parent.targets.send), (quote!(Write), &parent.write)] {
            arms.extend(loaded.iter().map(|(name, _)| {
                let (variant, name) = (in_parent(name), text(name));
                quote!(Self::#variant(__value) => __out.parent(#glue::Ask::#ask(#name, ::std::boxed::Box::new(::core::option::Option::Some(__value)))))
            }));
        }
    }
    let keys = declared.nodes().chain(declared.targets.send.iter().map(|(node, _)| node)).map(|node| keys.of(node));
    quote! {
        impl<__G> #glue::Routes<__G> for #name where #(__G: #glue::Target<#keys>),* {
            #[inline]
            fn put(self, __out: &mut #glue::Out<'_, '_>) {
                match self { #(#arms,)* }
            }
        }
    }
}
