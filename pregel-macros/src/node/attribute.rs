//! What stands between the parentheses of `#[node(..)]`.

use proc_macro2::{Ident, TokenStream};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{LitStr, Token, Type};

use super::Role;
use crate::errors::Errors;
use crate::keys::known_key;
use crate::support::{identifier, text};

/// The most values that a node can return.
const MAX_RETURNS: usize = 23;

#[derive(Default)]
pub struct Declared {
    pub subscribe: Vec<Ident>,
    pub write: Vec<Ident>,
    pub targets: Targets,
    pub parent: Option<Parent>,
}

#[derive(Default)]
pub struct Targets {
    pub goto: Vec<Ident>,
    pub send: Vec<(Ident, Type)>,
}

#[derive(Default)]
pub struct Parent {
    pub targets: Targets,
    pub write: Vec<(Ident, Type)>,
}

impl Declared {
    /// The nodes that the function may go to.
    pub fn nodes(&self) -> impl Iterator<Item = &Ident> {
        self.targets.goto.iter().filter(|node| *node != "END")
    }

    /// Whether the function returns a `Goto`.
    pub fn has_routes(&self) -> bool {
        !self.targets.goto.is_empty() || !self.targets.send.is_empty() || self.parent.is_some()
    }
}

pub fn parse(role: Role, tokens: TokenStream, errors: &mut Errors) -> Declared {
    let mut declared = Declared::default();
    let keys: &[&str] =
        if role == Role::Node { &["subscribe", "write", "goto", "send", "parent"] } else { &["goto", "send"] };
    let parser = syn::meta::parser(|meta| {
        match known_key(&meta, keys, errors)?.as_deref() {
            Some("subscribe") => declared.subscribe.extend(names(&meta)?),
            Some("write") => declared.write.extend(names(&meta)?),
            Some("goto") => declared.targets.goto.extend(names(&meta)?),
            Some("send") => declared.targets.send.extend(typed_names(&meta)?),
            Some(_) => parse_parent(&meta, declared.parent.get_or_insert_default(), errors)?,
            None => {}
        }
        Ok(())
    });
    let parsed = parser.parse2(tokens);
    errors.keep(parsed);

    let twice = |key: &'static str| move |name: &str| format!("`{name}` is in `{key}` twice; remove one");
    errors.dedup(&mut declared.subscribe, |name| name, twice("subscribe"));
    errors.dedup(&mut declared.write, |name| name, twice("write"));
    for targets in declared.parent.iter_mut().map(|parent| &mut parent.targets).chain([&mut declared.targets]) {
        errors.dedup(&mut targets.goto, |name| name, twice("goto"));
        errors.dedup(&mut targets.send, |(name, _)| name, twice("send"));
        for (name, _) in targets.send.extract_if(.., |(name, _)| targets.goto.contains(name)) {
            errors.add(name.span(), format!("`{name}` is in both `goto` and `send`; keep one"));
        }
    }
    if let Some(parent) = &mut declared.parent {
        errors.dedup(&mut parent.write, |(name, _)| name, twice("write"));
    }
    if let Some(extra) = declared.write.get(MAX_RETURNS) {
        errors.add(extra.span(), format!("a node writes at most {MAX_RETURNS} channels; group some in a struct"));
    }
    if role == Role::Router && !declared.has_routes() && errors.is_empty() {
        errors.add(
            proc_macro2::Span::call_site(),
            "a router names its targets, as in `#[router(goto = \"tools, END\")]`",
        );
    }
    declared
}

fn parse_parent(meta: &ParseNestedMeta<'_>, parent: &mut Parent, errors: &mut Errors) -> syn::Result<()> {
    if meta.input.is_empty() || meta.input.peek(Token![,]) {
        return Ok(());
    }
    meta.parse_nested_meta(|meta| {
        match known_key(&meta, &["goto", "send", "write"], errors)?.as_deref() {
            Some("goto") => parent.targets.goto.extend(names(&meta)?),
            Some("send") => parent.targets.send.extend(typed_names(&meta)?),
            Some(_) => parent.write.extend(typed_names(&meta)?),
            None => {}
        }
        Ok(())
    })
}

fn list<T>(
    meta: &ParseNestedMeta<'_>,
    example: &str,
    item: fn(ParseStream<'_>) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    let key = meta.path.require_ident()?;
    let hint = |error: syn::Error| {
        syn::Error::new(error.span(), format!("`{key}` takes a list in quotes, as in `{key} = \"{example}\"`"))
    };
    let literal: LitStr = meta.value().and_then(|value| value.parse()).map_err(hint)?;
    let items =
        literal.parse_with(|input: ParseStream<'_>| Punctuated::<T, Token![,]>::parse_terminated_with(input, item));
    Ok(items.map_err(|error| hint(syn::Error::new(literal.span(), error)))?.into_iter().collect())
}

fn name(input: ParseStream<'_>) -> syn::Result<Ident> {
    Ident::parse_any(input).map(|name| identifier(&text(&name), name.span()))
}

fn names(meta: &ParseNestedMeta<'_>) -> syn::Result<Vec<Ident>> {
    list(meta, "a, b", name)
}

fn typed_names(meta: &ParseNestedMeta<'_>) -> syn::Result<Vec<(Ident, Type)>> {
    list(meta, "name: Type", |input| Ok((name(input)?, input.parse::<Token![:]>().and_then(|_| input.parse())?)))
}
