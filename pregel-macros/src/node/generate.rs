//! The type beside a function: its targets, the names that it uses, and `bind`, which fits it to one graph.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{ItemFn, ReturnType, parse_quote};

use super::Role;
use super::attribute::Declared;
use super::signature::{Parameter, Source};
use crate::support::{at, glue, hash, located, quiet, runtime, text};

/// What `bind` needs of its caller, and the generic parameters that are inferred to meet it.
#[derive(Default)]
struct Needs {
    forms: Vec<Ident>,
    bounds: Vec<TokenStream>,
}

impl Needs {
    fn form(&mut self) -> Ident {
        self.forms.push(format_ident!("__F{}", self.forms.len()));
        format_ident!("__F{}", self.forms.len() - 1)
    }
}

/// After a mistake the function and its type still exist, but `bind` stands for no real node and checks nothing.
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
    let bind = if is_sound {
        bind(&function, declared, parameters)
    } else {
        quote!(pub const fn bind<__G>(_: ::core::marker::PhantomData<__G>) -> #glue::Bound { #glue::Bound::BROKEN })
    };
    let routes = declared.has_routes().then(|| routes(&name, declared));
    let takes = parameters.iter().find_map(|parameter| match &parameter.source {
        Source::Payload(payload) => Some(quote!(impl<__N> #glue::Takes<#payload, __N> for #name {})),
        _ => None,
    });
    let parent = declared.parent.iter().flat_map(|parent| {
        let writes = parent.write.iter().map(|(channel, ty)| {
            let hash = hash(channel);
            quote!(__P: #glue::Channel<#hash, Write = #ty>)
        });
        writes.chain(parent.targets.send.iter().map(|(node, payload)| takes_bound(&quote!(__P), &name, node, payload)))
    });
    quote! {
        #function
        #targets
        #quiet
        const _: () = {
            #[doc(hidden)]
            impl #name {
                pub const DECL: #glue::Decl = #decl;
                #bind
            }
            impl<__P> #glue::Under<__P> for #name where #(#parent),* {}
            #routes
            #takes
        };
    }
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

fn nodes(declared: &Declared) -> impl Iterator<Item = &Ident> {
    declared.targets.goto.iter().filter(|node| *node != "END")
}

fn channels(parameters: &[Parameter]) -> impl Iterator<Item = (&Ident, bool)> {
    parameters.iter().filter_map(|parameter| match &parameter.source {
        Source::Channel { name, is_optional } => Some((name, *is_optional)),
        _ => None,
    })
}

fn decl(role: Role, function: &ItemFn, declared: &Declared, parameters: &[Parameter], is_sound: bool) -> TokenStream {
    let used = |verb: &'static str| {
        move |name: &Ident| {
            let name = text(name);
            quote!((#name, #verb))
        }
    };
    let subscribed = declared.subscribe.iter().map(used("subscribes to"));
    let read = channels(parameters).map(|(name, _)| name).map(used("has a parameter that reads"));
    let channels = subscribed.chain(read).chain(declared.write.iter().map(used("writes"))).filter(|_| is_sound);
    let sent = declared.targets.send.iter().map(|(node, _)| node).map(used("sends to"));
    let nodes = nodes(declared).map(used("goes to")).chain(sent).filter(|_| is_sound);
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

fn channel(name: &Ident) -> TokenStream {
    let (glue, hash) = (glue(), hash(name));
    quote!(<__G as #glue::Channel<#hash>>)
}

fn target(name: &Ident) -> TokenStream {
    let (glue, hash) = (glue(), hash(name));
    quote!(<__G as #glue::Target<#hash>>)
}

fn takes_bound(graph: &TokenStream, sender: &Ident, node: &Ident, payload: &syn::Type) -> TokenStream {
    let (glue, hash) = (glue(), hash(node));
    located(node.span(), quote!(#graph: #glue::Target<#hash, Node: #glue::Takes<#payload, #sender>>))
}

fn routes(name: &Ident, declared: &Declared) -> TokenStream {
    let glue = glue();
    let mut arms = Vec::new();
    for node in &declared.targets.goto {
        let (variant, target) = (own(node), target(node));
        arms.push(if node == "END" {
            quote!(Self::END => {})
        } else {
            quote!(Self::#variant => __out.goto(#target::INDEX))
        });
    }
    for (node, _) in &declared.targets.send {
        let (variant, target) = (own(node), target(node));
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
    let hashes = nodes(declared).chain(declared.targets.send.iter().map(|(node, _)| node)).map(hash);
    quote! {
        impl<__G> #glue::Routes<__G> for #name where #(__G: #glue::Target<#hashes>),* {
            #[inline]
            fn put(self, __out: &mut #glue::Effects) {
                match self { #(#arms,)* }
            }
        }
    }
}

/// The expression for one argument.
fn argument(name: &Ident, parameter: &Parameter, is_async: bool, needs: &mut Needs) -> TokenStream {
    let (glue, Parameter { ty, is_borrowed, span, .. }) = (glue(), parameter);
    let taken = match &parameter.source {
        Source::Channel { name: read, is_optional } => {
            let (channel, access) = (channel(read), if *is_borrowed { quote!(Borrows) } else { quote!(Clones) });
            let form = if *is_optional { needs.form().into_token_stream() } else { quote!(#glue::Direct) };
            let reads = quote!(#glue::#access<#channel::Value, #form, #channel::Name, #name>);
            let bound = located(*span, reads.clone());
            needs.bounds.push(quote!(#ty: #bound));
            let value =
                quote!(__args.read::<__G::State, #channel::Value>(#channel::INDEX).and_then(<#ty as #reads>::of));
            return if *is_optional { value } else { quote!(#value.ok_or(#glue::Fault::Empty(#channel::INDEX))?) };
        }
        Source::Payload(payload) => quote!(__args.payload::<#payload>()?),
        Source::Context => {
            needs.bounds.push(located(*span, quote!(__G: #glue::Provides<#ty, #name>)));
            quote!(__args.context::<#ty>()?)
        }
        Source::Error => quote!(__args.error()?),
        Source::Ctx if is_async => quote!(&__args.async_ctx()),
        Source::Ctx => quote!(&__args.ctx()),
    };
    located(*span, if *is_borrowed { taken } else { quote!(::core::clone::Clone::clone(#taken)) })
}

/// The return type, as the trait that turns it into effects.
fn returns(function: &ItemFn, declared: &Declared, needs: &mut Needs) -> TokenStream {
    let (glue, name) = (glue(), &function.sig.ident);
    let (ty, span) = match &function.sig.output {
        ReturnType::Type(_, ty) => (ty.to_token_stream(), ty.span()),
        ReturnType::Default => (quote!(()), name.span()),
    };
    let (hashes, writes) = (declared.write.iter().map(hash), declared.write.iter().map(channel));
    let go = declared.has_routes().then(|| quote!(#glue::Go<__G, #name>,));
    let expected: Vec<_> =
        writes.map(|channel| quote!(#channel::Write)).chain(go.iter().map(|_| quote!(#glue::Goto))).collect();
    let form = needs.form();
    let returns = quote!(#glue::Returns<(#(#glue::To<__G, #hashes>,)* #go), #form, #name, (#(#expected),*)>);
    let bound = located(span, returns.clone());
    needs.bounds.push(quote!(#ty: #bound));
    quote!(<#ty as #returns>)
}

fn bind(function: &ItemFn, declared: &Declared, parameters: &[Parameter]) -> TokenStream {
    let (runtime, glue, name, is_async) = (runtime(), glue(), &function.sig.ident, function.sig.asyncness.is_some());
    let mut needs = Needs::default();
    let arguments: Vec<_> =
        parameters.iter().map(|parameter| argument(name, parameter, is_async, &mut needs)).collect();
    let returns = returns(function, declared, &mut needs);
    let mut used: Vec<_> =
        declared.subscribe.iter().chain(channels(parameters).map(|(name, _)| name)).chain(&declared.write).collect();
    used.sort();
    used.dedup();
    let (used, gone_to) = (used.into_iter().map(hash), nodes(declared).map(hash));
    needs
        .bounds
        .extend(declared.targets.send.iter().map(|(node, payload)| takes_bound(&quote!(__G), name, node, payload)));

    let code = if is_async {
        // A future that is not `Send` is reported at the function's name.
        let call = quote!(#returns::put(#name(#(#arguments),*).await, __out));
        let pinned = quote::quote_spanned!(at(name.span())=> ::std::boxed::Box::pin(async move { #call }));
        quote!(#glue::Code::Async(|__args, __out| #pinned))
    } else {
        quote!(#glue::Code::Sync(|__args, __out| #returns::put(#name(#(#arguments),*), __out)))
    };
    let payload = parameters.iter().find_map(|parameter| match &parameter.source {
        Source::Payload(payload) => {
            Some(located(parameter.span, quote!(#glue::payload(&const { #glue::Codec::stored::<#payload>() }))))
        }
        _ => None,
    });
    let (takes_payload, payload) = (payload.is_some(), payload.unwrap_or_else(|| quote!(#glue::NO_PAYLOAD)));
    let takes_ctx = parameters.iter().any(|parameter| matches!(parameter.source, Source::Ctx));

    let (subscribe, goto) = (declared.subscribe.iter().map(channel), nodes(declared).map(target));
    let send = declared.targets.send.iter().map(|(node, _)| target(node));
    let (read, required): (Vec<_>, Vec<_>) =
        channels(parameters).map(|(name, is_optional)| (channel(name), !is_optional)).unzip();
    let (written, slots) = (declared.write.iter().map(channel), 0..declared.write.len());
    let (label, may_end) = (text(name), declared.targets.goto.iter().any(|node| node == "END"));
    let parent = declared.parent.as_ref().map_or(quote!(::core::option::Option::None), |parent| {
        let goto = parent.targets.goto.iter().map(text);
        let [send, write] = [&parent.targets.send, &parent.write].map(|loaded| loaded.iter().map(|(name, _)| text(name)));
        quote!(::core::option::Option::Some(#runtime::wiring::Parent { goto: &[#(#goto),*], send: &[#(#send),*], write: &[#(#write),*] }))
    });
    let Needs { forms, bounds } = needs;
    quote! {
        pub const fn bind<__G, #(#forms),*>(_: ::core::marker::PhantomData<__G>) -> #glue::Bound
        where
            __G: #glue::Wired #(+ #glue::Channel<#used>)* #(+ #glue::Target<#gone_to>)*,
            #(#bounds,)*
        {
            let __body = const {
                #runtime::wiring::Body {
                    name: #label,
                    subscribe: &[#(#subscribe::INDEX),*],
                    reads: &[#(#runtime::wiring::Read { channel: #read::INDEX, required: #required }),*],
                    writes: &[#(#runtime::wiring::Write { channel: #written::INDEX, always: #returns::ALWAYS >> #slots & 1 == 1 }),*],
                    together: #returns::TOGETHER,
                    goto: &[#(#goto::INDEX),*],
                    send: &[#(#send::INDEX),*],
                    may_end: #may_end,
                    picks: #returns::PICKS,
                    parent: #parent,
                    takes_payload: #takes_payload,
                    takes_ctx: #takes_ctx,
                    is_async: #is_async,
                }
            };
            #glue::Bound { body: __body, code: #code, payload: #payload }
        }
    }
}
