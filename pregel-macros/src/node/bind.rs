//! The impl of `Bind`, which fits a function to any graph that has the channels and nodes that it names.
//!
//! rustc checks this code once for each function, so it is kept to bounds and a few calls into the runtime.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ItemFn, ReturnType, Type};

use super::attribute::Declared;
use super::signature::{Parameter, Source};
use crate::support::{at, compared, glue, key, list, located, runtime, text};

/// The names that one function uses. Each becomes a type alias, because rustc treats every literal in a type as a
/// constant of its own.
#[derive(Default)]
pub struct Keys(Vec<Ident>);

impl Keys {
    pub fn of(&mut self, name: &Ident) -> Ident {
        let position = self.0.iter().position(|known| known == name).unwrap_or_else(|| {
            self.0.push(name.clone());
            self.0.len() - 1
        });
        format_ident!("__K{position}")
    }

    pub fn channel(&mut self, name: &Ident) -> TokenStream {
        let (glue, key) = (glue(), self.of(name));
        quote!(<__G as #glue::Channel<#key>>)
    }

    pub fn target(&mut self, name: &Ident) -> TokenStream {
        let (glue, key) = (glue(), self.of(name));
        quote!(<__G as #glue::Target<#key>>)
    }

    /// The bound that `node` of `graph` takes the payload of `sender`.
    pub fn takes(&mut self, graph: &TokenStream, sender: &Ident, node: &Ident, payload: &Type) -> TokenStream {
        let (glue, key) = (glue(), self.of(node));
        located(node.span(), quote!(#graph: #glue::Target<#key, Node: #glue::Takes<#payload, #sender>>))
    }

    pub fn aliases(&self) -> TokenStream {
        let aliases = (0..self.0.len()).map(|position| format_ident!("__K{position}"));
        let keys = self.0.iter().map(key);
        quote!(#(type #aliases = #keys;)*)
    }
}

/// What the impl needs of a graph, and the generic parameters that are inferred to meet it.
struct Needs<'a> {
    keys: &'a mut Keys,
    forms: Vec<Ident>,
    bounds: Vec<TokenStream>,
}

impl Needs<'_> {
    fn form(&mut self) -> Ident {
        self.forms.push(format_ident!("__F{}", self.forms.len()));
        format_ident!("__F{}", self.forms.len() - 1)
    }
}

/// Each channel parameter, and whether it is optional.
pub fn channels(parameters: &[Parameter]) -> impl Iterator<Item = (&Ident, bool)> {
    parameters.iter().filter_map(|parameter| match &parameter.source {
        Source::Channel { name, is_optional } => Some((name, *is_optional)),
        _ => None,
    })
}

/// The expression for one argument.
fn argument(name: &Ident, parameter: &Parameter, is_async: bool, needs: &mut Needs<'_>) -> TokenStream {
    let (glue, Parameter { ty, is_borrowed, span, .. }) = (glue(), parameter);
    let taken = match &parameter.source {
        Source::Channel { name: read, is_optional } => {
            let (key, channel) = (needs.keys.of(read), needs.keys.channel(read));
            let (access, take) =
                if *is_borrowed { (quote!(Borrows), quote!(borrowed)) } else { (quote!(Clones), quote!(cloned)) };
            let form = if *is_optional { needs.form().into_token_stream() } else { quote!(#glue::Direct) };
            let bound = located(*span, quote!(#glue::#access<#channel::Value, #form, #channel::Name, #name>));
            needs.bounds.push(quote!(#ty: #bound));
            let value = quote!(#glue::#take::<__G, #key, #ty, #form, #name>(__args));
            if *is_optional {
                return quote!(#value.ok());
            }
            // A `?` costs rustc twice as much.
            return quote!(match #value {
                ::core::result::Result::Ok(__value) => __value,
                ::core::result::Result::Err(__fault) => return ::core::result::Result::Err(__fault),
            });
        }
        Source::Payload(payload) => quote!(__args.payload::<#payload>()?),
        Source::Context => {
            needs.bounds.push(located(*span, quote!(__G: #glue::Provides<#ty, #name>)));
            quote!(__args.context::<#ty>()?)
        }
        Source::Error => quote!(__args.error()?),
        Source::Ctx if is_async => quote!(&__args.async_ctx()),
        Source::Ctx => quote!(&__args.ctx()),
    };
    located(*span, if *is_borrowed { taken } else { quote!(::core::clone::Clone::clone(#taken)) })
}

/// The return type: as written, and as the trait that turns it into effects. Its bound is the one whose message fits
/// the attribute.
fn returns(function: &ItemFn, declared: &Declared, needs: &mut Needs<'_>) -> (TokenStream, TokenStream) {
    let (glue, name) = (glue(), &function.sig.ident);
    let (ty, span) = match &function.sig.output {
        ReturnType::Type(_, ty) => (ty.to_token_stream(), ty.span()),
        ReturnType::Default => (quote!(()), name.span()),
    };
    let keys: Vec<_> = declared.write.iter().map(|channel| needs.keys.of(channel)).collect();
    let writes: Vec<_> = declared.write.iter().map(|channel| needs.keys.channel(channel)).collect();
    let go = declared.has_routes().then(|| quote!(#glue::Go<__G, #name>,));
    let (slots, form) = (quote!((#(#glue::To<__G, #keys>,)* #go)), needs.form());
    let check = match (writes.len(), declared.has_routes()) {
        (0, false) => quote!(ReturnsNothing),
        (0, true) => quote!(ReturnsGoto),
        (1, false) => quote!(ReturnsWrite),
        (_, false) => quote!(ReturnsWrites),
        (_, true) => quote!(ReturnsWritesAndGoto),
    };
    let bound = located(span, quote!(#glue::#check<#slots, #form, #name, (#(#writes::Write),*), (#(#writes::Name),*)>));
    needs.bounds.push(quote!(#ty: #bound));
    (ty.clone(), quote!(<#ty as #glue::Returns<#slots, #form>>))
}

/// The fields of the function's `Body`, apart from those that its return type gives.
fn body(function: &ItemFn, declared: &Declared, parameters: &[Parameter], keys: &mut Keys) -> TokenStream {
    let (runtime, glue, name) = (runtime(), glue(), text(&function.sig.ident));
    let index = |item: TokenStream| quote!(#item::INDEX);
    let subscribe = list(quote!(subscribe), declared.subscribe.iter().map(|name| index(keys.channel(name))).collect());
    let goto = list(quote!(goto), declared.nodes().map(|node| index(keys.target(node))).collect());
    let send = list(quote!(send), declared.targets.send.iter().map(|(node, _)| index(keys.target(node))).collect());
    let reads = channels(parameters).map(|(name, is_optional)| {
        let (key, read) = (keys.of(name), if is_optional { quote!(OPTIONAL) } else { quote!(REQUIRED) });
        quote!(#glue::To::<__G, #key>::#read)
    });
    let reads = list(quote!(reads), reads.collect());
    let takes = |wanted: fn(&Source) -> bool| parameters.iter().any(|parameter| wanted(&parameter.source));
    let flags = [
        (quote!(may_end), declared.targets.goto.iter().any(|node| node == "END")),
        (quote!(takes_payload), takes(|source| matches!(source, Source::Payload(_)))),
        (quote!(takes_ctx), takes(|source| matches!(source, Source::Ctx))),
        (quote!(is_async), function.sig.asyncness.is_some()),
    ];
    let flags = flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag));
    let parent = declared.parent.as_ref().map(|parent| {
        let goto = parent.targets.goto.iter().map(text);
        let [send, write] = [&parent.targets.send, &parent.write].map(|all| all.iter().map(|(name, _)| text(name)));
        let names = quote!(goto: &[#(#goto),*], send: &[#(#send),*], write: &[#(#write),*]);
        quote!(parent: ::core::option::Option::Some(#runtime::wiring::Parent { #names }),)
    });
    quote!(name: #name, #subscribe #reads #goto #send #parent #(#flags: true,)*)
}

pub fn generate(function: &ItemFn, declared: &Declared, parameters: &[Parameter], keys: &mut Keys) -> TokenStream {
    let (runtime, glue, name, is_async) = (runtime(), glue(), &function.sig.ident, function.sig.asyncness.is_some());
    let body = body(function, declared, parameters, keys);
    let used = declared.subscribe.iter().chain(channels(parameters).map(|(name, _)| name)).chain(&declared.write);
    let mut used: Vec<_> = used.map(|channel| keys.of(channel)).collect();
    used.sort();
    used.dedup();
    let gone_to: Vec<_> = declared.nodes().map(|node| keys.of(node)).collect();
    let sends = declared.targets.send.iter().map(|(node, payload)| keys.takes(&quote!(__G), name, node, payload));

    let mut needs = Needs { bounds: sends.collect(), forms: Vec::new(), keys };
    let arguments: Vec<_> = parameters.iter().map(|each| argument(name, each, is_async, &mut needs)).collect();
    let (returned, returns) = returns(function, declared, &mut needs);
    let sift = quote!(#glue::Sieve::<#returned>(::core::marker::PhantomData).sift);
    let code = if is_async {
        // A future that is not `Send` is reported at the function's name.
        let call =
            quote!(#returns::put_sifted(#sift(#name(#(#arguments),*).await), &mut #glue::Out::new(__args, __out)));
        let pinned = quote_spanned!(at(name.span())=> ::std::boxed::Box::pin(async move { #call }));
        quote!(#glue::Code::Async(|__args, __out| #pinned))
    } else {
        quote!(#glue::Code::Sync(|__args, __out| #returns::put_sifted(#sift(#name(#(#arguments),*)), &mut #glue::Out::new(__args, __out))))
    };
    let payload = parameters.iter().find_map(|parameter| match &parameter.source {
        Source::Payload(payload) => {
            let codec = compared(&quote!(#glue::Codec::stored::<#payload>()), payload);
            Some(located(parameter.span, quote!(#glue::payload(&const #codec))))
        }
        _ => None,
    });
    let payload = payload.unwrap_or_else(|| quote!(#glue::NO_PAYLOAD));
    let Needs { forms, bounds, .. } = needs;
    quote! {
        impl<__G, #(#forms),*> #glue::Bind<__G, (#(#forms,)*), #glue::Gate<true>> for #name
        where
            __G: #glue::Wired #(+ #glue::Channel<#used>)* #(+ #glue::Target<#gone_to>)*,
            #(#bounds,)*
        {
            const BOUND: #glue::Bound =
                #glue::Bound { body: #runtime::wiring::Body { #body ..#returns::BODY }, code: #code, payload: #payload };
        }
    }
}
