//! Small things that every macro needs.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;

/// The path of the runtime crate. It is relative, so that the prelude can supply the name where the user's manifest
/// does not: under a renamed dependency, or through another crate's prelude.
pub fn runtime() -> TokenStream {
    quote!(pregel_runtime)
}

/// The path of the module that generated code calls.
pub fn glue() -> TokenStream {
    let runtime = runtime();
    quote!(#runtime::__private)
}

/// Points an error at the user's token, while names still resolve where the macro was called.
pub fn at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// Moves every token to `span`, so that an error in any of them points there.
pub fn located(span: Span, tokens: TokenStream) -> TokenStream {
    let moved = tokens.into_iter().map(|mut token| {
        if let proc_macro2::TokenTree::Group(group) = &token {
            token = proc_macro2::Group::new(group.delimiter(), located(span, group.stream())).into();
        }
        token.set_span(token.span().located_at(span));
        token
    });
    moved.collect()
}

/// A name without its `r#`.
pub fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

/// A name's 64-bit FNV-1a hash, which rustc compares far faster than its text.
pub fn hash(name: &Ident) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text(name).bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

/// The type that stands for a name in a trait's parameter.
pub fn key(name: &Ident) -> TokenStream {
    let (glue, hash) = (glue(), Literal::u64_unsuffixed(hash(name)));
    quote!(#glue::Key<#hash>)
}

/// A name that is usable as an identifier, even if it is a keyword.
pub fn identifier(name: &str, span: Span) -> Ident {
    match syn::parse_str::<Ident>(name) {
        Ok(_) => Ident::new(name, span),
        Err(_) if matches!(name, "self" | "Self" | "super" | "crate" | "_") => Ident::new(&format!("{name}_"), span),
        Err(_) => Ident::new_raw(name, span),
    }
}

/// `send_email` as `SendEmail`.
pub fn camel_case(name: &Ident) -> Ident {
    let mut camel = String::new();
    for word in text(name).split('_').filter(|word| !word.is_empty()) {
        if word.starts_with(char::is_numeric) && !camel.ends_with(char::is_alphabetic) {
            camel.push('_');
        }
        camel.extend(word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)));
    }
    identifier(if camel.is_empty() { "Node" } else { &camel }, Span::call_site().located_at(name.span()))
}

/// A field of a row that holds a list. An empty one is left to the row's default.
pub fn list(field: TokenStream, items: Vec<TokenStream>) -> Option<TokenStream> {
    (!items.is_empty()).then(|| quote!(#field: &[#(#items),*],))
}

/// The lints that generated code switches off for itself.
pub fn quiet() -> TokenStream {
    quote! {
        #[allow(dead_code, unused_imports, unused_qualifications, unused_variables, unused_mut, unreachable_pub, unreachable_code)]
        #[allow(non_camel_case_types, private_bounds, private_interfaces, clippy::all, clippy::pedantic, clippy::nursery)]
    }
}

/// A block that gives `codec` the `==` of its type, if there is one, to tell whether a stored value comes back.
pub fn compared(codec: &TokenStream, ty: &impl quote::ToTokens) -> TokenStream {
    let glue = glue();
    quote!({
        #[allow(unused_imports)]
        use #glue::Fallback as _;
        #codec.compared(#glue::Probe::<#ty>::EQUAL)
    })
}
