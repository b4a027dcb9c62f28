//! Generates a type of the function's name, whose `tool(..)` wraps the function.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, ItemFn, Type};

use crate::parse::{Source, Tool, borrowed, optional};

pub fn tool(function: &ItemFn, tool: &Tool) -> TokenStream {
    let (name, visibility, is_async) = (&function.sig.ident, &function.vis, function.sig.asyncness.is_some());
    let (mut fields, mut values, mut contexts, mut context_types) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for parameter in &tool.parameters {
        values.push(match &parameter.source {
            Source::Argument(attributes) => {
                let (field, (ty, value)) = (&parameter.name, argument(&parameter.name, &parameter.ty));
                fields.push(quote!(#(#attributes)* #field: #ty));
                value
            }
            Source::Context(ty) => {
                // The prefix keeps it apart from the function, which may have the same name.
                let context = format_ident!("with_{}", parameter.name);
                context_types.push(owned(ty));
                contexts.push(context.clone());
                quote!(&#context)
            }
            Source::CallId => quote!(&__call.call_id),
            Source::Task if is_async => quote!(&__call.ctx),
            Source::Task => quote!(&__call.ctx.blocking()),
        });
    }
    // The path is relative, so that the prelude can supply the name of a renamed dependency.
    let glue = quote!(pregel_agent::__private);
    let run = if is_async {
        quote!(async move { #glue::Returned(#name(#(#values),*).await).into_result() })
    } else {
        quote!(#glue::unblock(move || #glue::Returned(#name(#(#values),*)).into_result()))
    };
    let (text, lines) = (name.unraw().to_string(), &tool.description);
    let doc = format!("Makes a tool of the function `{text}`.");
    quote! {
        #[doc = #doc]
        #[allow(non_camel_case_types)]
        #visibility enum #name {}

        impl #name {
            #[doc = #doc]
            #[allow(clippy::used_underscore_binding, clippy::used_underscore_items)]
            #visibility fn tool(#(#contexts: #context_types),*) -> pregel_agent::Tool {
                #[allow(unused_imports)]
                use #glue::Plain as _;

                #[derive(#glue::serde::Deserialize, #glue::schemars::JsonSchema)]
                #[serde(crate = "pregel_agent::__private::serde", deny_unknown_fields)]
                #[schemars(crate = "pregel_agent::__private::schemars")]
                struct __Arguments { #(#fields),* }

                #(let #contexts = ::std::sync::Arc::new(#contexts);)*
                let __description = #glue::description(&[#(#lines),*]);
                pregel_agent::Tool::new(#text, __description, move |__args: __Arguments, __call| {
                    #(let #contexts = ::std::sync::Arc::clone(&#contexts);)*
                    #run
                })
            }
        }
    }
}

/// The type of an argument's field, and the expression that passes it.
fn argument(name: &Ident, ty: &Type) -> (TokenStream, TokenStream) {
    if let Some(inner) = borrowed(ty) {
        return (owned(inner), quote!(&__args.#name));
    }
    match optional(ty).and_then(borrowed).map(owned) {
        Some(inner) => {
            (quote!(::core::option::Option<#inner>), quote!(__args.#name.as_ref().map(::core::borrow::Borrow::borrow)))
        }
        None => (quote!(#ty), quote!(__args.#name)),
    }
}

/// The type that a `&ty` is borrowed from.
fn owned(ty: &Type) -> TokenStream {
    match ty {
        Type::Slice(syn::TypeSlice { elem, .. }) => quote!(::std::vec::Vec<#elem>),
        Type::Path(path) if path.path.is_ident("str") => quote!(::std::string::String),
        _ => quote!(#ty),
    }
}
