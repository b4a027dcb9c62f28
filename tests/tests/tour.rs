//! One graph that uses every part of the language at once.

use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

struct Prices {
    each: u32,
}

#[node(write = "price, log")]
fn look_up(item: &str, #[context] prices: &Prices, ctx: &Ctx) -> (u32, Vec<String>) {
    ctx.emit(item.len());
    (prices.each, vec![format!("priced {item}")])
}

#[node(parent(goto = "done", write = "log: Vec<String>"))]
fn veto(price: u32) -> Vec<Goto> {
    if price > 100 { vec![Goto::parent_log(vec!["vetoed".into()]), Goto::parent_done] } else { Vec::new() }
}

graph! {
    Quote {
        context: Prices,
        channels {
            #[input] item: String,
            #[output] price: u32,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { look_up, veto }
        edges { START -> look_up -> veto -> END; }
    }
}

#[node(send = "quote: QuoteInput")]
fn split(items: &[String]) -> Vec<Goto> {
    items.iter().map(|item| Goto::quote(QuoteInput { item: item.clone() })).collect()
}

#[node(write = "longest")]
async fn measure(#[payload] item: &str, ctx: &AsyncCtx) -> usize {
    ctx.emit(item.to_owned()).await;
    item.len()
}

#[node(write = "approved")]
fn review(total: u32, note: Option<&str>, ctx: &Ctx) -> Result<bool, Interrupted> {
    ctx.interrupt((total, note))
}

#[node(write = "log")]
fn flaky(ctx: &Ctx) -> Result<Overwrite<Vec<String>>, BoxError> {
    Err(format!("attempt {}", ctx.attempt()).into())
}

#[node(write = "note")]
fn recover(#[error] error: &Error) -> Option<Option<String>> {
    Some(Some(error.to_string()))
}

#[router(goto = "flaky, END")]
fn decide(approved: bool) -> Goto {
    if approved { Goto::flaky } else { Goto::END }
}

#[node]
fn done(_longest: usize) {}

fn keep_longest(longest: &mut usize, length: usize) {
    *longest = length.max(*longest);
}

graph! {
    Order {
        context: Prices,
        channels {
            #[input] items: Vec<String>,
            #[input(optional)] #[output(optional)] note: Option<String>,
            #[output] #[reduce(add)] total: u32,
            #[output] #[reduce(append)] log: Vec<String>,
            #[output] #[reduce(keep_longest)] longest: usize,
            approved: bool,
        }
        nodes {
            split,
            #[allow(goto_and_edges)] quote: Quote(price = total),
            #[cache] measure,
            review,
            #[retry(Retry::attempts(2).delay(Duration::ZERO))] #[on_error(recover)] flaky,
            #[defer] done,
        }
        edges {
            START -> split -> each(quote) -> review -> route(decide);
            START -> each(measure in items) -> done;
        }
    }
}

#[tokio::test]
async fn every_part_of_the_language_works_together() {
    let order = Order::with_context(Prices { each: 7 }).saver(MemorySaver::new()).thread("t");
    let input = OrderInput { items: vec!["tea".into(), "scones".into()], note: None };
    let paused = order.invoke_async(input).await.unwrap();
    assert_eq!(paused.interrupts[0].value, serde_json::json!([14, null]));
    assert_eq!(order.get_state().unwrap().next, [OrderNode::Review]);

    let output = order.invoke_async(Command::resume(true)).await.unwrap().finished().unwrap();
    let expected = OrderOutput {
        note: Some(Some("graph `Order`, step 4: node `flaky` failed: attempt 2".into())),
        total: 14,
        log: vec!["priced tea".into(), "priced scones".into()],
        longest: 6,
    };
    assert_eq!(output, expected);
    assert_eq!(order.get_state().unwrap().status, Some(ThreadStatus::Done));
}
