//! Where blocking tasks run, and how many at once.

use std::thread;
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::{Probe, block_on};

/// Returns once this many tasks are inside it together.
#[node(write = "done")]
fn gather(#[payload] company: usize, #[context] probe: &Probe) -> usize {
    let _inside = probe.enter();
    probe.meet(company);
    1
}

graph! {
    Crowd {
        context: Probe,
        channels { #[input] tasks: Vec<usize>, #[output] #[reduce(add)] done: usize }
        nodes { gather }
        edges { START -> each(gather in tasks); }
    }
}

/// Runs a graph in each of the three ways, with a probe of its own, and gives the probes.
macro_rules! probes {
    ($graph:ident, $limit:expr, $input:expr, $done:expr) => {{
        let probes = [(); 3].map(|()| Probe::default());
        let [a, b, c] = probes.clone().map($graph::with_context).map(|graph| match $limit {
            Some(limit) => graph.max_concurrency(limit),
            None => graph,
        });
        let modes = StreamMode::UPDATES | StreamMode::SUBGRAPHS;
        for output in [a.invoke($input), b.stream($input, modes).output(), block_on(c.invoke_async($input))] {
            assert_eq!(output.unwrap().value.done, Some($done));
        }
        probes
    }};
}

#[test]
fn blocking_tasks_overlap_beyond_the_number_of_cores() {
    let count = thread::available_parallelism().unwrap().get().clamp(50, 200) + 10;
    for probe in probes!(Crowd, None, CrowdInput { tasks: vec![count; count] }, count) {
        assert_eq!(probe.peak(), count);
    }
}

#[test]
fn max_concurrency_is_reached_and_never_passed() {
    for limit in [1, 3, 8] {
        let probes = probes!(Crowd, Some(limit), CrowdInput { tasks: vec![limit; 20] }, 20);
        assert_eq!(probes.each_ref().map(Probe::peak), [limit; 3]);
        assert!(probes[..2].iter().all(|probe| probe.other_threads() <= limit));
    }
}

#[test]
fn a_max_concurrency_of_zero_counts_as_one() {
    assert_eq!(probes!(Crowd, Some(0), CrowdInput { tasks: vec![1; 3] }, 3).each_ref().map(Probe::peak), [1; 3]);
}

#[test]
fn a_lone_task_runs_on_the_caller() {
    let [invoked, streamed, _] = probes!(Crowd, None, CrowdInput { tasks: vec![1] }, 1);
    assert_eq!((invoked.other_threads(), streamed.other_threads()), (0, 0));
}

#[node(write = "rounds", send = "gather: usize")]
fn round(rounds: usize) -> (usize, Vec<Goto>) {
    (1, if rounds < 20 { (0..2).map(|_| Goto::gather(2 * rounds + 2)).collect() } else { Vec::new() })
}

graph! {
    Rounds {
        context: Probe,
        channels { #[reduce(add)] rounds: usize, #[output] #[reduce(add)] done: usize }
        nodes { round, gather }
        edges { START -> round; gather -> round; }
    }
}

#[test]
fn workers_are_reused_across_steps() {
    let [invoked, streamed, _] = probes!(Rounds, Some(2), RoundsInput {}, 40);
    assert_eq!((invoked.other_threads(), streamed.other_threads()), (2, 2));
}

thread_local!(static IS_CALLER: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// Trivial for a payload of 0. Otherwise slow, and it waits for that many tasks.
#[node(write = "on_caller")]
fn moody(#[payload] company: usize, #[context] probe: &Probe) -> usize {
    match company {
        0 => {}
        1 => thread::sleep(Duration::from_millis(5)),
        _ => probe.meet(company),
    }
    usize::from(IS_CALLER.get())
}

graph! {
    Moody {
        context: Probe,
        channels { #[input] tasks: Vec<usize>, #[output] #[reduce(add)] on_caller: usize }
        nodes { moody }
        edges { START -> each(moody in tasks); }
    }
}

#[test]
fn trivial_tasks_stay_on_the_caller_until_one_turns_slow() {
    IS_CALLER.set(true);
    let graph = Moody::with_context(Probe::default());
    let on_caller = |tasks: &[usize]| graph.invoke(MoodyInput { tasks: tasks.into() }).unwrap().value.on_caller;
    // A busy machine can make any one run look slow.
    let warm_up = || assert!((0..10_000).any(|_| on_caller(&[0, 0, 0]) == Some(3)), "trivial tasks take threads");
    warm_up();
    // The last three return only if they run at once.
    assert!(on_caller(&[1, 3, 3, 3]) <= Some(1));
    warm_up();
}

#[node(send = "crowd: CrowdInput")]
fn spread(groups: &[Vec<usize>]) -> Vec<Goto> {
    groups.iter().map(|tasks| Goto::crowd(CrowdInput { tasks: tasks.clone() })).collect()
}

graph! {
    Mounted {
        context: Probe,
        channels { #[input] groups: Vec<Vec<usize>>, #[output] #[reduce(add)] done: usize }
        nodes { spread, crowd: Crowd }
        edges { START -> spread -> each(crowd); }
    }
}

#[node(write = "done")]
fn call(#[payload] tasks: Vec<usize>, #[context] probe: &Probe, ctx: &Ctx) -> Result<usize, Error> {
    Ok(Crowd::with_context(probe.clone()).within(ctx).invoke(CrowdInput { tasks })?.finished()?.done)
}

graph! {
    Called {
        context: Probe,
        channels { #[input] groups: Vec<Vec<usize>>, #[output] #[reduce(add)] done: usize }
        nodes { call }
        edges { START -> each(call in groups); }
    }
}

#[test]
fn nested_fan_out_stays_within_max_concurrency() {
    for limit in [1, 2, 5] {
        let probes = probes!(Mounted, Some(limit), MountedInput { groups: vec![vec![limit; 4]; 4] }, 16);
        assert_eq!(probes.each_ref().map(Probe::peak), [limit; 3]);
        assert!(probes[..2].iter().all(|probe| probe.other_threads() <= limit));
    }
}

#[node(write = "done")]
fn call_again(#[payload] groups: Vec<Vec<usize>>, #[context] probe: &Probe, ctx: &Ctx) -> Result<usize, Error> {
    drop(probe.enter());
    let called = Called::with_context(probe.clone()).within(ctx);
    Ok(called.stream(CalledInput { groups }, StreamMode::VALUES).output()?.finished()?.done)
}

graph! {
    CalledTwice {
        context: Probe,
        channels { #[input] teams: Vec<Vec<Vec<usize>>>, #[output] #[reduce(add)] done: usize }
        nodes { call_again }
        edges { START -> each(call_again in teams); }
    }
}

#[task]
fn errand(_number: usize) -> String {
    thread::sleep(Duration::from_millis(1));
    format!("{:?}", thread::current().id())
}

#[node(write = "threads")]
fn delegate(#[payload] errands: usize, ctx: &Ctx) -> Result<Vec<String>, Error> {
    let mut threads = ctx.all((0..errands).map(|number| errand::call(ctx, number))).wait()?;
    threads.push(format!("{:?}", thread::current().id()));
    Ok(threads)
}

graph! {
    Errands {
        channels { #[input] lists: Vec<usize>, #[output] #[reduce(append)] threads: Vec<String> }
        nodes { delegate }
        edges { START -> each(delegate in lists); }
    }
}

#[test]
fn fan_out_inside_node_bodies_neither_deadlocks_nor_passes_max_concurrency() {
    // With fewer callers than places, the called graphs borrow the rest.
    for (limit, callers) in [(1, 4), (2, 4), (5, 4), (5, 2), (8, 3)] {
        let groups = vec![vec![1; 6]; callers];
        let once = probes!(Called, Some(limit), CalledInput { groups: groups.clone() }, 6 * callers);
        let twice =
            probes!(CalledTwice, Some(limit), CalledTwiceInput { teams: vec![groups.clone(); 2] }, 12 * callers);
        for probes in [once, twice] {
            assert!(probes.iter().all(|probe| probe.peak() <= limit), "more than {limit} at once");
            let threads = probes[..2].iter().map(Probe::other_threads).max();
            assert!(threads <= Some(limit), "{threads:?} threads, with a limit of {limit}");
        }
    }
}

#[test]
fn durable_tasks_share_the_threads_of_their_run() {
    for (limit, callers) in [(2, 2), (4, 2), (4, 8)] {
        let output = Errands::new().max_concurrency(limit).invoke(ErrandsInput { lists: vec![10; callers] });
        let threads = output.unwrap().finished().unwrap().threads;
        assert_eq!(threads.len(), 11 * callers);
        assert!(threads.iter().collect::<std::collections::HashSet<_>>().len() <= limit, "{threads:?}");
    }
}

#[test]
fn a_called_graph_with_no_permit_to_borrow_starts_no_thread() {
    let [invoked, streamed, _] = probes!(Called, Some(1), CalledInput { groups: vec![vec![1; 4]; 4] }, 16);
    assert_eq!((invoked.other_threads(), streamed.other_threads()), (1, 1));
}

#[test]
fn a_graph_inside_a_lone_node_can_use_the_whole_limit() {
    for probe in probes!(Called, Some(3), CalledInput { groups: vec![vec![3; 8]] }, 8) {
        assert_eq!(probe.peak(), 3);
    }
}

#[node]
fn chatter(ctx: &Ctx) {
    (0..500).for_each(|event| ctx.emit(event));
}

graph! { Chatty { channels {} nodes { chatter } edges { START -> chatter; } } }

#[node(write = "done")]
fn listen(ctx: &Ctx) -> usize {
    Chatty::new().within(ctx).stream(ChattyInput {}, StreamMode::CUSTOM).count()
}

graph! {
    Listener {
        context: Probe,
        channels { #[output] #[reduce(add)] done: usize }
        nodes { one = listen, other = listen }
        edges { START -> [one, other]; }
    }
}

#[test]
fn a_node_can_read_a_stream_of_its_own_with_no_permit_to_borrow() {
    probes!(Listener, Some(1), ListenerInput {}, 1_000);
}

#[test]
fn nested_tasks_all_overlap_without_a_limit() {
    probes!(Mounted, None, MountedInput { groups: vec![vec![16; 4]; 4] }, 16);
    probes!(Called, None, CalledInput { groups: vec![vec![16; 4]; 4] }, 16);
}
