//! Reads a tool's description and parameters.

use proc_macro2::TokenStream;
use syn::{Attribute, Error, Expr, FnArg, Ident, ItemFn, Meta, Pat, Result, Type};

pub struct Tool {
    /// The lines of its doc comment.
    pub description: Vec<Expr>,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
    pub source: Source,
}

pub enum Source {
    /// From the model, with the attributes for its field.
    Argument(Vec<Attribute>),
    /// From the caller of `tool(..)`, with the type that is borrowed.
    Context(Box<Type>),
    CallId,
    Task,
}

/// Also takes off the parameters' attributes, which rustc does not allow there.
pub fn tool(attribute: &TokenStream, function: &mut ItemFn) -> Result<Tool> {
    let is_async = function.sig.asyncness.is_some();
    let parameters: Vec<_> = function.sig.inputs.iter_mut().map(|input| parameter(input, is_async)).collect();
    let description: Vec<_> = function.attrs.iter().filter_map(doc_line).collect();
    if !attribute.is_empty() {
        let hint = "`#[tool]` takes no arguments; use the methods of `Tool`, such as `named` and `needs_approval`";
        return Err(Error::new_spanned(attribute, hint));
    }
    if !function.sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&function.sig.generics, "a tool has one schema, so it cannot be generic"));
    }
    if description.is_empty() {
        return Err(Error::new_spanned(
            &function.sig.ident,
            "a tool needs a doc comment, to tell the model what it does",
        ));
    }
    Ok(Tool { description, parameters: parameters.into_iter().collect::<Result<_>>()? })
}

fn doc_line(attribute: &Attribute) -> Option<Expr> {
    match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(pair.value.clone()),
        _ => None,
    }
}

fn parameter(input: &mut FnArg, is_async: bool) -> Result<Parameter> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new_spanned(
            input,
            "a tool is a free function; give it state with a `#[context]` parameter",
        ));
    };
    let is_ours =
        |it: &mut Attribute| ["doc", "serde", "schemars", "context", "call_id"].iter().any(|n| it.path().is_ident(n));
    let attributes: Vec<_> = input.attrs.extract_if(.., is_ours).collect();
    let has = |name: &str| attributes.iter().any(|attribute| attribute.path().is_ident(name));
    let Pat::Ident(pattern) = &*input.pat else {
        return Err(Error::new_spanned(&input.pat, "the model knows a parameter by its name, so give it a plain one"));
    };
    let borrowed = borrowed(&input.ty);
    let is_named = |name: &str| borrowed.and_then(last_segment).is_some_and(|segment| segment.ident == name);
    let (task, other_task) = if is_async { ("AsyncCtx", "Ctx") } else { ("Ctx", "AsyncCtx") };
    let source = if has("context") {
        let hint = || Error::new_spanned(&input.ty, "calls share a `#[context]` value, so take it as `&T`");
        Source::Context(Box::new(borrowed.ok_or_else(hint)?.clone()))
    } else if has("call_id") {
        Source::CallId
    } else if is_named(task) {
        Source::Task
    } else if is_named(other_task) {
        return Err(Error::new_spanned(&input.ty, "a blocking tool takes `&Ctx`, and an async one `&AsyncCtx`"));
    } else {
        Source::Argument(attributes)
    };
    Ok(Parameter { name: pattern.ident.clone(), ty: (*input.ty).clone(), source })
}

/// The `T` of `&T`.
pub fn borrowed(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Reference(reference) => Some(&reference.elem),
        Type::Group(group) => borrowed(&group.elem),
        _ => None,
    }
}

/// The `T` of `Option<T>`.
pub fn optional(ty: &Type) -> Option<&Type> {
    let syn::PathArguments::AngleBracketed(list) = &last_segment(ty).filter(|it| it.ident == "Option")?.arguments
    else {
        return None;
    };
    if let syn::GenericArgument::Type(inner) = list.args.first()? { Some(inner) } else { None }
}

fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    match ty {
        Type::Path(path) => path.path.segments.last(),
        Type::Group(group) => last_segment(&group.elem),
        _ => None,
    }
}
