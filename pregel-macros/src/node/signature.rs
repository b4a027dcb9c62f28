//! What each parameter of a function asks for.

use proc_macro2::{Ident, Span};
use syn::spanned::Spanned;
use syn::{
    FnArg, GenericArgument, GenericParam, ItemFn, Pat, PatType, PathArguments, ReturnType, Type, TypeParamBound,
    parse_quote,
};

use super::Role;
use crate::errors::Errors;
use crate::support::{identifier, text};

pub struct Parameter {
    pub source: Source,
    /// The type without its `&` and its `Option`.
    pub ty: Type,
    pub is_borrowed: bool,
    pub span: Span,
}

pub enum Source {
    Channel {
        name: Ident,
        is_optional: bool,
    },
    /// With the type that a Send gives.
    Payload(Box<Type>),
    Context,
    Error,
    Ctx,
}

/// Reads the parameters, and takes our attributes off them.
pub fn parse(role: Role, function: &mut ItemFn, errors: &mut Errors) -> Vec<Parameter> {
    let signature = &mut function.sig;
    if let Some(generic) =
        signature.generics.params.iter().find(|generic| !matches!(generic, GenericParam::Lifetime(_)))
    {
        errors
            .add(generic.span(), "a node cannot be generic; call the generic function from a node with concrete types");
    }
    if let Some(boxed) = unsendable_error(&signature.output) {
        let problem = "a node's error can move to another thread, and this one is not `Send + Sync`; return `BoxError`";
        errors.keep::<()>(Err(syn::Error::new_spanned(boxed, problem)));
    }
    let is_async = signature.asyncness.is_some();
    let parameters = signature.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(input) => errors.keep(parameter(role, input, is_async)),
        FnArg::Receiver(receiver) => {
            errors.add(
                receiver.span(),
                "a node is a free function; give it shared things through a `#[context]` parameter",
            );
            None
        }
    });
    let parameters: Vec<_> = parameters.collect();
    if let Some(second) = parameters.iter().filter(|parameter| matches!(parameter.source, Source::Payload(_))).nth(1) {
        errors.add(second.span, "a node takes one `#[payload]`; put the values in a struct or tuple");
    }
    parameters
}

/// The `Box<dyn Error>` in a `Result`, which rustc would report as a wrong write.
fn unsendable_error(output: &ReturnType) -> Option<&Type> {
    let ReturnType::Type(_, returned) = output else { return None };
    let error = argument_of(returned, "Result", 1)?;
    let Type::TraitObject(object) = peel(argument_of(error, "Box", 0)?) else { return None };
    let mut bounds = object.bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last(),
        _ => None,
    });
    (bounds.next()?.ident == "Error" && bounds.count() < 2).then_some(error)
}

fn parameter(role: Role, input: &mut PatType, is_async: bool) -> syn::Result<Parameter> {
    let is_ours = |attribute: &mut syn::Attribute| {
        ["payload", "context", "error"].iter().any(|ours| attribute.path().is_ident(ours))
    };
    let marks: Vec<_> =
        input.attrs.extract_if(.., is_ours).filter_map(|attribute| attribute.path().get_ident().cloned()).collect();
    let span = input.ty.span();
    let fail = |message: &str| Err(syn::Error::new_spanned(&input.ty, message));
    let optional = option_of(&input.ty).filter(|_| marks.is_empty());
    let (ty, is_borrowed) = match peel(optional.unwrap_or(&input.ty)) {
        Type::Reference(reference) if reference.mutability.is_some() => {
            return fail("a node cannot change a channel in place; take `&T` and return the write");
        }
        Type::Reference(reference) => (peel(&reference.elem).clone(), true),
        owned => (owned.clone(), false),
    };
    if matches!(ty, Type::ImplTrait(_)) {
        return fail("a node's parameter has a concrete type");
    }
    let source = match marks.first().map(text).as_deref() {
        _ if marks.len() > 1 => return fail("a parameter is one of `#[payload]`, `#[context]` and `#[error]`"),
        Some("payload" | "error") if role == Role::Router => {
            return fail("a router reads channels and the context only");
        }
        Some("payload") => Source::Payload(Box::new(owned(&ty))),
        Some(_) if !is_borrowed => return fail("this parameter is borrowed; put a `&` before its type"),
        Some("context") => Source::Context,
        Some(_) => Source::Error,
        None => match last_name(&ty).as_deref().filter(|_| optional.is_none()) {
            Some("Ctx") if is_async => {
                return fail("an `async fn` takes `&AsyncCtx`, because the waits of `Ctx` block");
            }
            Some("AsyncCtx") if !is_async => return fail("a function that is not `async` takes `&Ctx`"),
            Some("Ctx" | "AsyncCtx") => Source::Ctx,
            _ => Source::Channel { name: channel_of(&input.pat)?, is_optional: optional.is_some() },
        },
    };
    Ok(Parameter { source, ty, is_borrowed, span })
}

fn channel_of(pattern: &Pat) -> syn::Result<Ident> {
    let Pat::Ident(pattern) = pattern else {
        return Err(syn::Error::new_spanned(
            pattern,
            "a parameter reads the channel of its name, so it needs a plain name",
        ));
    };
    let name = text(&pattern.ident);
    let bare = name.strip_prefix('_').filter(|bare| bare.starts_with(|first: char| !first.is_numeric()));
    Ok(identifier(bare.unwrap_or(&name), pattern.ident.span()))
}

pub fn peel(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => peel(&group.elem),
        Type::Paren(paren) => peel(&paren.elem),
        ty => ty,
    }
}

pub fn last_name(ty: &Type) -> Option<String> {
    let Type::Path(path) = ty else { return None };
    path.path.segments.last().map(|segment| text(&segment.ident))
}

pub fn option_of(ty: &Type) -> Option<&Type> {
    argument_of(ty, "Option", 0)
}

/// One type argument of the generic type with this name.
fn argument_of<'a>(ty: &'a Type, name: &str, position: usize) -> Option<&'a Type> {
    let Type::Path(path) = peel(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    if let Some(GenericArgument::Type(inner)) = arguments.args.iter().nth(position) { Some(inner) } else { None }
}

/// The owned form of a borrowed payload.
pub fn owned(ty: &Type) -> Type {
    match ty {
        Type::Slice(slice) => {
            let item = &slice.elem;
            parse_quote!(::std::vec::Vec<#item>)
        }
        _ if last_name(ty).is_some_and(|name| name == "str") => parse_quote!(::std::string::String),
        _ => ty.clone(),
    }
}
