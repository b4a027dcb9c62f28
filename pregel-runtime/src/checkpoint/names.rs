//! Between the engine's positions and stored names. Every rename, migration and mismatch is decided here.

use std::any::Any;

use super::record::{Blob, Name, OpenJoin, Plan, Planned, Route, Stored, StoredWrite, TaskKey};
use crate::channel::{Codec, Migration, Ops, Value, pack};
use crate::engine::{Cause, Effect, Engine, Layout, Stage, Task};
use crate::error::Error;
use crate::wiring::{ChannelId, Kind, Memory, NodeId, START};

/// Encodes for one graph.
#[derive(Clone, Copy)]
pub(crate) struct Writer {
    pub(crate) layout: &'static Layout,
    pub(crate) max_bytes: usize,
}

/// Decodes for one graph.
#[derive(Clone, Copy)]
pub(crate) struct Resolver(pub(crate) &'static Layout);

pub(crate) fn is_stored(layout: &Layout, channel: ChannelId) -> bool {
    !matches!(layout.wiring.channels[channel].kind, Kind::Untracked)
}

pub(super) fn has_memory(layout: &Layout, node: NodeId, memory: Memory) -> bool {
    layout.wiring.nodes[node].subgraph.is_some_and(|subgraph| subgraph.memory == memory)
}

pub(crate) fn task_key(layout: &Layout, task: &Task) -> TaskKey {
    TaskKey { node: layout.wiring.nodes[task.node].key.into(), send: task.send() }
}

/// A channel's migrations lead to the type of its value, so they leave alone a write that has another type.
fn migrations(ops: &Ops, whole: bool) -> &'static [Migration] {
    if ops.codec(whole).is_for_same_type(ops.value) { ops.migrations } else { &[] }
}

/// Most of a plan's lists are empty, and then cost no call.
#[inline(always)]
fn list<T, U>(items: &[T], each: impl Fn(&T) -> U) -> Vec<U> {
    if items.is_empty() { Vec::new() } else { items.iter().map(each).collect() }
}

impl Writer {
    pub(crate) fn channel(self, channel: ChannelId) -> Name {
        self.layout.wiring.channels[channel].key.into()
    }

    fn node(self, node: NodeId) -> Name {
        self.layout.wiring.nodes[node].key.into()
    }

    fn blob(self, name: &'static str, codec: &Codec, version: usize, value: Option<&dyn Any>) -> Result<Blob, Error> {
        let bytes = value.ok_or_else(|| "it is empty".to_owned()).and_then(|v| pack::encode(codec, v, self.max_bytes));
        let bytes = bytes.map_err(|reason| Error::Unstorable { graph: self.layout.wiring.name, name, reason })?;
        Ok(Blob { version: version as u32, bytes })
    }

    /// A channel's whole value, or one write to it.
    pub(crate) fn value(self, channel: ChannelId, whole: bool, value: Option<&dyn Any>) -> Result<Blob, Error> {
        let ops = &self.layout.channels[channel];
        self.blob(self.layout.wiring.channels[channel].name, ops.codec(whole), migrations(ops, whole).len(), value)
    }

    fn payload(self, node: NodeId, value: &Value) -> Result<Blob, Error> {
        let payload = &self.layout.payloads[node];
        let codec = payload.codec.expect("a Send reaches only a node with a payload");
        self.blob(self.layout.wiring.nodes[node].name, codec, payload.migrations.len(), value.peek())
    }

    pub(crate) fn writes(self, effects: &[Effect]) -> Result<Vec<StoredWrite>, Error> {
        self.writes_to(effects, |channel| is_stored(self.layout, channel))
    }

    pub(crate) fn writes_to(
        self,
        effects: &[Effect],
        keep: impl Fn(ChannelId) -> bool,
    ) -> Result<Vec<StoredWrite>, Error> {
        let mut writes = Vec::with_capacity(effects.iter().filter(|e| matches!(e, Effect::Write { .. })).count());
        for effect in effects {
            if let &Effect::Write { channel, overwrite, ref value } = effect
                && keep(channel)
            {
                let value = self.value(channel, overwrite, value.peek())?;
                writes.push(StoredWrite { channel: self.channel(channel), overwrite, value });
            }
        }
        Ok(writes)
    }

    pub(crate) fn routes(self, effects: &[Effect]) -> Result<Vec<Route>, Error> {
        let mut routes = Vec::new();
        for effect in effects {
            match effect {
                Effect::Goto(node) => routes.push(Route::Goto(self.node(*node))),
                Effect::Send { node, payload } => {
                    routes.push(Route::Send(self.node(*node), self.payload(*node, payload)?))
                }
                Effect::Handled => routes.push(Route::Handled),
                _ => {}
            }
        }
        Ok(routes)
    }

    pub(crate) fn effects(self, effects: &[Effect]) -> Result<Stored, Error> {
        let mut stored = Stored { writes: self.writes(effects)?, routes: self.routes(effects)? };
        if stored.writes.is_empty() && effects.iter().any(|effect| matches!(effect, Effect::Write { .. })) {
            stored.routes.push(Route::Untracked);
        }
        Ok(stored)
    }

    fn input(self, effects: &[Effect]) -> Result<Stored, Error> {
        let keep = |channel| is_stored(self.layout, channel) || self.layout.channels[channel].stores_input;
        Ok(Stored { writes: self.writes_to(effects, keep)?, routes: self.routes(effects)? })
    }

    pub(crate) fn plan(self, engine: &Engine) -> Result<Plan, Error> {
        let wiring = self.layout.wiring;
        let nodes = |nodes: &[NodeId]| list(nodes, |&node| self.node(node));
        let mut tasks = Vec::with_capacity(engine.tasks.len());
        for task in &engine.tasks {
            let payload = task.payload.as_ref().map(|payload| self.payload(task.node, payload)).transpose()?;
            let nested = has_memory(self.layout, task.node, Memory::PerTask);
            tasks.push(Planned {
                node: self.node(task.node),
                cause: task.cause,
                carried: task.carried,
                nested,
                payload,
            });
        }
        let open = |&id: &usize| {
            let sources = || wiring.joins[id].sources.iter().zip(&engine.joins[id].seen);
            let those = |wanted| sources().filter(|(_, seen)| **seen == wanted).map(|(&n, _)| self.node(n)).collect();
            OpenJoin { target: self.node(wiring.joins[id].target), arrived: those(true), missing: those(false) }
        };
        let starts = engine.tasks.first().is_some_and(|task| task.node == START);
        Ok(Plan {
            tasks,
            input: if starts { self.input(engine.effects_of(0))? } else { Stored::default() },
            fresh: list(&engine.fresh, |&channel| self.channel(channel)),
            waiting: nodes(&engine.waiting),
            joins: list(&engine.open_joins, open),
            last: nodes(&engine.last),
            started: nodes(&engine.started),
            remembering: nodes(&engine.index.remembering),
        })
    }
}

impl Resolver {
    pub(crate) fn mismatch(self, name: &str, reason: impl Into<String>) -> Error {
        Error::Mismatch { graph: self.0.wiring.name, name: name.to_owned(), reason: reason.into() }
    }

    /// `found`, or nothing if the name is retired.
    fn known<T>(self, found: Option<T>, key: &str, what: &str) -> Result<Option<T>, Error> {
        if found.is_some() || self.0.retired.contains(&key) {
            return Ok(found);
        }
        let fix =
            format!("if it was renamed, mark it `#[was({key:?})]`; to drop it, mark the graph `#[retired({key:?})]`");
        Err(self.mismatch(key, format!("the thread has {what} of that name and the graph does not; {fix}")))
    }

    pub(crate) fn channel(self, key: &str) -> Result<Option<ChannelId>, Error> {
        let found = self.0.index().channel_by_key.get(key).copied().filter(|&channel| is_stored(self.0, channel));
        self.known(found, key, "a value in a stored channel")
    }

    pub(crate) fn node(self, key: &str) -> Result<Option<NodeId>, Error> {
        self.known(self.0.index().node_by_key.get(key).copied(), key, "pending work for a node")
    }

    fn decode(self, name: &str, codec: &Codec, migrations: &[Migration], blob: &Blob) -> Result<Value, Error> {
        let missed = migrations.get(blob.version as usize..).ok_or_else(|| {
            self.mismatch(
                name,
                format!("its value has been through {} migration(s), more than are listed", blob.version),
            )
        })?;
        let migrated =
            missed.iter().try_fold(std::borrow::Cow::from(&blob.bytes), |bytes, step| step(&bytes).map(Into::into));
        migrated.and_then(|bytes| pack::decode(codec, &bytes)).map_err(|reason| {
            self.mismatch(
                name,
                format!("its value does not decode: {reason}; a changed type takes `#[migrate(function)]`"),
            )
        })
    }

    pub(crate) fn value(self, channel: ChannelId, whole: bool, blob: &Blob) -> Result<Value, Error> {
        let ops = &self.0.channels[channel];
        self.decode(self.0.wiring.channels[channel].name, ops.codec(whole), migrations(ops, whole), blob)
    }

    fn payload(self, node: NodeId, blob: &Blob) -> Result<Value, Error> {
        let (name, payload) = (self.0.wiring.nodes[node].name, &self.0.payloads[node]);
        let codec = payload.codec.ok_or_else(|| self.mismatch(name, "a Send is pending, and it takes no payload"))?;
        self.decode(name, codec, payload.migrations, blob)
    }

    /// A node that something other than a Send starts.
    fn triggered(self, key: &str) -> Result<Option<NodeId>, Error> {
        match self.node(key)? {
            Some(node) if self.0.wiring.nodes[node].body.takes_payload => {
                Err(self.mismatch(key, "it is pending without the payload that it now takes"))
            }
            node => Ok(node),
        }
    }

    pub(crate) fn effects(self, writes: &[StoredWrite], routes: &[Route]) -> Result<Vec<Effect>, Error> {
        let mut effects = Vec::with_capacity(writes.len() + routes.len());
        for write in writes {
            let known = self.0.index().channel_by_key.get(&*write.channel).copied();
            if let Some(channel) = self.known(known, &write.channel, "a write to a channel")? {
                let value = self.value(channel, write.overwrite, &write.value)?;
                effects.push(Effect::Write { channel, overwrite: write.overwrite, value });
            }
        }
        for route in routes {
            effects.extend(match route {
                Route::Goto(key) => self.triggered(key)?.map(Effect::Goto),
                Route::Send(key, blob) => match self.node(key)? {
                    Some(node) => Some(Effect::Send { node, payload: self.payload(node, blob)? }),
                    None => None,
                },
                Route::Handled => Some(Effect::Handled),
                Route::Untracked => None,
            });
        }
        Ok(effects)
    }

    /// Gives an engine that has its values the plan that went with them.
    pub(crate) fn plan(self, plan: &Plan, engine: &mut Engine) -> Result<(), Error> {
        let (index, wiring) = (self.0.index(), self.0.wiring);
        for key in &plan.remembering {
            let remembers = |&node: &NodeId| has_memory(self.0, node, Memory::PerThread);
            self.known(index.node_by_key.get(&**key).copied().filter(remembers), key, "the memory of a subgraph")?;
        }
        engine.fresh.extend(plan.fresh.iter().filter_map(|key| index.channel_by_key.get(&**key)));
        engine.last.extend(plan.last.iter().filter_map(|key| index.node_by_key.get(&**key)));
        engine.started.extend(plan.started.iter().filter_map(|key| index.node_by_key.get(&**key)));
        for key in &plan.waiting {
            engine.waiting.extend(self.triggered(key)?);
        }
        for join in &plan.joins {
            self.join(join, engine)?;
        }
        for planned in &plan.tasks {
            let found =
                if planned.payload.is_some() { self.node(&planned.node)? } else { self.triggered(&planned.node)? };
            let Some(node) = found else { continue };
            let payload = planned.payload.as_ref().map(|blob| self.payload(node, blob)).transpose()?;
            let task = Task { carried: planned.carried, ..Task::new(node, planned.cause, payload) };
            // What an untracked channel triggered is lost with its value.
            let subscribed = wiring.nodes[node].body.subscribe;
            let lost = |channel: &ChannelId| !is_stored(self.0, *channel) && engine.fresh.contains(channel);
            let is_eager = index.eager.contains(&node) && !engine.started.contains(&node);
            if task.cause != Cause::Trigger
                || is_eager
                || !subscribed.iter().any(lost)
                || engine.is_still_triggered(&task)
            {
                engine.tasks.push(task);
            }
        }
        engine.tasks.sort_by_key(|task| (task.send(), task.node));
        if engine.tasks.first().is_some_and(|task| task.node == START) {
            engine.give(0, self.effects(&plan.input.writes, &plan.input.routes)?, Stage::Routing);
        }
        Ok(())
    }

    fn join(self, open: &OpenJoin, engine: &mut Engine) -> Result<(), Error> {
        let Some(target) = self.node(&open.target)? else { return Ok(()) };
        let wiring = self.0.wiring;
        let place =
            |join: usize, key: &Name| wiring.joins[join].sources.iter().position(|&n| wiring.nodes[n].key == key);
        let arrived = || open.arrived.iter().filter(|key| !self.0.retired.contains(&&***key));
        let candidates = self.0.index().nodes[target].joins.iter().copied();
        let fitting = candidates.filter(|&join| arrived().all(|key| place(join, key).is_some()));
        let closeness = |&join: &usize| {
            let shared = open.missing.iter().filter(|key| place(join, key).is_some()).count();
            (shared, std::cmp::Reverse(wiring.joins[join].sources.len()))
        };
        let Some(join) = fitting.max_by_key(closeness) else {
            for key in arrived() {
                self.node(key)?;
            }
            let reason = format!("{:?} arrived at a join into it that the graph no longer has", open.arrived);
            return Err(self.mismatch(&open.target, reason));
        };
        let had_all = open.missing.is_empty();
        for place in arrived().filter_map(|key| place(join, key)) {
            engine.arrive(join, place);
        }
        if !had_all && !engine.joins[join].seen.contains(&false) {
            let reason = format!("a join into it waits for {:?}, which are no longer its sources", open.missing);
            return Err(self.mismatch(&open.target, reason));
        }
        Ok(())
    }
}
