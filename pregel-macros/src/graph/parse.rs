//! The grammar of `graph!`. Names and attributes are not looked at yet.

use proc_macro2::{Group, Ident, Punct, TokenStream};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Path, Token, Type, Visibility, braced, bracketed, parenthesized, token};

use crate::errors::Errors;

pub struct Syntax {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub context: Option<Type>,
    pub channels: Vec<ChannelSyntax>,
    pub nodes: Vec<NodeSyntax>,
    pub edges: Option<Vec<Chain>>,
    /// False after a syntax error, when only the channels and the nodes' names can be relied on.
    pub is_whole: bool,
}

pub struct ChannelSyntax {
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    pub ty: Type,
    pub default: Option<Expr>,
}

pub struct NodeSyntax {
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    /// Its function or its graph.
    pub path: Path,
    /// For a subgraph, each channel of the child with the parent's that stands for it.
    pub map: Option<Vec<(Ident, Ident)>>,
}

/// Terms with `->` between them.
pub struct Chain(pub Vec<Term>);

pub enum Term {
    One(Ident),
    Many(Vec<Ident>, token::Bracket),
    Route(Path),
    Each { worker: Ident, list: Option<Ident> },
}

fn list<T, Separator: Parse>(
    input: ParseStream<'_>,
    item: fn(ParseStream<'_>) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    Ok(Punctuated::<T, Separator>::parse_terminated_with(input, item)?.into_iter().collect())
}

/// The items between the next braces. After a syntax error, which is reported, they are read again with no regard for
/// separators, and that gives `None` if it fails too.
fn block<T: Parse, Separator: Parse>(
    input: ParseStream<'_>,
    mistakes: &mut Vec<syn::Error>,
) -> syn::Result<Option<Vec<T>>> {
    if !input.peek(token::Brace) {
        return Err(input.error("expected curly braces"));
    }
    let group: Group = input.parse()?;
    // With its braces, so that an early end is reported at the closing one.
    let strict = |input: ParseStream<'_>| {
        let content;
        braced!(content in input);
        list::<T, Separator>(&content, T::parse)
    };
    let items = strict.parse2(group.to_token_stream());
    Ok(items.map_err(|error| mistakes.push(error)).ok().or_else(|| lenient(group.stream())))
}

fn lenient<T: Parse>(content: TokenStream) -> Option<Vec<T>> {
    let items = |input: ParseStream<'_>| {
        let mut items = Vec::new();
        while !input.is_empty() {
            if input.peek(Token![,]) || input.peek(Token![;]) {
                input.parse::<Punct>()?;
            } else {
                items.push(input.parse()?);
            }
        }
        Ok(items)
    };
    items.parse2(content).ok()
}

const SECTIONS: [&str; 4] = ["context", "channels", "nodes", "edges"];

/// After a syntax error the generated types still exist, so long as their fields and variants could be made out. If
/// not, nothing is generated, and rustc keeps quiet about the names that are then missing.
pub fn parse(input: TokenStream, errors: &mut Errors) -> Option<Syntax> {
    let parsed = (|input: ParseStream<'_>| graph(input, errors)).parse2(input);
    errors.keep(parsed).flatten()
}

fn graph(input: ParseStream<'_>, errors: &mut Errors) -> syn::Result<Option<Syntax>> {
    let (attributes, visibility, name) = (input.call(Attribute::parse_outer)?, input.parse()?, input.parse::<Ident>()?);
    let body;
    braced!(body in input);
    let (mut context, mut channels, mut nodes, mut edges) = (None, None, None, None);
    let (mut mistakes, mut misnamed) = (Vec::new(), None);
    while !body.is_empty() {
        let section: Ident = body.parse()?;
        let is_repeated = match section.to_string().as_str() {
            "context" => context.replace(body.parse::<Token![:]>().and_then(|_| body.parse())?).is_some(),
            "channels" => channels.replace(block::<_, Token![,]>(&body, &mut mistakes)?).is_some(),
            "nodes" => nodes.replace(block::<_, Token![,]>(&body, &mut mistakes)?).is_some(),
            "edges" => edges.replace(block::<_, Token![;]>(&body, &mut mistakes)?).is_some(),
            _ if body.peek(token::Brace) => {
                errors.unknown(&section, format_args!("a graph has no section `{section}`"), SECTIONS);
                misnamed = Some(body.parse::<Group>()?.stream());
                false
            }
            _ => return Err(syn::Error::new(section.span(), "expected `context:`, `channels`, `nodes` or `edges`")),
        };
        if is_repeated {
            return Err(syn::Error::new(section.span(), format!("`{section}` appears twice; join the two")));
        }
        body.parse::<Option<Token![,]>>()?;
    }
    if !input.is_empty() {
        return Err(input.error("a `graph!` call holds one graph; put the next in a call of its own"));
    }
    let is_whole = mistakes.is_empty() && misnamed.is_none();
    for mistake in mistakes {
        errors.keep::<()>(Err(mistake));
    }
    if nodes.is_none() && is_whole {
        return Err(syn::Error::new(name.span(), format!("graph `{name}` needs a `nodes {{ .. }}` section")));
    }
    // A misnamed section stands in for the one that is missing.
    let nodes = nodes.unwrap_or_else(|| Some(misnamed.take().and_then(lenient).unwrap_or_default()));
    let channels = channels.unwrap_or_else(|| Some(misnamed.and_then(lenient).unwrap_or_default()));
    let (Some(channels), Some(nodes)) = (channels, nodes) else { return Ok(None) };
    let edges = edges.flatten().filter(|_| is_whole);
    Ok(Some(Syntax { attributes, visibility, name, context, channels, nodes, edges, is_whole }))
}

impl Parse for ChannelSyntax {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (attributes, _, name) = (input.call(Attribute::parse_outer)?, input.parse::<Visibility>()?, input.parse()?);
        input.parse::<Token![:]>()?;
        let ty = input.parse()?;
        let default = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(ChannelSyntax { attributes, name, ty, default })
    }
}

impl Parse for NodeSyntax {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (attributes, first) = (input.call(Attribute::parse_outer)?, input.call(Path::parse_mod_style)?);
        let (is_alias, is_graph) = (input.peek(Token![=]), input.peek(Token![:]));
        if !is_alias && !is_graph {
            let name =
                first.segments.last().map(|last| last.ident.clone()).ok_or_else(|| input.error("expected a node"))?;
            return Ok(NodeSyntax { attributes, name, path: first, map: None });
        }
        input.parse::<Punct>()?;
        let (name, path) = (first.require_ident()?.clone(), input.call(Path::parse_mod_style)?);
        let mut map = is_graph.then(Vec::new);
        if is_graph && input.peek(token::Paren) {
            let content;
            parenthesized!(content in input);
            let pair =
                |input: ParseStream<'_>| Ok((input.parse()?, input.parse::<Token![=]>().and_then(|_| input.parse())?));
            map = Some(list::<_, Token![,]>(&content, pair)?);
        }
        Ok(NodeSyntax { attributes, name, path, map })
    }
}

impl Parse for Chain {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let terms = Punctuated::<Term, Token![->]>::parse_separated_nonempty(input)?;
        if terms.len() < 2 {
            return Err(input.error("an edge has two ends, as in `a -> b;`"));
        }
        Ok(Chain(terms.into_iter().collect()))
    }
}

impl Parse for Term {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let content;
        if input.peek(token::Bracket) {
            let bracket = bracketed!(content in input);
            return Ok(Term::Many(list::<_, Token![,]>(&content, Ident::parse)?, bracket));
        }
        let name: Ident = input.parse()?;
        if !input.peek(token::Paren) {
            return Ok(Term::One(name));
        }
        parenthesized!(content in input);
        match name.to_string().as_str() {
            "route" => content.call(Path::parse_mod_style).map(Term::Route),
            "each" => {
                let worker = content.parse()?;
                Ok(Term::Each {
                    worker,
                    list: content.parse::<Option<Token![in]>>()?.map(|_| content.parse()).transpose()?,
                })
            }
            _ => Err(syn::Error::new(
                name.span(),
                "an edge leads to a node, `[nodes]`, `route(router)` or `each(worker)`",
            )),
        }
    }
}
