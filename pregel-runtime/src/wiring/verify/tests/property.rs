//! The verifier against the engine: random tables, run by nodes that do at random whatever their types permit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;

use super::draft::leak;
use super::random::{self, BARRIER_NAMES, PLAIN_CHANNELS};
use crate::Error;
use crate::channel::{self, Cell, Channels, Codec, Ops};
use crate::engine::{Effect, Effects, Engine, Layout, Payload, Pooled, Stage, preview};
use crate::wiring::*;

const TABLES: u64 = 10_000;
const RUNS: usize = 40;
/// Runs of a table that is rejected for what a run might do, until one does it.
const RUNS_TO_BREAK: usize = 1_000;
const MOST_STEPS: usize = 24;
const MOST_TASKS: usize = 24;

/// `PREGEL_TABLES=n` tries more tables, and `--nocapture` shows the figures.
#[test]
fn no_run_breaks_an_accepted_table() {
    let tables = std::env::var("PREGEL_TABLES").map_or(TABLES, |count| count.parse().unwrap());
    let mut accepted = 0;
    // By rule: the tables rejected, and those of them that no run broke.
    let mut rejected = BTreeMap::<String, (u64, u64)>::new();
    let (mut predicted, mut unbroken) = (0, 0);
    for seed in 0..tables {
        let rng = &mut Rng::with_seed(seed);
        let wiring = &leak(vec![random::table(rng)])[0];
        assert_eq!(room(wiring), 512);
        let (rule, layout) = (verify::<512>(wiring).map(|finding| finding.rule), layout(wiring));
        let predicts = matches!(
            rule,
            Some(
                Rule::SureConflict | Rule::ReadBeforeWrite | Rule::Hazard(Hazard::WriteConflict | Hazard::HalfMetJoin)
            )
        );
        let fault = (0..if predicts { RUNS_TO_BREAK } else { RUNS }).find_map(|_| run(layout, rng).err());
        let Some(rule) = rule else {
            assert_eq!(fault, None, "seed {seed}: {wiring:#?}");
            accepted += 1;
            continue;
        };
        let counts = rejected.entry(format!("{rule:?}")).or_default();
        *counts = (counts.0 + 1, counts.1 + u64::from(fault.is_none()));
        predicted += u64::from(predicts);
        unbroken += u64::from(predicts && fault.is_none());
    }
    println!("{accepted} of {tables} tables accepted, and no run broke one");
    for (rule, (count, unbroken)) in rejected {
        println!("{rule}: {count} rejected, of which no run broke {unbroken}");
    }
    assert!(accepted > tables / 10, "too few tables were accepted to show anything");
    assert!(predicted > tables / 5, "too few tables had a fault to show anything");
    assert!(unbroken < predicted / 20, "{unbroken} of {predicted} predicted faults never happened");
}

#[derive(Debug, PartialEq)]
enum Fault {
    EmptyRead(&'static str, ChannelId),
    WriteConflict,
    UnmetJoin,
}

impl From<Box<Error>> for Fault {
    fn from(error: Box<Error>) -> Self {
        match *error {
            Error::WriteConflict { .. } => Fault::WriteConflict,
            Error::UnmetJoin { .. } => Fault::UnmetJoin,
            other => panic!("{other}"),
        }
    }
}

fn run(layout: &'static Layout, rng: &mut Rng) -> Result<(), Fault> {
    let (wiring, mut engine) = (layout.wiring, Pooled::new(layout));
    // Some runs take nearly every option, and some nearly none.
    let mut dice = Dice { eagerness: rng.u8(1..8), rng, wiring };
    for (id, channel) in wiring.channels.iter().enumerate() {
        if channel.input == Presence::Required || (channel.input == Presence::Optional && dice.maybe()) {
            dice.write(id, &mut engine.effects);
        }
    }
    engine.start(0)?;
    for _ in 0..MOST_STEPS {
        if engine.tasks.is_empty() {
            return Ok(engine.check_joins()?);
        }
        let mut exits = engine.tasks.len() > MOST_TASKS;
        for task in 0..engine.tasks.len() {
            let effects = dice.task(&mut engine, task)?;
            exits |= effects.iter().any(|effect| matches!(effect, Effect::Parent(_)));
            engine.give(task, effects, Stage::Done);
        }
        if exits {
            break;
        }
        engine.fold()?;
        engine.advance()?;
    }
    Ok(())
}

struct Dice<'r> {
    rng: &'r mut Rng,
    eagerness: u8,
    wiring: &'static Wiring<'static>,
}

impl Dice<'_> {
    fn maybe(&mut self) -> bool {
        self.rng.u8(..8) < self.eagerness
    }

    fn task(&mut self, engine: &mut Engine, task: usize) -> Result<Vec<Effect>, Fault> {
        let node = &self.wiring.nodes[engine.tasks[task].node];
        let mut effects = Effects::from(engine.take_effects(task));
        require(&node.body, |channel| engine.holds(channel))?;
        if let Some(handler) = node.handler.filter(|_| self.rng.u8(..3) == 0) {
            require(handler, |channel| engine.holds(channel))?;
            effects.list.push(Effect::Handled);
            self.call(handler, &mut effects);
            return Ok(effects.list);
        }
        self.call(&node.body, &mut effects);
        for router in node.routers {
            let own = preview(engine.at(), engine.layout, &*engine.state, &effects.list, router.reads)?;
            let written = |channel| own.iter().find(|(other, _)| *other == channel);
            require(router, |channel| written(channel).map_or(engine.holds(channel), |own| own.1.peek().is_some()))?;
            self.call(router, &mut effects);
        }
        Ok(effects.list)
    }

    fn call(&mut self, body: &Body<'_>, effects: &mut Effects) {
        if body.together != 0 && !self.maybe() {
            return;
        }
        for (position, write) in body.writes.iter().enumerate() {
            if write.always || body.together >> position & 1 == 1 || self.maybe() {
                self.write(write.channel, effects);
            }
        }
        let targets = body.goto.len() + body.send.len();
        let options = targets + usize::from(body.parent.is_some()) + usize::from(body.may_end);
        let picks = match body.picks {
            Picks::One => usize::from(options > 0),
            Picks::AtMostOne => usize::from(options > 0 && self.maybe()),
            Picks::Any => (0..2 * options).filter(|_| self.maybe()).count(),
        };
        for _ in 0..picks {
            match self.rng.usize(..options) {
                pick if pick < body.goto.len() => effects.goto(body.goto[pick]),
                pick if pick < targets => effects.send(body.send[pick - body.goto.len()], Items::new()),
                pick if pick == targets && body.parent.is_some() => effects.parent(crate::engine::Ask::Nothing),
                _ => {}
            }
        }
    }

    fn write(&mut self, channel: ChannelId, effects: &mut Effects) {
        if channel == PLAIN_CHANNELS {
            effects.write(channel, BARRIER_NAMES[self.rng.usize(..2)].to_owned());
        } else {
            effects.write::<Items>(channel, self.maybe().then_some(()).into_iter().collect());
        }
    }
}

fn require(body: &Body<'static>, holds: impl Fn(ChannelId) -> bool) -> Result<(), Fault> {
    let empty = body.reads.iter().find(|read| read.required && !holds(read.channel));
    empty.map_or(Ok(()), |read| Err(Fault::EmptyRead(body.name, read.channel)))
}

type Items = Vec<()>;

#[derive(Default)]
struct State {
    plain: [Option<Items>; PLAIN_CHANNELS],
    barrier: Option<BTreeSet<String>>,
}

impl Channels for State {
    fn cell(&self, channel: usize) -> &dyn Cell {
        self.plain.get(channel).map_or(&self.barrier, |cell| cell)
    }

    fn cell_mut(&mut self, channel: usize) -> &mut dyn Cell {
        self.plain.get_mut(channel).map_or(&mut self.barrier, |cell| cell)
    }

    fn reset(&mut self) {
        *self = State::default();
    }
}

fn layout(wiring: &'static Wiring<'static>) -> &'static Layout {
    static ITEMS: Codec = Codec::stored::<Items>();
    let ops = wiring.channels.iter().map(|channel| {
        let ops = match channel.kind {
            Kind::Reducer => Ops::append::<Items>(&ITEMS),
            Kind::Topic { accumulate } => Ops::topic::<Items>(&ITEMS, accumulate),
            Kind::Barrier(_) => Ops::barrier::<String, Vec<String>>(),
            _ => Ops::replacing(&ITEMS),
        };
        if channel.has_default { ops.starting(|cell| channel::start(cell, Items::new())) } else { ops }
    });
    let payloads = vec![Payload { codec: Some(&ITEMS), migrations: &[] }; wiring.nodes.len()];
    let blank = || Arc::new(State::default()) as _;
    Box::leak(Box::new(Layout::new(wiring, leak(ops.collect()), leak(payloads), &[], blank, &[])))
}
