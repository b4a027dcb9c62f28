//! The `key = value` pairs inside an attribute.

use syn::Token;
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;

use crate::errors::Errors;
use crate::support::text;

/// The key, if it is one of `keys`. Otherwise it is reported and its value is skipped.
pub fn known_key(meta: &ParseNestedMeta<'_>, keys: &[&str], errors: &mut Errors) -> syn::Result<Option<String>> {
    let key = meta.path.require_ident()?;
    if keys.contains(&text(key).as_str()) {
        return Ok(Some(text(key)));
    }
    errors.unknown(key, format_args!("this attribute has no key `{key}`"), keys);
    while !meta.input.is_empty() && !meta.input.peek(Token![,]) {
        meta.input.parse::<proc_macro2::TokenTree>()?;
    }
    Ok(None)
}

pub fn value<T: Parse>(meta: &ParseNestedMeta<'_>, example: &str) -> syn::Result<T> {
    meta.value()
        .and_then(|value| value.parse())
        .map_err(|_| meta.error(format!("this takes a value, as in `{example}`")))
}
