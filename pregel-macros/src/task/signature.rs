//! What each parameter of a task or entrypoint asks for, and what the function returns.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, ItemFn, Pat, PatType, ReturnType, Type};

use super::Role;
use crate::node::signature::{last_name, option_of, owned, peel};
use crate::support::{glue, text};

pub struct Parameter {
    pub source: Source,
    pub name: Ident,
    /// As it is written.
    pub written: Type,
    /// The type without its `&`.
    pub ty: Type,
    pub is_borrowed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Argument,
    Untracked,
    Previous,
    Context,
    Ctx,
}

impl Parameter {
    pub fn span(&self) -> Span {
        self.written.span()
    }

    /// The type in which its value is kept.
    pub fn owned(&self) -> TokenStream {
        let ty = &self.ty;
        match last_name(ty).as_deref() {
            Some("Path" | "OsStr" | "CStr") if self.is_borrowed => quote!(<#ty as ::std::borrow::ToOwned>::Owned),
            _ => owned(ty).into_token_stream(),
        }
    }

    /// The argument, from a reference to the kept value.
    pub fn take(&self, kept: &TokenStream) -> TokenStream {
        if self.is_borrowed { kept.clone() } else { quote!(::core::clone::Clone::clone(#kept)) }
    }
}

/// Reads the parameters, and takes our attributes off them.
pub fn parse(role: Role, function: &mut ItemFn) -> syn::Result<Vec<Parameter>> {
    let (signature, noun, mut found) = (&mut function.sig, role.noun(), Vec::new());
    if let Some(generic) =
        signature.generics.params.iter().find(|generic| !matches!(generic, GenericParam::Lifetime(_)))
    {
        found.push(syn::Error::new(
            generic.span(),
            format!("{noun} cannot be generic; call the generic function from one with concrete types"),
        ));
    }
    if let ReturnType::Type(_, ty) = &signature.output
        && matches!(peel(ty), Type::ImplTrait(_) | Type::Reference(_))
    {
        found.push(syn::Error::new_spanned(
            ty,
            format!("the result of {noun} is stored, so it has a concrete type and owns its data"),
        ));
    }
    let is_async = signature.asyncness.is_some();
    let mut parameters = Vec::new();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        let parameter = match input {
            FnArg::Typed(input) => parameter(role, index, input, is_async, &parameters),
            FnArg::Receiver(receiver) => Err(syn::Error::new(
                receiver.span(),
                format!("{noun} is a free function; give it shared things through a `#[context]` parameter"),
            )),
        };
        parameters.extend(parameter.map_err(|error| found.push(error)));
    }
    let all = found.into_iter().reduce(|mut all, next| {
        all.combine(next);
        all
    });
    all.map_or(Ok(parameters), Err)
}

fn parameter(
    role: Role,
    index: usize,
    input: &mut PatType,
    is_async: bool,
    earlier: &[Parameter],
) -> syn::Result<Parameter> {
    let is_ours = |attribute: &mut syn::Attribute| {
        ["untracked", "previous", "context"].iter().any(|ours| attribute.path().is_ident(ours))
    };
    let marks: Vec<_> =
        input.attrs.extract_if(.., is_ours).filter_map(|mark| mark.path().get_ident().map(text)).collect();
    let fail = |message: &str| Err(syn::Error::new_spanned(&input.ty, message));
    let (noun, optional) = (role.noun(), option_of(&input.ty));
    let is_previous = marks.iter().any(|mark| mark == "previous");
    let (ty, is_borrowed) = match peel(optional.filter(|_| is_previous).unwrap_or(&input.ty)) {
        Type::Reference(reference) if reference.mutability.is_some() => {
            return fail(&format!(
                "{noun} may not run again, so it cannot change an argument in place; return the new value"
            ));
        }
        Type::Reference(reference) => (peel(&reference.elem).clone(), true),
        owned => (owned.clone(), false),
    };
    if matches!(ty, Type::ImplTrait(_) | Type::TraitObject(_)) {
        return fail(&format!("a parameter of {noun} has a concrete type"));
    }
    let source = match (marks.first().map(String::as_str), last_name(&ty).as_deref()) {
        _ if marks.len() > 1 => return fail("a parameter has one attribute; remove the other"),
        (Some("untracked"), _) if role == Role::Task => Source::Untracked,
        (Some("untracked"), _) => {
            return fail("an entrypoint's inputs are stored; give it other things as a `#[context]`");
        }
        (Some("previous"), _) if role == Role::Task => return fail("only an `#[entrypoint]` has a previous result"),
        (Some("previous"), _) if optional.is_none() => {
            return fail("the first run on a thread has no previous result; make this an `Option`");
        }
        (Some("previous"), _) => Source::Previous,
        (Some(_), _) | (_, Some("Ctx" | "AsyncCtx")) if !is_borrowed => {
            return fail("this parameter is borrowed; put a `&` before its type");
        }
        (Some(_), _) => Source::Context,
        (_, Some("Ctx")) if is_async => {
            return fail("an `async fn` takes `&AsyncCtx`, because the waits of `Ctx` block");
        }
        (_, Some("AsyncCtx")) if !is_async => return fail("a function that is not `async` takes `&Ctx`"),
        (_, Some("Ctx" | "AsyncCtx")) => Source::Ctx,
        _ => Source::Argument,
    };
    let is_given = matches!(source, Source::Argument | Source::Untracked);
    if is_given && optional.is_some_and(|inner| matches!(peel(inner), Type::Reference(_))) {
        return fail("this argument is kept beyond the call; take an `Option` of an owned value");
    }
    if !is_given && earlier.iter().any(|earlier| earlier.source == source) {
        return fail("an earlier parameter already gets this; remove one");
    }
    let name = match &*input.pat {
        Pat::Ident(pattern) => pattern.ident.clone(),
        _ => format_ident!("argument_{index}"),
    };
    if role == Role::Entrypoint && source == Source::Argument {
        let refuse = |message: String| Err(syn::Error::new_spanned(&input.pat, message));
        if !matches!(*input.pat, Pat::Ident(_)) {
            return refuse("an input is a field of the entrypoint's input struct, so it needs a plain name".into());
        } else if name == "previous" {
            return refuse("mark this `#[previous]` to get the previous result, or rename it".into());
        } else if name == "output" {
            return refuse("`output` is the name of the entrypoint's result; rename this input".into());
        }
    }
    Ok(Parameter { source, name, written: (*input.ty).clone(), ty, is_borrowed })
}

/// `ty` as the glue's trait `name`, in the impl that its const `question` picks.
pub fn probed(ty: &TokenStream, name: &str, question: &str) -> TokenStream {
    let (glue, name, question) = (glue(), format_ident!("{name}"), format_ident!("{question}"));
    quote!(<#ty as #glue::#name<{ #[allow(unused_imports)] use #glue::Neither as _; #glue::Returned::<#ty>::#question }>>)
}

/// The function's return type as an `Outcome`, and where it is written.
pub fn outcome(function: &ItemFn) -> (TokenStream, Span) {
    let (ty, span) = match &function.sig.output {
        ReturnType::Type(_, ty) => (ty.to_token_stream(), ty.span()),
        ReturnType::Default => (quote!(()), function.sig.ident.span()),
    };
    (probed(&ty, "Outcome", "IS_RESULT"), span)
}
