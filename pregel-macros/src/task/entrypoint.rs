//! The graph around an `#[entrypoint]` function: a channel for each input, `output`, `previous`, and one node.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ItemFn;

use super::attribute::Declared;
use super::signature::{Parameter, Source, outcome, probed};
use crate::support::{at, located, quiet, runtime, text};

pub fn generate(function: &ItemFn, declared: &Declared, parameters: &[Parameter]) -> TokenStream {
    let (runtime, quiet, name, visibility) = (runtime(), quiet(), &function.sig.ident, &function.vis);
    let (graph, node) = (declared.graph(name), format_ident!("__{}_node", text(name), span = at(name.span())));
    let of = |source| parameters.iter().filter(move |parameter| parameter.source == source);
    let (inputs, types): (Vec<_>, Vec<_>) = of(Source::Argument).map(|input| (&input.name, input.owned())).unzip();
    let (outcome, returned) = outcome(function);
    let ending = probed(&quote!(#outcome::Value), "Ending", "IS_FINAL");
    let [output, saved] = [quote!(#ending::Output), quote!(#ending::Saved)].map(|ty| located(returned, ty));

    // The result is stored a second time only for a function that asks for it.
    let (write, written, split, previous) = match of(Source::Previous).next() {
        Some(_) => (
            "output, previous",
            quote!((#output, #saved)),
            quote!(both),
            quote!(#[doc = "What the last run saved."] previous: #saved,),
        ),
        None => ("output", output.clone(), quote!(output), quote!()),
    };
    // With no input to be triggered by, the node hangs from `START`.
    let subscribe = inputs.iter().map(|input| text(input)).reduce(|all, next| format!("{all}, {next}"));
    let (edges, subscribe) = (subscribe.is_none().then(|| quote!(edges { START -> #name -> END; })), subscribe.iter());
    let (parameters, arguments): (Vec<_>, Vec<_>) = parameters.iter().enumerate().map(forward).unzip();
    let (asyncness, wait) = (function.sig.asyncness, function.sig.asyncness.map(|_| quote!(.await)));
    let (context, policies) = (of(Source::Context).map(|context| &context.ty), policies(declared));
    let docs = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let doc = docs.clone().next().is_none().then(|| format!("The graph of [`{}()`].", text(name))).into_iter();
    quote! {
        #[#runtime::node(#(subscribe = #subscribe,)* write = #write)]
        #quiet
        #asyncness fn #node(#(#parameters),*) -> ::core::result::Result<#written, #outcome::Error> {
            #outcome::into_result(#name(#(#arguments),*) #wait).map(#ending::#split)
        }

        #runtime::graph! {
            #(#docs)*
            #(#[doc = #doc])*
            #visibility #graph {
                #(context: #context,)*
                channels {
                    #(#[input] #inputs: #types,)*
                    #[doc = "What the function returned."] #[output] #[reset] output: #output,
                    #previous
                }
                nodes { #policies #name = #node }
                #edges
            }
        }
    }
}

/// The node's parameter for one of the function's, and the argument that passes it on.
fn forward((index, parameter): (usize, &Parameter)) -> (TokenStream, TokenStream) {
    let (Parameter { name, written, .. }, own) = (parameter, format_ident!("__{index}"));
    match parameter.source {
        Source::Previous => (quote!(previous: #written), quote!(previous)),
        Source::Context => (quote!(#[context] #own: #written), quote!(#own)),
        Source::Ctx => (quote!(#own: #written), quote!(#own)),
        Source::Argument | Source::Untracked => {
            // A node drops one leading `_` to find the channel, so an input may have one of its own.
            let (read, owned) = (format_ident!("_{}", text(name), span = name.span()), parameter.owned());
            (quote!(#read: &#owned), parameter.take(&quote!(#read)))
        }
    }
}

fn policies(Declared { retry, timeout, idle_timeout, cache, .. }: &Declared) -> TokenStream {
    let (retry, timeout, idle_timeout) =
        ((!retry.is_empty()).then(|| quote!(#[retry(#(#retry),*)])), timeout.iter(), idle_timeout.iter());
    let cache = cache.as_ref().map(|cache| {
        let (ttl, key) = (cache.ttl.iter(), cache.key.iter());
        let options = quote!(#(ttl = #ttl,)* #(key = #key,)*);
        if options.is_empty() { quote!(#[cache]) } else { quote!(#[cache(#options)]) }
    });
    quote!(#retry #(#[timeout(#timeout)])* #(#[idle_timeout(#idle_timeout)])* #cache)
}
