//! `#[node]` and `#[router]`: keep the function, and add a type of the same name that describes it.

mod attribute;
mod bind;
mod generate;
pub mod signature;

use proc_macro2::TokenStream;
use quote::quote;

use crate::errors::Errors;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Node,
    Router,
}

pub fn expand(role: Role, attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(mut function) = errors.keep(syn::parse2::<syn::ItemFn>(item.clone())) else {
        return quote!(#errors #item);
    };
    let declared = attribute::parse(role, attribute, &mut errors);
    let parameters = signature::parse(role, &mut function, &mut errors);
    let generated = generate::generate(role, function, &declared, &parameters, errors.is_empty());
    quote!(#errors #generated)
}
