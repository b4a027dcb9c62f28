//! The attributes on a graph, a channel and a node.

use proc_macro2::{Ident, Span};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, LitStr, Meta, Token};

use super::model::{Body, Channel, Common, Kind, Node, Policies, Presence, Reducer, Subgraph};
use super::parse::{ChannelSyntax, NodeSyntax};
use crate::errors::Errors;
use crate::policy::{Cache, default_retry};
use crate::support::text;

const COMMON: &[&str] = &["doc", "was", "migrate", "allow"];
const KINDS: &[&str] = &["any_value", "ephemeral", "untracked", "topic", "reduce", "barrier"];
const POLICIES: &[&str] = &["retry", "timeout", "idle_timeout", "cache", "on_error"];
const HAZARDS: &[(&str, &str)] = &[
    ("unreachable", "Unreachable"),
    ("never_written", "NeverWritten"),
    ("endless_cycle", "EndlessCycle"),
    ("shares_nothing", "SharesNothing"),
    ("runs_twice", "RunsTwice"),
    ("half_met_join", "HalfMetJoin"),
    ("write_conflict", "WriteConflict"),
    ("goto_and_edges", "GotoAndEdges"),
];

/// Gives `take` each attribute that is among `known`, by name, and reports the others and the repeated ones.
fn each(
    attributes: Vec<Attribute>,
    owner: &str,
    known: &[&[&str]],
    errors: &mut Errors,
    mut take: impl FnMut(&str, Attribute, &mut Errors) -> syn::Result<()>,
) {
    let (known, mut seen) = (known.concat(), Vec::new());
    for attribute in attributes {
        let Some(ident) = errors.keep(attribute.path().require_ident().cloned()) else { continue };
        let name = text(&ident);
        if !known.contains(&name.as_str()) {
            errors.unknown(
                &ident,
                format_args!("{owner} has no attribute `{name}`"),
                known.iter().filter(|name| **name != "doc"),
            );
        } else if seen.contains(&name) && name != "doc" && name != "allow" {
            errors.add(ident.span(), format!("`#[{name}]` appears twice; remove one"));
        } else {
            let taken = take(&name, attribute, errors);
            errors.keep(taken);
            seen.push(name);
        }
    }
}

fn arguments<T: Parse>(attribute: &Attribute) -> syn::Result<Vec<T>> {
    Ok(attribute.parse_args_with(Punctuated::<T, Token![,]>::parse_terminated)?.into_iter().collect())
}

fn flag(attribute: &Attribute) -> syn::Result<bool> {
    attribute.meta.require_path_only().map(|_| true)
}

/// Which of these words stands in the parentheses, if there are any.
fn word(attribute: &Attribute, words: &[&str], errors: &mut Errors) -> syn::Result<Option<usize>> {
    if matches!(attribute.meta, Meta::Path(_)) {
        return Ok(None);
    }
    let word: Ident = attribute.parse_args()?;
    let found = words.iter().position(|known| word == known);
    if found.is_none() {
        errors.unknown(&word, format_args!("this attribute has no option `{word}`"), words);
    }
    Ok(found)
}

fn common(name: &str, attribute: Attribute, common: &mut Common, errors: &mut Errors) -> syn::Result<()> {
    match name {
        "doc" => common.docs.push(attribute),
        "was" => common.was = Some(attribute.parse_args()?),
        "migrate" => common.migrations = arguments(&attribute)?,
        _ => {
            for hazard in arguments::<Ident>(&attribute)? {
                match HAZARDS.iter().find(|(known, _)| hazard == known) {
                    Some((_, variant)) => common.allow.push(Ident::new(variant, Span::call_site())),
                    None => errors.unknown(
                        &hazard,
                        format_args!("`allow` knows no hazard `{hazard}`"),
                        HAZARDS.iter().map(|h| h.0),
                    ),
                }
            }
        }
    }
    Ok(())
}

fn policy(name: &str, attribute: &Attribute, policies: &mut Policies, errors: &mut Errors) -> syn::Result<()> {
    let is_bare = matches!(attribute.meta, Meta::Path(_));
    match name {
        "retry" if is_bare => policies.retry = Some(default_retry()),
        "retry" => policies.retry = Some(arguments(attribute)?),
        "timeout" => policies.timeout = Some(attribute.parse_args()?),
        "idle_timeout" => policies.idle_timeout = Some(attribute.parse_args()?),
        "on_error" => policies.on_error = Some(attribute.parse_args()?),
        _ if is_bare => policies.cache = Some(Cache::default()),
        _ => attribute.parse_nested_meta(|meta| policies.cache.get_or_insert_default().set(&meta, errors))?,
    }
    Ok(())
}

/// A graph's docs, default policies and retired names.
pub fn graph(attributes: Vec<Attribute>, errors: &mut Errors) -> (Vec<Attribute>, Policies, Vec<LitStr>) {
    let (mut docs, mut policies, mut retired) = (Vec::new(), Policies::default(), Vec::new());
    each(attributes, "a graph", &[&["doc", "retired"], POLICIES], errors, |name, attribute, errors| {
        match name {
            "doc" => docs.push(attribute),
            "retired" => retired = arguments(&attribute)?,
            _ => policy(name, &attribute, &mut policies, errors)?,
        }
        Ok(())
    });
    (docs, policies, retired)
}

pub fn channel(syntax: ChannelSyntax, errors: &mut Errors) -> Channel {
    let ChannelSyntax { attributes, name, ty, default } = syntax;
    let (kind, input, output) = (Kind::LastValue, Presence::No, Presence::No);
    let mut channel = Channel {
        name,
        ty,
        default,
        kind,
        input,
        output,
        resets: false,
        stores_input: false,
        start_triggers: false,
        common: Common::default(),
    };
    each(
        attributes,
        "a channel",
        &[&["input", "output", "reset", "stores_input", "start_triggers"], KINDS, COMMON],
        errors,
        |name, attribute, errors| {
            let mut presence = || {
                word(&attribute, &["optional"], errors)
                    .map(|word| word.map_or(Presence::Required, |_| Presence::Optional))
            };
            match name {
                "input" => channel.input = presence()?,
                "output" => channel.output = presence()?,
                "reset" => channel.resets = flag(&attribute)?,
                "stores_input" => channel.stores_input = flag(&attribute)?,
                "start_triggers" => channel.start_triggers = flag(&attribute)?,
                _ if !KINDS.contains(&name) => common(name, attribute, &mut channel.common, errors)?,
                _ if matches!(channel.kind, Kind::LastValue) => channel.kind = self::kind(name, &attribute, errors)?,
                _ => errors.add(
                    attribute.path().span(),
                    format!("channel `{}` already has a kind; remove this one or the other", channel.name),
                ),
            }
            Ok(())
        },
    );
    for (is_set, fits, needs) in [
        (
            channel.stores_input,
            matches!(channel.kind, Kind::Untracked),
            "`#[stores_input]` is for an untracked channel",
        ),
        (channel.start_triggers, matches!(channel.kind, Kind::Reducer(_)), "`#[start_triggers]` is for a reducer"),
    ] {
        if is_set && !fits {
            errors.add(channel.name.span(), format!("{needs}, and `{}` is not one; remove it", channel.name));
        }
    }
    let may_have_default = matches!(channel.kind, Kind::LastValue | Kind::Untracked | Kind::Reducer(_));
    if let Some(default) = channel.default.take_if(|_| !may_have_default) {
        errors.add(
            default.span(),
            format!("channel `{}` is of a kind that starts empty; remove its default", channel.name),
        );
    }
    channel
}

fn kind(name: &str, attribute: &Attribute, errors: &mut Errors) -> syn::Result<Kind> {
    Ok(match name {
        "any_value" => flag(attribute).map(|_| Kind::AnyValue)?,
        "ephemeral" => flag(attribute).map(|_| Kind::Ephemeral)?,
        "untracked" => flag(attribute).map(|_| Kind::Untracked)?,
        "topic" => Kind::Topic { accumulate: word(attribute, &["accumulate"], errors)?.is_some() },
        "reduce" if matches!(attribute.meta, Meta::Path(_)) => Kind::Reducer(Reducer::Own),
        "reduce" => Kind::Reducer(attribute.parse_args_with(reducer)?),
        _ => attribute.parse_args_with(barrier).map_err(|error| {
            syn::Error::new(
                error.span(),
                "a barrier names what it waits for: `#[barrier(\"a\", \"b\")]` or `#[barrier(names = channel)]`",
            )
        })?,
    })
}

fn reducer(input: ParseStream<'_>) -> syn::Result<Reducer> {
    let function: Expr = input.parse()?;
    let (mut write, mut replay) = (None, false);
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        match input.parse::<Ident>()? {
            key if key == "write" => write = Some(input.parse::<Token![=]>().and_then(|_| input.parse())?),
            key if key == "replay" => replay = true,
            key => {
                return Err(syn::Error::new(
                    key.span(),
                    format!("a reducer has no option `{key}`; it has `write = Type` and `replay`"),
                ));
            }
        }
    }
    let name = if let Expr::Path(path) = &function { path.path.get_ident() } else { None };
    match name.filter(|name| ["append", "add", "merge"].iter().any(|built_in| name == built_in)) {
        Some(name) if write.is_some() || replay => Err(syn::Error::new(
            name.span(),
            format!("`{name}` is built in and takes no options; for a function of your own write `self::{name}`"),
        )),
        Some(name) => Ok(Reducer::BuiltIn(name.clone())),
        None => Ok(Reducer::Function { function: Box::new(function), write, replay }),
    }
}

fn barrier(input: ParseStream<'_>) -> syn::Result<Kind> {
    if input.peek(LitStr) {
        return Ok(Kind::Barrier(Punctuated::<LitStr, Token![,]>::parse_terminated(input)?.into_iter().collect()));
    }
    let key: Ident = input.parse()?;
    if key != "names" {
        return Err(syn::Error::new(key.span(), ""));
    }
    input.parse::<Token![=]>().and_then(|_| input.parse()).map(Kind::BarrierOf)
}

pub fn node(syntax: NodeSyntax, errors: &mut Errors) -> Node {
    let NodeSyntax { attributes, name, path, map } = syntax;
    let body = match map {
        Some(mut map) => {
            errors.dedup(
                &mut map,
                |(inner, _)| inner,
                |name| format!("the child's `{name}` is mapped twice; remove one"),
            );
            Body::Subgraph(Subgraph {
                path,
                map,
                subscribe: Vec::new(),
                memory: Ident::new("PerTask", Span::call_site()),
                context: None,
            })
        }
        None => Body::Function(path),
    };
    let mut node = Node::new(name, body);
    let own = ["defer", "interrupt_before", "interrupt_after", "wait_across_runs", "subscribe", "memory", "context"];
    each(attributes, "a node", &[&own, POLICIES, COMMON], errors, |name, attribute, errors| {
        match (name, &mut node.body) {
            ("defer", _) => node.deferred = flag(&attribute)?,
            ("interrupt_before", _) => node.interrupt_before = flag(&attribute)?,
            ("interrupt_after", _) => node.interrupt_after = flag(&attribute)?,
            ("wait_across_runs", _) => node.waits_across_runs = flag(&attribute)?,
            ("subscribe", Body::Subgraph(subgraph)) => subgraph.subscribe = arguments(&attribute)?,
            ("memory", Body::Subgraph(subgraph)) => {
                attribute.meta.require_list()?;
                let memory = word(&attribute, &["per_task", "per_thread", "none"], errors)?.unwrap_or(0);
                subgraph.memory = Ident::new(["PerTask", "PerThread", "None"][memory], Span::call_site());
            }
            ("subscribe", _) => errors.add(
                attribute.path().span(),
                "a function subscribes in its own attribute: `#[node(subscribe = \"..\")]`",
            ),
            ("context", Body::Subgraph(subgraph)) => subgraph.context = Some(attribute.parse_args()?),
            ("context", _) => {
                errors.add(attribute.path().span(), "a function takes the graph's context, in a `#[context]` parameter")
            }
            ("memory", _) => {
                errors.add(attribute.path().span(), "only a subgraph has a memory; one is listed as `name: Graph`")
            }
            _ if POLICIES.contains(&name) => policy(name, &attribute, &mut node.policies, errors)?,
            _ => common(name, attribute, &mut node.common, errors)?,
        }
        Ok(())
    });
    node
}
