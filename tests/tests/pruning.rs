//! Pruning changes nothing about the checkpoints that it keeps, whatever forks lead to them and whoever is reading.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pregel_runtime::CheckpointId;
use pregel_runtime::checkpoint::{Claim, Commit, Query, Record, Saver, SaverError, ThreadInfo};
use pregel_runtime::prelude::*;

#[node(subscribe = "word", write = "heard, said")]
fn remember(word: u32, heard: &[u32]) -> (Vec<u32>, Vec<u32>) {
    (vec![word], [heard, &[word]].concat())
}

graph! {
    Listener {
        channels { #[input] word: u32, #[reduce(append)] heard: Vec<u32>, #[output] said: Vec<u32> }
        nodes { remember }
    }
}

#[router(goto = "a, b, c")]
fn choose(to: u8) -> Goto {
    match to {
        0 => Goto::a,
        1 => Goto::b,
        _ => Goto::c,
    }
}

graph! {
    Room {
        channels { #[input] word: u32, #[input] to: u8, #[output] said: Vec<u32> }
        nodes {
            #[memory(per_thread)] a: Listener,
            #[memory(per_thread)] b: Listener,
            #[memory(per_thread)] c: Listener,
        }
        edges { START -> route(choose); }
    }
}

/// The checkpoint that a run ended with, and what each listener had heard on its branch.
type Moment = (CheckpointId, [Vec<u32>; 3]);

fn talk(room: &Room, seed: u64) {
    let (mut rng, mut moments) = (fastrand::Rng::with_seed(seed), Vec::<Moment>::new());
    for word in 0..40 {
        let from = rng.choice(&moments).filter(|_| rng.bool());
        let graph = from.map_or_else(|| room.clone(), |(id, _)| room.at(*id));
        let mut heard = from.or(moments.last()).map(|(_, heard)| heard.clone()).unwrap_or_default();
        let to = rng.u8(..3);
        heard[usize::from(to)].push(word);
        let said = graph.invoke(RoomInput { word, to }).unwrap().finished().unwrap().said;
        assert_eq!(said, heard[usize::from(to)], "word {word} of seed {seed}");
        moments.push((room.get_state().unwrap().id, heard));
        if rng.u8(..5) == 0 {
            room.prune(rng.usize(1..14)).unwrap();
            moments.retain(|(id, _)| room.at(*id).get_state().is_ok());
        }
    }
}

#[test]
fn each_branch_keeps_the_memory_of_each_of_its_subgraphs() {
    for seed in 0..150 {
        talk(&Room::new().saver(MemorySaver::new()).thread("t"), seed);
    }
    let folder = tempfile::tempdir().unwrap();
    talk(&Room::new().saver(SqliteSaver::open(folder.path().join("db")).unwrap()).thread("t"), 0);
}

/// Prunes the thread just before one of its reads.
struct Interfering {
    inner: MemorySaver,
    reads_before: AtomicUsize,
    keep: usize,
}

impl Saver for Interfering {
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError> {
        self.inner.claim(thread, create)
    }

    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError> {
        self.inner.commit(thread, commit)
    }

    fn abandon(&self, thread: &str, token: u64) {
        self.inner.abandon(thread, token);
    }

    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        if self.reads_before.fetch_sub(1, Relaxed) == 0 {
            Listener::new().saver(self.inner.clone()).thread(thread).prune(self.keep).unwrap();
        }
        self.inner.read(thread, query)
    }

    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError> {
        self.inner.thread(thread)
    }

    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError> {
        self.inner.threads(filter)
    }

    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError> {
        self.inner.delete(thread, token)
    }
}

#[test]
fn a_read_that_a_prune_overtakes_still_gives_the_state() {
    for reads_before in 0..4 {
        let reader = |keep| {
            let inner = MemorySaver::new();
            let writer = Listener::new().saver(inner.clone()).thread("t");
            (0..5).for_each(|word| assert!(writer.invoke(ListenerInput { word }).is_ok()));
            writer.saver(Interfering { inner, reads_before: reads_before.into(), keep })
        };
        let page: Vec<_> = reader(2).get_state_history(History::all().limit(2)).map(Result::unwrap).collect();
        assert_eq!(page.len(), 2);
        for snapshot in [&reader(1).get_state().unwrap(), &page[0]] {
            assert_eq!(snapshot.values.heard, Some(vec![0, 1, 2, 3, 4]));
        }
    }
}
