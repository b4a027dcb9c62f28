//! The keys of `#[task(..)]` and `#[entrypoint(..)]`.

use proc_macro2::{Ident, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, LitStr, Token, parse_quote, token};

use super::Role;
use crate::errors::Errors;
use crate::node::known_key;
use crate::support::{camel_case, runtime};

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

#[derive(Default)]
pub struct Cache {
    pub ttl: Option<Expr>,
    pub key: Option<Expr>,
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

fn value<T: Parse>(meta: &ParseNestedMeta<'_>, example: &str) -> syn::Result<T> {
    meta.value()
        .and_then(|value| value.parse())
        .map_err(|_| meta.error(format!("this takes a value, as in `{example}`")))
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
    let runtime = runtime();
    Ok(vec![parse_quote!(<#runtime::Retry as ::core::default::Default>::default())])
}

fn cache(meta: &ParseNestedMeta<'_>, errors: &mut Errors) -> syn::Result<Cache> {
    let mut cache = Cache::default();
    if meta.input.peek(Token![=]) {
        return Err(meta.error("write `cache`, or `cache(ttl = duration, key = function)`"));
    }
    if meta.input.peek(token::Paren) {
        meta.parse_nested_meta(|meta| {
            match known_key(&meta, &["ttl", "key"], errors)?.as_deref() {
                Some("ttl") => cache.ttl = Some(value(&meta, "ttl = Duration::from_secs(60)")?),
                Some(_) => cache.key = Some(value(&meta, "key = function")?),
                None => {}
            }
            Ok(())
        })?;
    }
    Ok(cache)
}
