//! Seeded random calls on one long thread. Every checkpoint must load as the state that the run had in memory.

#![allow(clippy::type_complexity, reason = "a node returns one value for each channel that it writes")]

use std::collections::BTreeMap;
use std::sync::Arc;

use pregel_runtime::checkpoint::Source;
use pregel_runtime::prelude::*;
use pregel_runtime::{CheckpointId, Error, Namespace, Shape, Snapshot};
use serde_json::{Value, json};

use crate::rig::*;

/// Numbers that depend only on the seed, which also stand for a node's choices.
struct Dice(u64);

impl Dice {
    /// SplitMix64.
    fn roll(&mut self, sides: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % sides
    }

    fn one_in(&mut self, sides: u64) -> bool {
        self.roll(sides) == 0
    }

    /// Short words are repeated in a checkpoint, and long ones are pointed at.
    fn word(&mut self) -> String {
        self.roll(1000).to_string().repeat(1 + self.roll(8) as usize)
    }

    fn of(luck: u64, ctx: &Ctx) -> Self {
        Dice(ctx.node().bytes().fold(luck, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into())))
    }
}

type Map = BTreeMap<u64, String>;

/// `text` is large and soon out of date, which makes the thread store whole states.
#[node(write = "luck, left, text, flash, log")]
fn lead(luck: u64, left: u64, ctx: &Ctx) -> (u64, u64, Option<String>, Option<String>, Option<Change<Vec<String>>>) {
    let mut dice = Dice::of(luck, ctx);
    let text = (!dice.one_in(3)).then(|| dice.word().repeat(30));
    let flash = dice.one_in(2).then(|| dice.word());
    let log = dice.one_in(8).then(|| Change::Overwrite(vec![dice.word()]));
    (dice.roll(u64::MAX), left.saturating_sub(1), text, flash, log)
}

#[node(write = "log, map, sum, news, scratch")]
fn scribble(luck: u64, ctx: &Ctx) -> Result<(Vec<String>, Map, u64, Option<Vec<String>>, Vec<String>), Interrupted> {
    let mut dice = Dice::of(luck, ctx);
    let word = if dice.one_in(12) { ctx.interrupt("which word?")? } else { dice.word() };
    let news = dice.one_in(2).then(|| vec![dice.word()]);
    Ok((vec![word], [(dice.roll(5), dice.word())].into(), dice.roll(100), news, vec![dice.word()]))
}

#[node(write = "log")]
fn jot(luck: u64, ctx: &Ctx) -> Result<Vec<String>, Interrupted> {
    let mut dice = Dice::of(luck, ctx);
    Ok(vec![if dice.one_in(12) { ctx.interrupt("which word?")? } else { dice.word() }])
}

graph! {
    Jotter {
        channels { #[input] luck: u64, #[input] #[output] #[reduce(append)] log: Vec<String> }
        nodes { first = jot, second = jot }
        edges { START -> first -> second; }
    }
}

#[node(write = "remembered, visits")]
fn remember(remembered: u64) -> (u64, u64) {
    (remembered + 1, 1)
}

graph! {
    Keeper {
        channels { #[output] remembered: u64 = 0, #[output] #[reduce(add)] visits: u64 }
        nodes { remember }
        edges { START -> remember; }
    }
}

#[router(goto = "lead, END")]
fn again(left: u64) -> Goto {
    if left > 0 { Goto::lead } else { Goto::END }
}

graph! {
    Busy {
        channels {
            #[input] luck: u64,
            #[input] left: u64,
            #[output(optional)] text: String,
            #[output(optional)] #[ephemeral] flash: String,
            #[output(optional)] #[topic] news: Vec<String>,
            #[input] #[output] #[reduce(append)] log: Vec<String>,
            #[output] #[reduce(merge)] map: Map,
            #[output] #[reduce(add)] sum: u64,
            #[output] #[reset] #[reduce(append)] scratch: Vec<String>,
            #[output] #[reduce(add)] visits: u64,
            #[output] remembered: u64 = 0,
        }
        nodes { lead, one = scribble, two = scribble, jotter: Jotter, #[memory(per_thread)] keeper: Keeper }
        edges {
            START -> lead -> [one, two, jotter];
            [one, two, jotter] -> keeper -> route(again);
        }
    }
}

fn view<G: Shape>(snapshot: &Snapshot<G>) -> Value {
    json!([snapshot.step, snapshot.values, format!("{:?}", snapshot.next)])
}

struct Model {
    graph: Busy,
    dice: Dice,
    /// Each checkpoint as a stream showed it, from the run's own memory.
    seen: BTreeMap<CheckpointId, Value>,
    namespaces: BTreeMap<String, Namespace>,
    /// The root's checkpoints, and those of subgraphs since the oldest of them.
    stored: Vec<Snapshot<BusyState>>,
    inner: Vec<CheckpointId>,
}

impl Model {
    fn run(&mut self, graph: &Busy, command: Command<BusyState>) -> Result<(), Error> {
        let (durability, mut shown) = (DURABILITIES[self.dice.roll(3) as usize], Vec::new());
        let graph = graph.durability(durability).interrupt_after(self.dice.one_in(6).then_some(BusyNode::Lead));
        for part in graph.stream(command, StreamMode::CHECKPOINTS | StreamMode::SUBGRAPHS) {
            match part? {
                Part::Checkpoint(snapshot) => shown.push((snapshot.id, view(&snapshot))),
                Part::Subgraph { namespace, part } => {
                    let Part::Checkpoint(snapshot) = *part else { continue };
                    self.seen.insert(snapshot.id, view(&snapshot));
                    self.namespaces.insert(namespace.to_string(), namespace);
                }
                _ => {}
            }
        }
        // A command's update shows in the checkpoint that it goes on from, but `exit` stores it only with the last.
        if durability == Durability::Exit && shown.len() > 1 {
            let first = shown.remove(0).0;
            if let Ok(stored) = graph.at(first).get_state() {
                self.seen.entry(first).or_insert_with(|| view(&stored));
            }
        }
        self.seen.extend(shown);
        Ok(())
    }

    fn input(&mut self) -> Command<BusyState> {
        let (luck, left) = (self.dice.roll(u64::MAX), 1 + self.dice.roll(6));
        Command::input(BusyInput { luck, left, log: vec![self.dice.word()] })
    }

    fn edit(&mut self) -> BusyUpdate {
        BusyUpdate { log: Some(vec![self.dice.word()].into()), text: Some(self.dice.word()), ..Default::default() }
    }

    fn maybe_edit(&mut self, command: Command<BusyState>) -> Command<BusyState> {
        if self.dice.one_in(3) { command.update(self.edit()) } else { command }
    }

    /// Stands in for `lead`. No stream shows the result, so it is worked out from the state before.
    fn update(&mut self, graph: &Busy, from: &BusyState) {
        let mut update = self.edit();
        (update.luck, update.left) = (Some(self.dice.roll(u64::MAX)), Some(1));
        let (mut log, Some(Change::Add(added))) = (from.log.clone().unwrap(), update.log.clone()) else { panic!() };
        log.extend(added);
        let (text, luck, left) = (update.text.clone(), update.luck, update.left);
        let expected = BusyState { log: Some(log), text, luck, left, flash: None, news: None, ..from.clone() };
        let id = graph.update_state(StateUpdate::as_node(BusyNode::Lead, update)).unwrap();
        let stored = graph.at(id).get_state().unwrap();
        assert_eq!(*stored.values, expected);
        self.seen.insert(id, view(&stored));
    }

    fn act(&mut self) {
        let (graph, now) = (self.graph.clone(), self.graph.get_state().unwrap());
        let old = self.stored[self.dice.roll(self.stored.len() as u64) as usize].clone();
        let proceed = self.maybe_edit(Command::proceed());
        let result = match self.dice.roll(16) {
            0 | 1 => self.run(&graph.at(old.id), proceed),
            2 if old.id != now.id => return self.update(&graph.at(old.id), &old.values),
            3 if now.next.len() == now.tasks.len() => return self.update(&graph, &now.values),
            4 => return graph.prune(1 + self.dice.roll(40) as usize).map(drop).unwrap(),
            5 => {
                let input = self.input();
                self.run(&graph.at(old.id), input)
            }
            6 | 7 if self.stored.iter().any(|at| !at.interrupts.is_empty()) => {
                let asking: Vec<_> = self.stored.iter().filter(|at| !at.interrupts.is_empty()).collect();
                let at = asking[self.dice.roll(asking.len() as u64) as usize];
                self.run(&graph.at(at.id), Command::answer(at.interrupts[0].id, "forked"))
            }
            8 | 9 if !self.inner.is_empty() => {
                let at = self.inner[self.dice.roll(self.inner.len() as u64) as usize];
                match self.run(&graph.at(at), proceed) {
                    // `exit` durability did not store the step around it.
                    Err(Error::UnknownCheckpoint { .. }) => Ok(()),
                    result => result,
                }
            }
            _ if !now.interrupts.is_empty() => {
                let answer = Command::answer(now.interrupts[0].id, self.dice.word());
                let answer = self.maybe_edit(answer);
                self.run(&graph, answer)
            }
            _ if !now.next.is_empty() => self.run(&graph, proceed),
            _ => {
                let input = self.input();
                self.run(&graph, input)
            }
        };
        result.unwrap();
    }

    /// Loads the root's history and that of its latest subgraphs, and says how many checkpoints it compared.
    fn compare(&mut self) -> usize {
        self.stored = history(&self.graph);
        for snapshot in &self.stored {
            assert_eq!(view(snapshot), self.seen[&snapshot.id], "at {}", snapshot.id);
            assert_eq!(snapshot.values.remembered, snapshot.values.visits, "the keeper has another branch's memory");
        }
        let alone = self.stored[self.dice.roll(self.stored.len() as u64) as usize].id;
        assert_eq!(view(&self.graph.at(alone).get_state().unwrap()), self.seen[&alone]);
        self.inner.clear();
        for namespace in std::mem::take(&mut self.namespaces).into_values() {
            for snapshot in history(&self.graph.inside(&namespace).unwrap()) {
                // A fork of the whole run copies subgraphs that have ended, and nothing streams those again.
                let Some(seen) = self.seen.get(&snapshot.id) else {
                    assert_eq!(snapshot.source, Source::Fork);
                    continue;
                };
                assert_eq!(view(&snapshot), *seen, "at {} in {namespace}", snapshot.id);
                self.inner.extend((snapshot.id > self.stored[0].id).then_some(snapshot.id));
            }
        }
        self.stored.len() + self.inner.len()
    }
}

pub fn check(rig: &Rig, seed: u64) {
    println!("seed {seed}");
    let graph = Busy::new().shared_saver(rig.saver.clone()).thread(format!("seed {seed}"));
    let (seen, namespaces, stored, inner) = Default::default();
    let mut model = Model { graph: graph.clone(), dice: Dice(seed), seen, namespaces, stored, inner };
    let input = model.input();
    model.run(&graph, input).unwrap();
    let mut compared = model.compare();
    for _ in 0..60 {
        model.act();
        compared += model.compare();
    }
    assert!(compared > 300, "only {compared} checkpoints were compared");
}

/// `PREGEL_MODEL_SEEDS` asks for a longer search.
#[test]
fn history_holds_the_states_that_the_runs_had() {
    let seeds = std::env::var("PREGEL_MODEL_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    for seed in 1..=seeds {
        check(&Rig::on(Arc::new(MemorySaver::new())), seed);
    }
}

#[test]
fn history_holds_them_on_sqlite_too() {
    let folder = tempfile::tempdir().unwrap();
    check(&Rig::on(Arc::new(SqliteSaver::open(folder.path().join("threads.db")).unwrap())), 0);
}
