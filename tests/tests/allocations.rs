//! A warm step of one task allocates nothing of its own. The counter is per thread, and such a step runs on the caller.

use pregel_runtime::prelude::*;

/// A run of 1,000 steps must allocate no more often than one of 10.
#[track_caller]
fn assert_steps_allocate_nothing(run: impl Fn(u32) -> Option<u32>) {
    let allocations = |steps| allocation_counter::measure(|| assert_eq!(run(steps), Some(0))).count_total;
    allocations(10);
    assert_eq!(allocations(1_000), allocations(10));
}

#[node(subscribe = "left", write = "left")]
fn count_down(left: u32) -> Option<u32> {
    left.checked_sub(1)
}

graph! { Plain { channels { #[input] #[output] left: u32 } nodes { count_down } } }

#[test]
fn a_subscribing_node() {
    let graph = Plain::new();
    assert_steps_allocate_nothing(|left| graph.invoke(PlainInput { left }).unwrap().value.left);
}

#[node(subscribe = "left", write = "left")]
fn aware(left: u32, ctx: &Ctx) -> Option<u32> {
    ctx.emit(ctx.steps_remaining());
    left.checked_sub(1)
}

graph! { Aware { channels { #[input] #[output] left: u32 } nodes { aware } } }

#[test]
fn a_node_with_a_ctx() {
    let graph = Aware::new();
    assert_steps_allocate_nothing(|left| graph.invoke(AwareInput { left }).unwrap().value.left);
}

#[node(write = "left, sum")]
fn tally(left: u32) -> (u32, u64) {
    (left - 1, left.into())
}

#[router(goto = "tally, END")]
fn again(left: u32, _sum: u64) -> Goto {
    if left > 0 { Goto::tally } else { Goto::END }
}

graph! {
    Routed {
        channels { #[input] #[output] left: u32, #[reduce(add)] sum: u64 }
        nodes { tally }
        edges { START -> tally -> route(again); }
    }
}

#[test]
fn a_node_with_a_router_and_a_reducer() {
    let graph = Routed::new();
    assert_steps_allocate_nothing(|left| graph.invoke(RoutedInput { left }).unwrap().value.left);
}

type Block = [[u64; 32]; 4];

#[node(subscribe = "left", write = "left, block")]
fn heavy(left: u32, text: &str) -> Option<(u32, Block)> {
    Some((left.checked_sub(1)?, [[text.len() as u64; 32]; 4]))
}

graph! { Heavy { channels { #[input] #[output] left: u32, #[input] text: String, block: Block } nodes { heavy } } }

#[test]
fn a_node_that_reads_and_writes_large_values() {
    let graph = Heavy::new();
    assert_steps_allocate_nothing(|left| {
        graph.invoke(HeavyInput { left, text: "x".repeat(1 << 20) }).unwrap().value.left
    });
}

#[test]
#[should_panic = "left == right"]
fn the_check_notices_an_allocation_in_each_step() {
    assert_steps_allocate_nothing(|steps| (0..steps).map(|_| *std::hint::black_box(Box::new(0))).max());
}

#[node(write = "total")]
async fn weigh(#[payload] item: u32) -> u64 {
    item.into()
}

graph! {
    Wide {
        channels { #[input] items: Vec<u32>, #[output] #[reduce(add)] total: u64 }
        nodes { weigh }
        edges { START -> each(weigh in items); }
    }
}

/// Async nodes are polled by the caller, so the counter sees all of it. A new thread has no buffers to reuse.
#[test]
fn ten_times_the_sends_take_at_most_twelve_times_the_memory() {
    let peak = |sends: usize| {
        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let run = || tokio.block_on(Wide::new().invoke_async(WideInput { items: vec![1; sends] })).unwrap().value.total;
        allocation_counter::measure(|| assert_eq!(run(), Some(sends as u64))).bytes_max
    };
    let [few, many] = [10_000, 100_000].map(|sends| std::thread::spawn(move || peak(sends)).join().unwrap());
    println!("{few} and {many} bytes");
    assert!(many <= 12 * few, "{few} and {many} bytes");
}
