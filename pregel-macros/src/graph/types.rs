//! The types that users see, and how the runtime reaches their fields.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Attribute;

use super::model::{Channel, Graph, Kind, Presence, Reducer};
use crate::support::{glue, quiet, runtime, text};

/// How a field holds its channel. Each is the name of a function in the glue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holding {
    Plain,
    Optional,
    Changing,
}

struct Field<'a> {
    id: usize,
    channel: &'a Channel,
    holding: Holding,
    ty: TokenStream,
}

impl Channel {
    pub fn is_barrier(&self) -> bool {
        matches!(self.kind, Kind::Barrier(_) | Kind::BarrierOf(_))
    }

    /// The type that the channel holds.
    pub fn value(&self) -> TokenStream {
        if self.is_barrier() {
            quote!(::std::collections::BTreeSet<::std::string::String>)
        } else {
            self.ty.to_token_stream()
        }
    }

    /// The type of one write.
    pub fn write(&self) -> TokenStream {
        let (runtime, ty) = (runtime(), &self.ty);
        match &self.kind {
            Kind::Reducer(Reducer::Function { write: Some(write), .. }) => write.to_token_stream(),
            Kind::Reducer(Reducer::Own) => quote!(<#ty as #runtime::Reduce>::Write),
            _ => ty.to_token_stream(),
        }
    }
}

const STRUCTS: [&str; 4] = ["Input", "Output", "State", "Update"];

fn fields<'a>(graph: &'a Graph, role: &str) -> Vec<Field<'a>> {
    let runtime = runtime();
    let field = |(id, channel): (usize, &'a Channel)| {
        let (presence, ty) = match role {
            "Input" => (channel.input, channel.write()),
            "Output" => (channel.output, channel.value()),
            "State" => (Presence::Optional, channel.value()),
            _ => (Presence::Optional, channel.write()),
        };
        let value = channel.value();
        let (holding, ty) = match presence {
            Presence::No => return None,
            Presence::Required => (Holding::Plain, ty),
            _ if role == "Update" && matches!(channel.kind, Kind::Reducer(_)) => {
                (Holding::Changing, quote!(::core::option::Option<#runtime::Change<#ty, #value>>))
            }
            _ => (Holding::Optional, quote!(::core::option::Option<#ty>)),
        };
        Some(Field { id, channel, holding, ty })
    };
    graph.channels.iter().enumerate().filter_map(field).collect()
}

fn docs(written: &[Attribute], otherwise: String) -> TokenStream {
    if written.is_empty() { quote!(#[doc = #otherwise]) } else { quote!(#(#written)*) }
}

pub fn definitions(graph: &Graph) -> TokenStream {
    let (runtime, quiet, visibility, name) = (runtime(), quiet(), &graph.visibility, &graph.name);
    let about = [
        "What starts a run of",
        "What a finished run gives, for",
        "The channels, each empty or not, of",
        "At most one write to each channel of",
    ];
    let structs = STRUCTS.iter().zip(about).map(|(role, about)| {
        let (fields, ident, doc) = (fields(graph, role), graph.named(role), format!("{about} graph `{name}`."));
        let default = fields
            .iter()
            .all(|field| field.holding != Holding::Plain)
            .then(|| quote!(#[derive(::core::default::Default)]));
        let fields = fields.iter().map(|Field { channel, ty, .. }| {
            let (name, docs) =
                (&channel.name, docs(&channel.common.docs, format!("Channel `{}`.", text(&channel.name))));
            quote!(#docs pub #name: #ty)
        });
        quote!(#[doc = #doc] #quiet #default #visibility struct #ident { #(#fields),* })
    });
    let variants = graph.nodes.iter().map(|node| {
        let (variant, docs) = (node.variant(), docs(&node.common.docs, format!("Node `{}`.", text(&node.name))));
        quote!(#docs #variant)
    });
    let (state, node, node_doc) = (graph.named("State"), graph.named("Node"), format!("The nodes of graph `{name}`."));
    let docs = docs(&graph.docs, format!("Graph `{name}`."));
    quote! {
        #docs
        #[allow(unreachable_pub)]
        #visibility type #name = #runtime::Graph<#state>;
        #(#structs)*
        #[doc = #node_doc]
        #quiet
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::cmp::PartialEq, ::core::cmp::Eq, ::core::hash::Hash)]
        #visibility enum #node { #(#variants),* }
    }
}

fn record(graph: &Graph, role: &str) -> TokenStream {
    let (glue, ident, state, fields) = (glue(), graph.named(role), graph.named("State"), fields(graph, role));
    let (ids, names): (Vec<_>, Vec<_>) = fields.iter().map(|field| (field.id, &field.channel.name)).unzip();
    let by_holding = |plain: TokenStream, optional: TokenStream, changing: TokenStream| {
        let forms = [plain, optional, changing];
        fields.iter().map(move |field| forms[field.holding as usize].clone())
    };
    let (get, build) = if role == "State" {
        let get = quote!(#glue::Channels::cell(self, __channel).peek().map(|__value| (__value, false)));
        (
            get,
            quote!({
                let mut __state = <Self as ::core::default::Default>::default();
                __from.fill(&mut __state);
                __state
            }),
        )
    } else {
        let gets = by_holding(quote!(plain), quote!(optional), quote!(changing));
        let get = quote!(match __channel { #(#ids => #glue::#gets(&self.#names),)* _ => ::core::option::Option::None });
        let starts = fields.iter().map(|Field { id, holding, .. }| match holding {
            Holding::Plain => quote!(__from.plain(#id)?),
            _ => quote!(::core::option::Option::None),
        });
        let loads =
            by_holding(quote!(), quote!(optional), quote!(changing)).zip(&fields).filter(|(load, _)| !load.is_empty());
        let loads = loads.map(
            |(load, Field { id, channel: Channel { name, .. }, .. })| quote!(__from.#load(#id, &mut __record.#name);),
        );
        (get, quote!({ let mut __record = Self { #(#names: #starts),* }; #(#loads)* __record }))
    };
    // Optional fields are filled and emptied in place. Moving each would give it a path of its own to unwind through,
    // and a struct of many would take minutes to optimize.
    let lower = matches!(role, "Input" | "Update").then(|| {
        let puts = by_holding(quote!(write), quote!(unload), quote!(unload_change));
        let borrows = by_holding(quote!(), quote!(&mut), quote!(&mut));
        quote!(#[inline] fn lower(mut self, __out: &mut #glue::Effects) { #(__out.#puts(#ids, #borrows self.#names);)* })
    });
    let mut compared: Vec<_> = fields.iter().map(|field| (field.ty.to_string(), &field.ty)).collect();
    compared.sort_by(|a, b| a.0.cmp(&b.0));
    compared.dedup_by(|a, b| a.0 == b.0);
    let (compared, role) = (compared.into_iter().map(|(_, ty)| ty), quote::format_ident!("{role}"));
    quote! {
        impl #glue::Record for #ident {
            type Graph = #state;
            const ROLE: #glue::Role = #glue::Role::#role;

            fn get(&self, __channel: usize) -> #glue::Got<'_> { #get }

            #[inline]
            fn build(__from: &mut #glue::Fields<'_>) -> ::core::result::Result<Self, usize> { ::core::result::Result::Ok(#build) }

            #lower
        }

        // The lifetime defers each bound to the comparison, so a type without `PartialEq` is no error here.
        impl ::core::cmp::PartialEq for #ident where #(for<'__a> #compared: ::core::cmp::PartialEq),* {
            fn eq(&self, __other: &Self) -> bool { #glue::equal(self, __other) }
        }
    }
}

/// With one required input, `each` can make the input struct of an item.
fn sole(graph: &Graph) -> Option<TokenStream> {
    let (required, optional): (Vec<_>, Vec<_>) =
        fields(graph, "Input").into_iter().partition(|field| field.holding == Holding::Plain);
    let [Field { channel: Channel { name, .. }, ty, .. }] = &required[..] else { return None };
    let (glue, input, optional) = (glue(), graph.named("Input"), optional.iter().map(|field| &field.channel.name));
    Some(quote! {
        impl #glue::Sole<#ty> for #input {
            fn of(__value: #ty) -> Self { Self { #name: __value, #(#optional: ::core::option::Option::None),* } }
        }
    })
}

pub fn impls(graph: &Graph) -> TokenStream {
    let (runtime, glue, state, input, node) =
        (runtime(), glue(), graph.named("State"), graph.named("Input"), graph.named("Node"));
    let (records, structs) = (STRUCTS.map(|role| record(graph, role)), STRUCTS.map(|role| graph.named(role)));
    let (ids, names): (Vec<_>, Vec<_>) = graph.channels.iter().map(|channel| &channel.name).enumerate().unzip();
    let sole = sole(graph);
    quote! {
        #(#records)*
        #sole
        #runtime::__standard_traits!(#state, #node; #(#structs),*);

        impl #glue::Channels for #state {
            #[inline]
            fn cell(&self, __channel: usize) -> &dyn #glue::Cell {
                match __channel { #(#ids => &self.#names,)* _ => #glue::no_such_channel() }
            }

            #[inline]
            fn cell_mut(&mut self, __channel: usize) -> &mut dyn #glue::Cell {
                match __channel { #(#ids => &mut self.#names,)* _ => #glue::no_such_channel() }
            }

            fn reset(&mut self) {
                *self = ::core::default::Default::default();
            }
        }

        impl #runtime::Start<#state> for #input {
            #[inline]
            fn into_start(self) -> ::core::result::Result<Self, #runtime::Command<#state>> {
                ::core::result::Result::Ok(self)
            }
        }
    }
}
