//! Collects every mistake in one macro call, so that one build reports them all.

use std::fmt::Display;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

use crate::support::{glue, located, text};

#[derive(Default)]
pub struct Errors(TokenStream);

impl Errors {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, span: Span, message: impl Display) {
        self.keep::<()>(Err(syn::Error::new(span, message)));
    }

    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.extend(error.into_compile_error())).ok()
    }

    /// A name that is not among `known`. The runtime adds the suggestion, as it does for names in other macro calls.
    pub fn unknown(&mut self, name: &Ident, problem: impl Display, known: impl IntoIterator<Item = impl AsRef<str>>) {
        self.unknown_or(name, problem, known, "");
    }

    /// The same, with `help` if no known name is near.
    pub fn unknown_or(
        &mut self,
        name: &Ident,
        problem: impl Display,
        known: impl IntoIterator<Item = impl AsRef<str>>,
        help: &str,
    ) {
        let (glue, problem, unknown) = (glue(), problem.to_string(), text(name));
        let known = known.into_iter().map(|name| name.as_ref().to_owned());
        self.0.extend(located(
            name.span(),
            quote!(const _: bool = #glue::unknown(#problem, #unknown, &[#(#known),*], #help);),
        ));
    }

    /// Keeps the first of each name, and reports the others.
    pub fn dedup<T>(&mut self, items: &mut Vec<T>, name: impl Fn(&T) -> &Ident, problem: impl Fn(&str) -> String) {
        let mut seen = std::collections::HashSet::new();
        items.retain(|item| {
            let is_new = seen.insert(text(name(item)));
            if !is_new {
                self.add(name(item).span(), problem(&text(name(item))));
            }
            is_new
        });
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}
