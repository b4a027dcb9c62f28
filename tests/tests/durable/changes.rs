//! A thread that one version of a graph stored and another takes up.

use std::collections::BTreeMap;
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::graphs::*;
use crate::rig::*;

/// Checks that going on, reading and updating are all refused by this name, and change nothing.
macro_rules! assert_refused {
    ($rig:expr, $graph:ty, $name:literal, $reason:literal) => {
        $rig.untouched(|| {
            let graph = open!($rig, $graph);
            let errors = [
                graph.invoke(Command::proceed()).unwrap_err(),
                graph.get_state().unwrap_err(),
                graph.update_state(StateUpdate::end()).unwrap_err(),
            ];
            for error in errors {
                let is_named = matches!(&error, Error::Mismatch { name, .. } if name == $name);
                assert!(is_named && error.to_string().contains($reason), "{error}");
            }
        })
    };
}

/// Pauses `Fan` with `a` finished and `p` answered.
fn pause_fan(rig: &Rig) {
    let graph = open!(rig, Fan);
    let asked = run!(rig, graph).asked;
    run!(rig, graph, Command::answer(asked[0].id, "1"));
    rig.probe.ran();
}

#[node(write = "log")]
fn greet(greeting: &str) -> Vec<String> {
    words(greeting)
}

graph! {
    Grown {
        context: Probe,
        channels { greeting: String = "hello".into(), #[output] #[reduce(append)] log: Vec<String> }
        nodes { z = work, greet, q = ask, p = ask, a = work }
        edges { z -> greet; [q, a, p] -> z; START -> [q, p, a]; }
    }
}

#[test]
fn reordering_and_adding_nodes_and_channels_just_works() {
    each_saver(|rig| {
        pause_fan(rig);
        let graph = open!(rig, Grown);
        assert_eq!((&*run!(rig, graph, Command::resume("2")).done(), &*rig.probe.ran()), ("a p=1 q=2 z hello", "q z"));
        assert_eq!(history(&graph).len(), 5);
    });
}

#[node(write = "trail")]
fn renamed(ctx: &Ctx) -> Logged {
    Ok(vec![ctx.interrupt("q?")?])
}

graph! {
    Renamed {
        context: Probe,
        channels { #[was("log")] #[output] #[reduce(append)] trail: Vec<String> }
        nodes { #[was("q")] review = renamed }
        edges { START -> review; }
    }
}

logging! { RenamedInside { nodes { #[was("inner")] child: Inner } edges { START -> child; } } }

#[test]
fn a_rename_is_one_attribute_and_keeps_values_questions_and_subgraphs() {
    each_saver(|rig| {
        let id = run!(rig, open!(rig, Asking)).asked[0].id;
        let graph = open!(rig, Renamed);
        assert_eq!(graph.get_state().unwrap().next, [RenamedNode::Review]);
        assert_eq!(graph.invoke(Command::answer(id, "yes")).unwrap().finished().unwrap().trail, ["a", "yes"]);

        run!(rig, open!(rig, Outer).thread("nested"));
        let graph = open!(rig, RenamedInside).thread("nested");
        run!(rig, graph, Command::resume("1"));
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a i x=1 j y=2");
    });
}

logging! { WithoutQ { nodes { a = work, p = ask, z = work } edges { START -> [a, p]; [a, p] -> z; } } }

logging! {
    #[retired("q")]
    RetiredQ { nodes { a = work, p = ask, z = work } edges { START -> [a, p]; [a, p] -> z; } }
}

#[test]
fn pending_work_of_a_removed_node_is_refused_unless_it_is_retired() {
    each_saver(|rig| {
        pause_fan(rig);
        assert_refused!(rig, WithoutQ, "q", r#"#[was("q")]"#);
        assert_eq!(run!(rig, open!(rig, RetiredQ), Command::proceed()).done(), "a p=1 z");
    });
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    cents: u32,
    currency: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bare {
    cents: u32,
}

fn cents(dollars: u32) -> u32 {
    dollars * 100
}

fn priced(cents: u32) -> Price {
    Price { cents, currency: "USD".into() }
}

fn all_cents(dollars: Vec<u32>) -> Vec<u32> {
    dollars.into_iter().map(cents).collect()
}

fn all_priced(cents: Vec<u32>) -> Vec<Price> {
    cents.into_iter().map(priced).collect()
}

#[node(write = "paid")]
fn pay(#[payload] amount: u32, ctx: &Ctx) -> Result<Vec<u32>, Interrupted> {
    ctx.interrupt::<()>("pay?").map(|()| vec![amount])
}

#[node(write = "paid")]
fn pay_price(#[payload] price: Price, ctx: &Ctx) -> Result<Vec<Price>, Interrupted> {
    ctx.interrupt::<()>("pay?").map(|()| vec![price])
}

graph! {
    Dollars {
        context: Probe,
        channels { #[input] due: Vec<u32>, #[input] #[output] #[reduce(append)] paid: Vec<u32> }
        nodes { pay }
        edges { START -> each(pay in due); }
    }
}

graph! {
    Cents {
        context: Probe,
        channels {
            #[input] #[migrate(all_cents)] due: Vec<u32>,
            #[input] #[output] #[reduce(append)] #[migrate(all_cents)] paid: Vec<u32>,
        }
        nodes { #[migrate(cents)] pay }
        edges { START -> each(pay in due); }
    }
}

graph! {
    Prices {
        context: Probe,
        channels {
            #[input] #[migrate(all_cents, all_priced)] due: Vec<Price>,
            #[input] #[output] #[reduce(append)] #[migrate(all_cents, all_priced)] paid: Vec<Price>,
        }
        nodes { #[migrate(cents, priced)] pay = pay_price }
        edges { START -> each(pay in due); }
    }
}

#[test]
fn migrations_chain_over_values_lists_payloads_and_pending_writes_and_apply_once() {
    each_durability(|rig, durability| {
        let (dollars, cents) = (open!(rig, Dollars).durability(durability), open!(rig, Cents).durability(durability));
        let prices = open!(rig, Prices).durability(durability);
        let asked = run!(rig, dollars, DollarsInput { due: vec![2, 3, 4], paid: vec![1] }).asked;
        run!(rig, dollars, Command::answer(asked[0].id, ()));
        assert_eq!(call!(rig, cents, Command::answer(asked[1].id, ())).unwrap().value.paid.unwrap(), [100, 200, 300]);
        assert_refused!(rig, Dollars, "paid", "more than are listed");

        let paid = call!(rig, prices, Command::resume(())).unwrap().finished().unwrap().paid;
        assert_eq!(paid, all_priced(vec![100, 200, 300, 400]));
        assert_eq!(history(&prices).iter().rev().nth(1).unwrap().values.paid, Some(vec![priced(100)]));
        prices.prune(1).unwrap();
        let state = prices.get_state().unwrap().values;
        assert_eq!((&state.paid, &state.due), (&Some(paid), &Some(all_priced(vec![200, 300, 400]))));
    });
}

fn tally(total: &mut u32, word: String) {
    *total += word.len() as u32;
}

fn tally_wide(total: &mut (u32, bool), word: String) {
    tally(&mut total.0, word);
}

fn widen(total: u32) -> (u32, bool) {
    (total, true)
}

#[node(write = "letters")]
fn spell() -> String {
    "four".into()
}

graph! {
    Narrow {
        context: Probe,
        channels { #[output] #[reduce(tally, write = String)] letters: u32 }
        nodes { spell }
        edges { START -> spell; }
    }
}

graph! {
    Wide {
        context: Probe,
        channels { #[output] #[reduce(tally_wide, write = String)] #[migrate(widen)] letters: (u32, bool) }
        nodes { spell }
        edges { START -> spell; }
    }
}

#[test]
fn a_migration_of_a_reducers_value_leaves_its_writes_of_another_type_alone() {
    each_saver(|rig| {
        run!(rig, open!(rig, Narrow));
        let graph = open!(rig, Wide);
        assert_eq!(graph.invoke(WideInput::default()).unwrap().value.letters, Some((8, true)));
        assert_eq!(history(&graph).len(), 6);
    });
}

/// A graph with `log` and these channels.
macro_rules! holding {
    ($(#[$attribute:meta])* $name:ident { $($channels:tt)* }) => {
        graph! {
            $(#[$attribute])*
            $name {
                context: Probe,
                channels { #[output] #[reduce(append)] log: Vec<String>, $($channels)* }
                nodes { q = ask }
                edges { START -> q; }
            }
        }
    };
}

holding! { Held { #[input] #[output] price: Price } }
holding! { Removed {} }
holding! { #[retired("price")] Retired {} }
holding! { Retyped { #[input] #[output] price: String } }
holding! { Shrunk { #[input] #[output] price: Bare } }
holding! { Untracked { #[input] #[output(optional)] #[untracked] price: Price } }
holding! { Panicking { #[input] #[output] #[migrate(refuse)] price: u32 } }

holding! { Grid { #[input] #[output] cells: BTreeMap<(u8, u8), Price> } }
holding! { ShrunkGrid { #[input] #[output] cells: BTreeMap<(u8, u8), Bare> } }

#[test]
fn a_lost_field_is_noticed_under_keys_that_are_not_text() {
    each_saver(|rig| {
        let (graph, cells) = (open!(rig, Grid), BTreeMap::from([((1, 2), priced(5))]));
        assert!(graph.invoke(GridInput { cells: cells.clone() }).unwrap().is_paused());
        assert_refused!(rig, ShrunkGrid, "cells", "field `currency` would be lost");
        assert_eq!(graph.invoke(Command::resume("yes")).unwrap().value.cells, Some(cells));
    });
}

fn refuse(price: Price) -> u32 {
    panic!("no rate for {}", price.currency)
}

#[test]
fn a_value_that_would_be_lost_is_refused_unless_its_channel_is_retired() {
    each_saver(|rig| {
        run!(rig, open!(rig, Held), HeldInput { price: priced(5) });
        assert_refused!(rig, Removed, "price", r#"#[retired("price")]"#);
        assert_refused!(rig, Retyped, "price", "#[migrate(function)]");
        assert_refused!(rig, Shrunk, "price", "field `currency` would be lost");
        assert_refused!(rig, Untracked, "price", "stored channel");
        assert_refused!(rig, Panicking, "price", "no rate for USD");
        rig.untouched(|| {
            assert_fails!(open!(rig, Removed).invoke(RemovedInput::default()), Error::Mismatch { .. });
            assert_fails!(open!(rig, Removed).invoke(Command::resume("yes")), Error::Mismatch { .. });
        });
        assert_eq!(run!(rig, open!(rig, Retired), Command::resume("yes")).done(), "q=yes");
    });
}

graph! {
    Unreduced {
        context: Probe,
        channels { #[output] log: Vec<String> }
        nodes { q = ask }
        edges { START -> q; }
    }
}

#[node(write = "log")]
fn with_payload(#[payload] word: &str) -> Vec<String> {
    words(word)
}

graph! {
    Sending {
        context: Probe,
        channels { #[input] items: Vec<String>, #[output] #[reduce(append)] log: Vec<String> }
        nodes { q = with_payload }
        edges { START -> each(q in items); }
    }
}

holding! { Unsending { #[input] #[output] items: Vec<String> } }

#[test]
fn a_changed_reducer_or_payload_is_refused() {
    each_saver(|rig| {
        run!(rig, open!(rig, Asking));
        assert_refused!(rig, Unreduced, "log", "list of writes");
        assert_refused!(rig, Sending, "q", "without the payload");
        let sending = open!(rig, Sending).interrupt_before([SendingNode::Q]);
        sending.delete_thread().unwrap();
        run!(rig, sending, SendingInput { items: words("tea") });
        assert_refused!(rig, Unsending, "q", "takes no payload");
    });
}

logging! {
    Joining {
        nodes { a = work, b = work, q = ask, z = work }
        edges { START -> [a, b]; b -> q; [a, q] -> z; }
    }
}

logging! { Unjoined { nodes { a = work, b = work, q = ask, z = work } edges { START -> [a, b]; b -> q -> z; } } }

#[test]
fn an_arrival_at_a_removed_join_is_refused() {
    each_saver(|rig| {
        run!(rig, open!(rig, Joining));
        assert_refused!(rig, Unjoined, "z", "no longer has");
    });
}

logging! { Flattened { nodes { a = work, inner = work, visitor = work } edges { START -> a -> inner -> visitor; } } }

#[test]
fn a_subgraph_with_work_or_memory_cannot_become_a_function() {
    each_saver(|rig| {
        run!(rig, open!(rig, Outer));
        assert_refused!(rig, Flattened, "inner", "stopped inside it");
        open!(rig, Outer).delete_thread().unwrap();
        run!(rig, open!(rig, Host));
        assert_refused!(rig, Flattened, "visitor", "memory of a subgraph");

        run!(rig, open!(rig, Outer).thread("not begun").interrupt_before([OuterNode::Inner]));
        assert_eq!(run!(rig, open!(rig, Flattened).thread("not begun"), Command::proceed()).done(), "a inner visitor");
    });
}

logging! {
    OtherChild {
        nodes { #[retry(Retry::attempts(2).delay(Duration::from_secs(3600)))] #[on_error(work)] inner: Line }
        edges { START -> inner; }
    }
}

#[test]
fn a_mismatch_inside_a_subgraph_is_not_retried_or_handled_and_takes_the_answer_back() {
    each_durability(|rig, durability| {
        run!(rig, open!(rig, Outer));
        rig.untouched(|| {
            let result = call!(rig, open!(rig, OtherChild).durability(durability), Command::resume("1"));
            assert_fails!(result, Error::Mismatch { graph: "Line", name, .. } if name == "x");
        });
    });
}
