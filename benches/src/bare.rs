//! The same work with no engine: the floor under every library.

use std::hint::black_box;
use std::io::Write;

use crate::harness::{Peer, Sample, TempDb, timed};
use crate::work::{self, CHAIN, CHAT, Counts, INVOKES, Job, LOOP, SUBGRAPHS};

fn inc(count: i64) -> i64 {
    black_box(count) + 1
}

async fn count_to(steps: i64, mut see: impl FnMut(i64)) -> Sample {
    let (count, sample) =
        timed(async { (0..steps).fold(0, |count, _| Some(inc(count)).inspect(|&next| see(next)).unwrap()) }).await;
    assert_eq!(count, steps);
    sample
}

async fn gather(job: Job, items: impl Future<Output = Vec<i64>>) -> Sample {
    let (items, sample) = timed(items).await;
    job.check(&items, items.iter().sum());
    sample
}

/// One `vec![..]` for each task, as the nodes make.
fn appended(tasks: usize, task: impl Fn(i64) -> i64) -> Vec<i64> {
    (0..tasks as i64).flat_map(|index| black_box(vec![task(index)])).collect()
}

fn burn_on_every_core() -> Vec<i64> {
    let indices: Vec<i64> = (0..Job::Burn.tasks() as i64).collect();
    let share = indices.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from));
    std::thread::scope(|scope| {
        let spawn = |part: &[i64]| {
            let part = part.to_vec();
            scope.spawn(move || part.into_iter().map(work::burn).collect::<Vec<_>>())
        };
        indices
            .chunks(share)
            .map(spawn)
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    })
}

async fn sleep_together() -> Vec<i64> {
    let tasks: Vec<_> = (0..Job::Sleep.tasks() as i64).map(|index| tokio::spawn(Job::Sleep.run(index))).collect();
    let mut items = Vec::new();
    for task in tasks {
        items.push(task.await.unwrap());
    }
    items
}

async fn chat(mut save: impl FnMut(&str)) -> Sample {
    let messages = async {
        (0..CHAT).map(|index| work::message(index).to_owned()).inspect(|message| save(message)).collect::<Vec<_>>()
    };
    let (messages, sample) = timed(messages).await;
    work::check_chat(&messages);
    sample
}

pub fn peer() -> Peer {
    let mut peer = Peer::new("no-engine", "");
    for (workload, steps) in [("invoke_1", INVOKES as i64), ("chain_100", CHAIN as i64), ("loop_10k", LOOP)] {
        peer.case(workload, "plain", move || count_to(steps, |_| {}));
    }
    peer.case("stream_10k", "plain", || async {
        let mut counts = Counts::default();
        count_to(LOOP, move |count| counts.see(count)).await
    });
    peer.case("fanout_1k", "plain", || gather(Job::Index, async { appended(Job::Index.tasks(), |index| index) }));
    peer.case("fanout_cpu", "plain", || gather(Job::Burn, async { burn_on_every_core() }));
    peer.case("fanout_io", "plain", || gather(Job::Sleep, sleep_together()));
    peer.case("subgraph_100", "plain", || async {
        let (items, sample) = timed(async { appended(SUBGRAPHS, |index| inc(inc(inc(index)))) }).await;
        work::check_subgraphs(&items, items.iter().sum());
        sample
    });
    peer.case("chat_500", "plain", || chat(|_| {}));
    peer.case("chat_500_mem", "plain", || async {
        let mut copies = Vec::new();
        chat(|message| copies.push(black_box(message.to_owned()))).await
    });
    peer.case("chat_500_sqlite", "plain", || async {
        let db = TempDb::create();
        let mut log = std::fs::File::create(db.path()).unwrap();
        chat(|message| log.write_all(message.as_bytes()).and_then(|()| log.sync_all()).unwrap()).await
    });
    peer.note(&["chat_500_sqlite"], "each message is appended to a file and synced");
    peer
}
