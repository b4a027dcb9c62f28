//! The keys of `#[task(..)]` and `#[entrypoint(..)]`.

use proc_macro2::{Ident, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, LitStr, Token, token};

use super::Role;
use crate::errors::Errors;
use crate::keys::{known_key, value};
use crate::policy::{Cache, default_retry};
use crate::support::camel_case;

#[derive(Default)]
pub struct Declared {
    pub retry: Vec<Expr>,
    pub timeout: Option<Expr>,
    pub idle_timeout: Option<Expr>,
    pub cache: Option<Cache>,
    /// The path that a task had before it was moved or renamed.
    pub was: Option<LitStr>,
    /// An entrypoint's graph.
    pub name: Option<Ident>,
}

impl Declared {
    /// The name of the graph around the entrypoint `function`.
    pub fn graph(&self, function: &Ident) -> Ident {
        self.name.clone().unwrap_or_else(|| camel_case(function))
    }
}

pub fn parse(role: Role, attribute: TokenStream, errors: &mut Errors) -> Declared {
    let keys = ["retry", "timeout", "idle_timeout", "cache", if role == Role::Task { "was" } else { "name" }];
    let (mut declared, mut seen) = (Declared::default(), Vec::new());
    let parser = syn::meta::parser(|meta| {
        let Some(key) = known_key(&meta, &keys, errors)? else { return Ok(()) };
        if seen.contains(&key) {
            return Err(meta.error(format!("`{key}` appears twice; remove one")));
        }
        match key.as_str() {
            "retry" => declared.retry = retry(&meta)?,
            "timeout" => declared.timeout = Some(value(&meta, "timeout = Duration::from_secs(30)")?),
            "idle_timeout" => declared.idle_timeout = Some(value(&meta, "idle_timeout = Duration::from_secs(30)")?),
            "cache" => declared.cache = Some(cache(&meta, errors)?),
            "was" => declared.was = Some(value(&meta, "was = \"my_crate::mail::send\"")?),
            _ => declared.name = Some(value(&meta, "name = Workflow")?),
        }
        seen.push(key);
        Ok(())
    });
    let parsed = parser.parse2(attribute);
    errors.keep(parsed);
    declared
}

/// `retry`, `retry = policy` or `retry(policy, ..)`.
fn retry(meta: &ParseNestedMeta<'_>) -> syn::Result<Vec<Expr>> {
    if meta.input.peek(Token![=]) {
        return Ok(vec![value(meta, "retry = Retry::attempts(5)")?]);
    }
    if meta.input.peek(token::Paren) {
        let policies;
        syn::parenthesized!(policies in meta.input);
        return Ok(Punctuated::<Expr, Token![,]>::parse_terminated(&policies)?.into_iter().collect());
    }
    Ok(default_retry())
}

fn cache(meta: &ParseNestedMeta<'_>, errors: &mut Errors) -> syn::Result<Cache> {
    let mut cache = Cache::default();
    if meta.input.peek(Token![=]) {
        return Err(meta.error("write `cache`, or `cache(ttl = duration, key = function)`"));
    }
    if meta.input.peek(token::Paren) {
        meta.parse_nested_meta(|meta| cache.set(&meta, errors))?;
    }
    Ok(cache)
}
