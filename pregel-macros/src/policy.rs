//! The parts of a policy that a node's entry in `graph!` and a `#[task]` write in the same way.

use syn::meta::ParseNestedMeta;
use syn::{Expr, parse_quote};

use crate::errors::Errors;
use crate::keys::{known_key, value};
use crate::support::runtime;

/// What a bare `retry` stands for.
pub fn default_retry() -> Vec<Expr> {
    let runtime = runtime();
    vec![parse_quote!(<#runtime::Retry as ::core::default::Default>::default())]
}

#[derive(Clone, Default)]
pub struct Cache {
    pub ttl: Option<Expr>,
    pub key: Option<Expr>,
}

impl Cache {
    /// Reads one key of `cache(..)`.
    pub fn set(&mut self, meta: &ParseNestedMeta<'_>, errors: &mut Errors) -> syn::Result<()> {
        match known_key(meta, &["ttl", "key"], errors)?.as_deref() {
            Some("ttl") => self.ttl = Some(value(meta, "ttl = Duration::from_secs(60)")?),
            Some(_) => self.key = Some(value(meta, "key = function")?),
            None => {}
        }
        Ok(())
    }
}
