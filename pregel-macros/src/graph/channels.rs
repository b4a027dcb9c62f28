//! For each channel: the impl through which nodes find it, its row in the wiring table, and its operations.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::model::{Channel, Common, Graph, Kind, Presence, Reducer};
use crate::support::{at, glue, key, located, runtime, text};

/// One constant for each distinct type, so that a type that cannot be a channel's is one error.
#[derive(Default)]
struct Codecs {
    known: HashMap<(String, bool), Ident>,
    constants: TokenStream,
}

impl Codecs {
    fn of(&mut self, ty: &TokenStream, is_stored: bool) -> TokenStream {
        let (glue, next) = (glue(), format_ident!("__CODEC{}", self.known.len()));
        let name = self.known.entry((ty.to_string(), is_stored)).or_insert_with(|| {
            let probe = quote!(#glue::Probe::<#ty>);
            let codec =
                if is_stored { quote!(stored::<#ty>()) } else { quote!(untracked::<#ty>(#probe::SHOW, #probe::PARSE)) };
            self.constants
                .extend(quote!(const #next: #glue::Codec = #glue::Codec::#codec.probed(#probe::DEBUG, #probe::EQUAL, #probe::SCHEMA).exact(#probe::EXACT);));
            next
        });
        quote!(&#name)
    }
}

/// The `&[..]` of a channel's or payload's migrations.
pub fn migrations(common: &Common, result: &TokenStream) -> TokenStream {
    let (glue, last) = (glue(), common.migrations.len().saturating_sub(1));
    let steps = common.migrations.iter().enumerate().map(|(step, function)| {
        let result = if step == last { result.clone() } else { quote!(_) };
        quote_spanned!(at(function.span())=> |__bytes| #glue::migrate::<_, #result>(__bytes, #function))
    });
    quote!(&[#(#steps),*])
}

/// The fields that both kinds of row take from [`Common`]. Here and in the rest of a row, defaults are left out,
/// because rustc spends time on every field.
pub fn row(name: &Ident, common: &Common) -> TokenStream {
    let (runtime, key, allow) = (runtime(), common.key(name), &common.allow);
    let key = common.was.is_some().then(|| quote!(key: #key,));
    let allow = (!allow.is_empty()).then(|| quote!(allow: &[#(#runtime::wiring::Hazard::#allow),*],));
    quote!(#key #allow)
}

fn declared(graph: &Graph, channel: &Channel) -> TokenStream {
    let wiring = runtime().into_iter().chain(quote!(::wiring)).collect::<TokenStream>();
    let kind = match &channel.kind {
        Kind::LastValue => quote!(LastValue),
        Kind::AnyValue => quote!(AnyValue),
        Kind::Ephemeral => quote!(Ephemeral),
        Kind::Untracked => quote!(Untracked),
        Kind::Topic { accumulate } => quote!(Topic { accumulate: #accumulate }),
        Kind::Reducer(_) => quote!(Reducer),
        Kind::Barrier(names) => quote!(Barrier(#wiring::Names::Fixed(&[#(#names),*]))),
        Kind::BarrierOf(holder) => {
            let holder = graph.channel_id(holder).unwrap_or_default();
            quote!(Barrier(#wiring::Names::From(#holder)))
        }
    };
    let ports = [(quote!(input), channel.input), (quote!(output), channel.output)];
    let [input, output] = ports.map(|(field, presence)| match presence {
        Presence::No => None,
        Presence::Optional => Some(quote!(#field: #wiring::Presence::Optional,)),
        Presence::Required => Some(quote!(#field: #wiring::Presence::Required,)),
    });
    let has_default = channel.default.is_some().then(|| quote!(has_default: true,));
    let (row, resets) = (row(&channel.name, &channel.common), channel.resets.then(|| quote!(resets: true,)));
    let (name, fields) = (text(&channel.name), quote!(#row #input #output #has_default #resets));
    let plain = quote!(#wiring::Channel::new(#name, #wiring::Kind::#kind));
    if fields.is_empty() { plain } else { quote!(#wiring::Channel { #fields ..#plain }) }
}

fn operations(graph: &Graph, channel: &Channel, codecs: &mut Codecs) -> TokenStream {
    let (glue, ty, write, span) = (glue(), &channel.ty, channel.write(), at(channel.ty.span()));
    if channel.is_barrier() {
        let holder = if let Kind::BarrierOf(holder) = &channel.kind { graph.channel_id(holder) } else { None };
        let names = holder
            .map_or_else(|| quote!(::std::vec::Vec<::std::string::String>), |holder| graph.channels[holder].value());
        return quote!(#glue::Ops::barrier::<#ty, #names>());
    }
    let value = codecs.of(&channel.value(), channel.stores_input || !matches!(channel.kind, Kind::Untracked));
    let mut ops = match &channel.kind {
        Kind::Topic { accumulate } => quote!(#glue::Ops::topic::<#ty>(#value, #accumulate)),
        Kind::Reducer(Reducer::BuiltIn(reducer)) => quote!(#glue::Ops::#reducer::<#ty>(#value)),
        Kind::Reducer(Reducer::Own) => {
            let write = codecs.of(&write, true);
            quote!(#glue::Ops::own::<#ty>(#value, #write))
        }
        Kind::Reducer(Reducer::Function { function, replay, .. }) => {
            let reduce = located(function.span(), quote!(#glue::reduce));
            let (codec, replayed) = (codecs.of(&write, true), replay.then(|| quote!(.replayed())));
            quote!(#glue::Ops::folding(#value, #codec, |__value, __write| #reduce::<#ty, #write, _>(__value, __write, #function)) #replayed)
        }
        _ => quote!(#glue::Ops::replacing(#value)),
    };
    match (&channel.default, &channel.kind) {
        (Some(default), _) => ops.extend(quote!(.starting(|__cell| #glue::start::<#ty>(__cell, #default)))),
        (None, Kind::Reducer(Reducer::Own | Reducer::Function { .. })) => {
            ops.extend(quote_spanned!(span=> .starting(|__cell| #glue::start::<#ty>(__cell, <#ty as ::core::default::Default>::default()))));
        }
        _ => {}
    }
    let Channel { stores_input, start_triggers, .. } = channel;
    if *stores_input || *start_triggers {
        ops.extend(quote!(.like_langgraph(#stores_input, #start_triggers)));
    }
    if !channel.common.migrations.is_empty() {
        let migrations = migrations(&channel.common, &channel.value());
        ops.extend(quote!(.migrating(#migrations)));
    }
    ops
}

pub fn generate(graph: &Graph) -> TokenStream {
    let (runtime, glue, state, mut codecs) = (runtime(), glue(), graph.named("State"), Codecs::default());
    let impls = graph.channels.iter().enumerate().map(|(id, channel)| {
        let (key, name, value, write) = (key(&channel.name), &channel.name, channel.value(), channel.write());
        // A barrier is never read. With its declared type, a parameter gets as far as the verifier, which says so.
        let read = &channel.ty;
        let kind = if matches!(channel.kind, Kind::Reducer(_)) { quote!(Folds) } else { quote!(Sets) };
        let is_port = channel.input != Presence::No || channel.output != Presence::No;
        let port = is_port.then(|| quote!(impl #glue::Port<#key, #value> for #state {}));
        quote! {
            impl #glue::Channel<#key> for __Graph {
                type Value = #read;
                type Write = #write;
                type Kind = #glue::#kind;
                type Name = __channels::#name;
                const INDEX: usize = #id;
            }
            #port
        }
    });
    let (names, rows) = (
        graph.channels.iter().map(|channel| &channel.name),
        graph.channels.iter().map(|channel| declared(graph, channel)),
    );
    let operations: Vec<_> = graph.channels.iter().map(|channel| operations(graph, channel, &mut codecs)).collect();
    let codecs = codecs.constants;
    quote! {
        mod __channels { #(pub enum #names {})* }
        #(#impls)*
        #codecs
        const __CHANNELS: &[#runtime::wiring::Channel<'static>] = &[#(#rows),*];
        const __OPS: &[#glue::Ops] = &[#(#operations),*];
    }
}
