//! The type beside a `#[task]` function, with its `call`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ItemFn;
use syn::spanned::Spanned;

use super::attribute::Declared;
use super::signature::{Parameter, Source, outcome};
use crate::support::{at, compared, glue, located, quiet, runtime, text};

pub fn generate(function: &ItemFn, declared: &Declared, parameters: &[Parameter]) -> TokenStream {
    let (runtime, glue, quiet) = (runtime(), glue(), quiet());
    let (name, visibility, (outcome, returned)) = (&function.sig.ident, &function.vis, outcome(function));
    let given: Vec<_> = parameters.iter().filter(|parameter| is_given(parameter)).collect();
    let (names, types) = (given.iter().map(|given| &given.name), given.iter().map(|given| &given.written));
    let (kept, lifetimes) = (given.iter().map(|given| keep(given)), function.sig.generics.params.iter());
    let (generic, caller) = match function.sig.asyncness {
        Some(_) => (quote!(), quote!(#runtime::AsyncCtx)),
        None => (quote!(__C: #runtime::Caller), quote!(__C)),
    };
    let (label, body, policy) = (text(name), body(function, parameters), policy(declared));
    let key = declared
        .was
        .as_ref()
        .map_or_else(|| quote!(::core::concat!(::core::module_path!(), "::", #label)), |was| quote!(#was));
    let cache_key = cache_key(declared, &given);
    let codec = compared(&quote!(<#outcome::Value as #glue::TaskResult>::CODEC), &quote!(#outcome::Value));
    let codec = located(returned, codec);
    let (about, doc) = (
        format!("Calls of the durable task [`{label}()`]."),
        format!("A call of `{label}` whose result is stored. It runs once it is waited for or awaited."),
    );
    quote! {
        #[doc = #about]
        #[allow(missing_debug_implementations, missing_copy_implementations)]
        #quiet
        #visibility enum #name {}

        #quiet
        impl #name {
            #[doc = #doc]
            pub fn call<#(#lifetimes,)* #generic>(__ctx: &#caller, #(#names: #types),*) -> #runtime::Call<#outcome::Value, #caller> {
                static __TASK: #glue::Task = #glue::Task {
                    name: #label, key: #key, result: #codec, body: #body, cache_key: #cache_key, policy: || #policy,
                    prepared: ::std::sync::OnceLock::new(),
                };
                #glue::call_task(__ctx, &__TASK, ::std::vec![#(#kept),*])
            }
        }
    }
}

fn is_given(parameter: &Parameter) -> bool {
    matches!(parameter.source, Source::Argument | Source::Untracked)
}

/// An argument of `call`, as the call keeps it.
fn keep(parameter: &Parameter) -> TokenStream {
    let (glue, Parameter { name, ty, .. }, owned) = (glue(), parameter, parameter.owned());
    let value =
        if parameter.is_borrowed { quote!(<#ty as ::std::borrow::ToOwned>::to_owned(#name)) } else { quote!(#name) };
    located(
        parameter.span(),
        match parameter.source {
            Source::Untracked => quote!(#glue::Tracked::track(#glue::Untracked(#value))),
            _ => quote!(<#owned as #glue::Tracked>::track(#value)),
        },
    )
}

/// A reference to what [`keep`] kept.
fn kept(parameter: &Parameter, index: usize) -> TokenStream {
    let (glue, owned) = (glue(), parameter.owned());
    match parameter.source {
        Source::Untracked => quote!(&#glue::argument::<#glue::Untracked<#owned>>(__input, #index).0),
        _ => quote!(#glue::argument::<#owned>(__input, #index)),
    }
}

fn body(function: &ItemFn, parameters: &[Parameter]) -> TokenStream {
    let (glue, name, mut next) = (glue(), &function.sig.ident, 0..);
    let arguments = parameters.iter().map(|parameter| {
        let ty = &parameter.ty;
        located(
            parameter.span(),
            match parameter.source {
                Source::Ctx => quote!(__ctx),
                Source::Context => quote!(#glue::task_context::<#ty>(__ctx)?),
                _ => parameter.take(&kept(parameter, next.next().unwrap_or_default())),
            },
        )
    });
    let (call, wait) = (quote!(#name(#(#arguments),*)), function.sig.asyncness.map(|_| quote!(.await)));
    let (outcome, span) = outcome(function);
    let sieve =
        quote!(#glue::Sieve::<::core::result::Result<#outcome::Value, #outcome::Error>>(::core::marker::PhantomData));
    let (result, boxed) = (
        quote!(#sieve.sift(#outcome::into_result(#call #wait))?),
        located(span, quote!(<#outcome::Error as #glue::TaskError>::boxed)),
    );
    let result = quote!(#result.map(#glue::task_result).map_err(|__error| #boxed(__error)));
    if function.sig.asyncness.is_none() {
        return quote!(#glue::TaskBody::Sync(|__input, __ctx| #result));
    }
    // A future that is not `Send` is reported at the function's name.
    let pinned = quote_spanned!(at(name.span())=> ::std::boxed::Box::pin(async move { #result }));
    quote!(#glue::TaskBody::Async(|__input, __ctx| #pinned))
}

/// The key function is given a reference to each tracked argument.
fn cache_key(declared: &Declared, given: &[&Parameter]) -> TokenStream {
    let Some(key) = declared.cache.as_ref().and_then(|cache| cache.key.as_ref()) else {
        return quote!(::core::option::Option::None);
    };
    let tracked = given.iter().enumerate().filter(|(_, given)| given.source == Source::Argument);
    let (runtime, arguments) = (runtime(), tracked.map(|(index, given)| kept(given, index)));
    let made = quote_spanned!(at(key.span())=> #runtime::AnyValue::new((#key)(#(#arguments),*)));
    quote!(::core::option::Option::Some(|__input| #made))
}

fn policy(Declared { retry, timeout, idle_timeout, cache, .. }: &Declared) -> TokenStream {
    fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
        value.map_or_else(|| quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
    }

    let (glue, timeout, idle_timeout) = (glue(), option(timeout.as_ref()), option(idle_timeout.as_ref()));
    let cache = option(cache.as_ref().map(|cache| {
        let ttl = option(cache.ttl.as_ref());
        quote!(#glue::CachePolicy { ttl: #ttl, key: ::core::option::Option::None })
    }));
    quote!(#glue::Policy { retry: ::std::vec![#(#retry),*], timeout: #timeout, idle_timeout: #idle_timeout, cache: #cache })
}
