//! Feeds the macros damaged input. They must answer with errors or code, and never panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

use crate::{graph, node};

const ROUNDS: u64 = 1_000;

fn strays() -> Vec<TokenTree> {
    let tokens = quote! {
        START END __start__ _ __ _1 r#type self Self crate über a b route each in optional write # , ; : = - > < & 'a
        "" "a" "a, a" "_" "1x" "self" "a: " "ü: u8" 0 1.5 () [] {} [a, START] [END] (a = b)
    };
    tokens.into_iter().collect()
}

/// Drops, repeats, swaps or replaces a token, or changes a pair of brackets, about once in `rarity` tokens.
fn damage(tokens: TokenStream, strays: &[TokenTree], rarity: u32, rng: &mut Rng) -> TokenStream {
    let mut out: Vec<TokenTree> = Vec::new();
    for mut token in tokens {
        let harm = if rng.u32(..rarity) == 0 { rng.u8(..6) } else { u8::MAX };
        if let TokenTree::Group(group) = &token {
            let others = [Delimiter::Brace, Delimiter::Bracket, Delimiter::Parenthesis];
            let delimiter = if harm == 5 { others[rng.usize(..others.len())] } else { group.delimiter() };
            token = Group::new(delimiter, damage(group.stream(), strays, rarity, rng)).into();
        }
        match harm {
            0 => {}
            1 => out.extend([token.clone(), token]),
            2 => out.insert(out.len().saturating_sub(1), token),
            3 | 4 => out.push(strays[rng.usize(..strays.len())].clone()),
            _ => out.push(token),
        }
    }
    out.into_iter().collect()
}

/// Asserts that `expand` survives, and that the damage was neither too slight to be noticed nor always fatal.
fn survives(rarity: u32, inputs: &[TokenStream], expand: impl Fn(&[TokenStream]) -> TokenStream) {
    let (strays, mut refused) = (strays(), 0);
    for seed in 0..ROUNDS {
        let rng = &mut Rng::with_seed(seed);
        let damaged: Vec<_> = inputs.iter().map(|input| damage(input.clone(), &strays, rarity, rng)).collect();
        let Ok(output) = catch_unwind(AssertUnwindSafe(|| expand(&damaged))) else {
            panic!("seed {seed}: {}", quote!(#(#damaged)*));
        };
        let output = output.to_string();
        assert!(!output.is_empty(), "seed {seed} gave neither code nor an error");
        refused += u64::from(output.contains("compile_error") || output.contains(":: unknown ("));
    }
    assert!((ROUNDS / 4..ROUNDS).contains(&refused), "{refused} of {ROUNDS} were refused");
}

#[test]
fn graph_never_panics() {
    let input = quote! {
        #[retry] #[on_error(recover)] #[retired("old")]
        pub Flow {
            context: Api,
            channels {
                #[input(optional)] #[was("first")] a: Vec<String>,
                #[output] #[reduce(fold, write = u8, replay)] #[migrate(grow)] b: Map<u8, u8> = Map::new(),
                #[barrier(names = a)] #[allow(never_written)] gate: String,
                #[topic(accumulate)] news: Vec<u8>,
            }
            nodes {
                #[defer] #[cache(ttl = DAY, key = key)] a = steps::first,
                #[memory(per_thread)] #[subscribe(gate)] child: Child(inner = b),
                b, work,
            }
            edges {
                START -> a -> [b, child] -> END;
                b -> route(pick);
                [a, b] -> child -> each(work in a) -> b;
            }
        }
    };
    survives(120, &[input], |inputs| graph::expand(inputs[0].clone()));
}

#[test]
fn node_never_panics() {
    let attribute = quote!(subscribe = "a", write = "b, c", goto = "x, END", send = "y: Job", parent(write = "d: u8"));
    let function = quote! {
        pub async fn step(_a: Option<&str>, #[payload] job: &[u8], #[context] api: &Api, ctx: &AsyncCtx) -> (u8, u8, Goto) {}
    };
    survives(40, &[attribute, function], |inputs| node::expand(node::Role::Node, inputs[0].clone(), inputs[1].clone()));
}
