//! `#[task]` and `#[entrypoint]`: keep the function, and add a way to call it durably or a graph around it.

mod attribute;
mod durable;
mod entrypoint;
mod signature;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::errors::Errors;
use crate::support::{glue, quiet};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Task,
    Entrypoint,
}

impl Role {
    fn noun(self) -> &'static str {
        match self {
            Self::Task => "a task",
            Self::Entrypoint => "an entrypoint",
        }
    }
}

pub fn expand(role: Role, attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(mut function) = errors.keep(syn::parse2::<syn::ItemFn>(item.clone())) else {
        return quote!(#errors #item);
    };
    let declared = attribute::parse(role, attribute, &mut errors);
    let generated = match (signature::parse(role, &mut function), role) {
        (Ok(parameters), Role::Task) => durable::generate(&function, &declared, &parameters),
        (Ok(parameters), Role::Entrypoint) => entrypoint::generate(&function, &declared, &parameters),
        (Err(error), _) => broken(role, &function, &declared, error),
    };
    quote!(#errors #function #generated)
}

/// Reports a mistake in the signature as the definition of the types that would have been generated. They then exist
/// and are erroneous, so rustc says nothing more where they are used.
fn broken(role: Role, function: &syn::ItemFn, declared: &attribute::Declared, error: syn::Error) -> TokenStream {
    let (visibility, quiet, graph) = (&function.vis, quiet(), declared.graph(&function.sig.ident));
    let (name, suffixes): (_, &[&str]) = match role {
        Role::Task => (&function.sig.ident, &[]),
        Role::Entrypoint => (&graph, &["Input", "Output", "State", "Update", "Node"]),
    };
    let mut reports = error.into_iter().map(syn::Error::into_compile_error);
    let (glue, first) = (glue(), reports.next());
    let others = suffixes.iter().map(|suffix| {
        let other = format_ident!("{name}{suffix}");
        quote!(#quiet #visibility type #other = #name;)
    });
    quote!(#quiet #visibility type #name = <() as #glue::Outcome<{ #first }>>::Value; #(#others)* #(#reports)*)
}
