//! Steps that nothing watches write straight to the state. They must end as watched steps do.

use pregel_runtime::prelude::*;
use pregel_runtime::{Error, GraphOutput, Shape};

fn tally(sum: &mut u32, amount: u32) -> Result<(), &'static str> {
    assert_ne!(amount, 13, "unlucky");
    *sum = sum.checked_add(amount).ok_or("too much")?;
    Ok(())
}

fn shown<G: Shape>(output: Result<GraphOutput<G>, Error>) -> String {
    output.map_or_else(|error| error.to_string(), |output| serde_json::to_string(&output.value).unwrap())
}

/// What a watched run gives. Enough others follow for their nodes to become known as fast.
macro_rules! agreed {
    ($graph:expr, $input:expr) => {{
        let (graph, input, tokio) = ($graph, $input, tokio::runtime::Builder::new_current_thread().build().unwrap());
        let watched = shown(tokio.block_on(graph.stream_async(input.clone(), StreamMode::VALUES).output()));
        let untyped = graph.untyped();
        let json = || untyped.parse_input(&serde_json::to_value(&input).unwrap()).unwrap();
        for _ in 0..30 {
            assert_eq!(shown(tokio.block_on(graph.invoke_async(input.clone()))), watched);
            if !graph.wiring().is_async() {
                assert_eq!(shown(untyped.invoke(json())), watched);
                assert_eq!(shown(untyped.stream(json(), StreamMode::UPDATES).output()), watched);
            }
        }
        watched
    }};
}

/// An amount of 0 starts the sum over, and one of 1 fails.
#[node(write = "sum, order")]
fn add(#[payload] amount: u32) -> Result<(Change<u32>, Vec<u32>), &'static str> {
    match amount {
        0 => Ok((Change::Overwrite(100), vec![0])),
        1 => Err("one"),
        _ => Ok((Change::Add(amount), vec![amount])),
    }
}

graph! {
    Sums {
        channels {
            #[input] amounts: Vec<u32>,
            #[output] #[reduce(tally)] sum: u32,
            #[output] #[reduce(append)] order: Vec<u32>,
        }
        nodes { add }
        edges { START -> each(add in amounts); }
    }
}

fn sums(amounts: &[u32]) -> String {
    agreed!(Sums::new(), SumsInput { amounts: amounts.into() })
}

#[test]
fn sends_are_folded_in_their_order() {
    assert_eq!(sums(&[5, 3, 4]), r#"{"sum":12,"order":[5,3,4]}"#);
}

#[test]
fn an_overwrite_beats_the_writes_around_it_and_keeps_later_ones_from_the_reducer() {
    assert_eq!(sums(&[5, 0, 13, 4]), r#"{"sum":100,"order":[5,0,13,4]}"#);
}

#[test]
fn a_refused_write_names_its_channel_unless_a_later_task_fails() {
    assert!(sums(&[u32::MAX, 2, 13]).ends_with("step 1: channel `sum` refused a write: too much"));
    assert!(sums(&[2, 13, 2]).contains("channel `sum` refused a write: its reducer panicked"));
    assert!(sums(&[u32::MAX, 2, 1]).ends_with("node `add` failed: one"));
}

#[node(write = "seen")]
fn look(#[payload] _item: u32, seen: &[usize]) -> Vec<usize> {
    vec![seen.len()]
}

graph! {
    Looks {
        channels { #[input] items: Vec<u32>, #[output] #[reduce(append)] seen: Vec<usize> }
        nodes { look }
        edges { START -> each(look in items); }
    }
}

#[test]
fn no_send_sees_the_write_of_another() {
    assert_eq!(agreed!(Looks::new(), LooksInput { items: vec![0; 3] }), r#"{"seen":[0,0,0]}"#);
}

#[node(write = "sum")]
fn step(amount: u32) -> u32 {
    amount
}

#[node(write = "sum")]
async fn step_later(amount: u32) -> u32 {
    tokio::task::yield_now().await;
    amount
}

#[router(goto = "first, END")]
fn until_twenty(sum: u32) -> Goto {
    if sum < 20 { Goto::first } else { Goto::END }
}

macro_rules! climbs {
    ($($name:ident: $first:ident, $second:ident;)*) => {$(
        graph! {
            $name {
                channels { #[input] amount: u32, #[output] #[reduce(tally)] sum: u32 }
                nodes { first = $first, second = $second }
                edges { START -> first -> second -> route(until_twenty); }
            }
        }
    )*};
}

climbs! {
    Blocking: step, step;
    Awaiting: step_later, step_later;
    Mixed: step_later, step;
}

#[test]
fn a_lone_task_folds_before_its_router_and_is_refused_in_its_own_step() {
    let endings = [
        (3, r#"{"sum":24}"#),
        (u32::MAX, "step 2: channel `sum` refused a write: too much"),
        (0, "step 50: the run passed its limit of 50 supersteps; end the loop or raise `recursion_limit`"),
    ];
    for (amount, ending) in endings {
        for ended in [
            agreed!(Blocking::new().recursion_limit(50), BlockingInput { amount }),
            agreed!(Awaiting::new().recursion_limit(50), AwaitingInput { amount }),
            agreed!(Mixed::new().recursion_limit(50), MixedInput { amount }),
        ] {
            assert!(ended.ends_with(ending), "{ended}");
        }
    }
}
