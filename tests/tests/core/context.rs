//! What a node knows of its run: the run context, and the steps done and remaining.

use pregel_runtime::prelude::*;

use crate::support::block_on;

/// It has neither `Clone` nor serde.
struct Rates {
    tax: u32,
}

#[node(write = "price")]
fn tax(price: u32, #[context] rates: &Rates) -> u32 {
    price + rates.tax
}

#[router(goto = "till, END")]
fn is_taxed(#[context] rates: &Rates) -> Goto {
    if rates.tax > 0 { Goto::till } else { Goto::END }
}

graph! {
    Till {
        context: Rates,
        channels { #[input] #[output] price: u32 }
        nodes { tax }
        edges { START -> tax; }
    }
}

graph! {
    Shop {
        context: Rates,
        channels { #[input] #[output] price: u32 }
        nodes { tax, till: Till }
        edges { START -> tax -> route(is_taxed); }
    }
}

#[test]
fn nodes_routers_and_subgraphs_borrow_the_context() {
    assert_eq!(run!(Shop::with_context(Rates { tax: 3 }), ShopInput { price: 100 }).unwrap().price, 106);
}

#[test]
fn another_context_leaves_the_first_handle_as_it_was() {
    let shop = Shop::with_context(Rates { tax: 3 });
    assert_eq!(run!(shop.context(Rates { tax: 0 }), ShopInput { price: 100 }).unwrap().price, 100);
    assert_eq!(run!(shop, ShopInput { price: 100 }).unwrap().price, 106);
}

#[test]
fn a_run_owns_its_context_and_outlives_its_handle() {
    let (stream, future) = {
        let shop = Shop::with_context(Rates { tax: 1 });
        (shop.stream(ShopInput { price: 0 }, StreamMode::NONE), shop.invoke_async(ShopInput { price: 0 }))
    };
    assert_eq!(std::thread::spawn(|| stream.output()).join().unwrap().unwrap().value.price, Some(2));
    assert_eq!(block_on(future).unwrap().value.price, Some(2));
}

#[node(write = "steps", goto = "persist, END")]
fn persist(ctx: &Ctx) -> (Vec<(usize, usize)>, Goto) {
    let next = if ctx.steps_remaining() > 1 { Goto::persist } else { Goto::END };
    (vec![(ctx.steps_done(), ctx.steps_remaining())], next)
}

graph! {
    Persistent {
        channels { #[output] #[reduce(append)] steps: Vec<(usize, usize)> }
        nodes { persist }
        edges { START -> persist; }
    }
}

#[test]
fn a_loop_can_use_every_remaining_step_and_end_in_time() {
    let output = run!(Persistent::new().recursion_limit(4), PersistentInput {}).unwrap();
    assert_eq!(output.steps, [(1, 3), (2, 2), (3, 1)]);
}

#[node(subscribe = "steps", write = "steps")]
fn pursue(ctx: &Ctx) -> Option<Vec<(usize, usize)>> {
    (ctx.steps_remaining() > 1).then(|| vec![(ctx.steps_done(), ctx.steps_remaining())])
}

graph! {
    Pursuit {
        channels { #[input] #[output] #[reduce(append)] steps: Vec<(usize, usize)> }
        nodes { pursue }
    }
}

#[test]
fn a_graph_without_edges_spends_no_step_on_its_start() {
    let output = run!(Pursuit::new().recursion_limit(4), PursuitInput { steps: vec![] }).unwrap();
    assert_eq!(output.steps, [(0, 4), (1, 3), (2, 2)]);
}
