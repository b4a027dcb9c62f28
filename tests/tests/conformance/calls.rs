//! Makes each call of a script through the public API.

use pregel_runtime::prelude::*;
use pregel_runtime::{AnyNode, CheckpointId, Error, Graph, TaskEnd, Untyped};
use serde_json::{Value, json, to_value};

use crate::normal::{self, Numbering};
use crate::remote;
use crate::tally::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Threads,
    Tokio,
    /// Remote runs for `invoke`, where the call can be one, and tokio for the rest.
    Remote,
}

pub struct Script {
    graph: Graph<Untyped>,
    tally: Tally,
    driver: Driver,
    tokio: Option<tokio::runtime::Runtime>,
    /// Keeps this run's threads apart from others in the same saver. Absent without a saver.
    prefix: Option<String>,
    ids: Numbering,
}

fn kind(error: &Error) -> String {
    match error {
        Error::NodeFailed { .. } => "node_failed",
        Error::WriteConflict { .. } | Error::WriteRefused { .. } | Error::Invalid { .. } => "invalid_update",
        Error::AmbiguousUpdate { .. } => "ambiguous_update",
        Error::AmbiguousResume { .. } => "ambiguous_resume",
        Error::RecursionLimit { .. } => "recursion_limit",
        Error::EmptyInput { .. } | Error::UnknownThread { .. } => "empty_input",
        Error::NoSaver => "no_checkpointer",
        Error::NoPendingInterrupt { .. } => "no_pending_interrupt",
        other => return format!("unexpected: {other}"),
    }
    .to_owned()
}

fn failure(part: &Part<Untyped>) -> Option<String> {
    match part {
        Part::TaskFinished(task) => {
            if let TaskEnd::Failed(error) = &task.end {
                Some(kind(error))
            } else {
                None
            }
        }
        Part::Debug { part, .. } | Part::Subgraph { part, .. } => failure(part),
        _ => None,
    }
}

fn nodes(graph: &Graph<Untyped>, names: &Value) -> Vec<AnyNode> {
    names.as_array().into_iter().flatten().map(|name| graph.node(name.as_str().unwrap()).unwrap()).collect()
}

/// The checkpoint with this number, in order of creation.
fn nth(graph: &Graph<Untyped>, number: &Value) -> CheckpointId {
    let ids: Vec<_> = graph.get_state_history(History::all()).map(|snapshot| snapshot.unwrap().id).collect();
    ids[ids.len() - 1 - number.as_u64().unwrap() as usize]
}

impl Script {
    pub fn new(graph: Graph<Untyped>, tally: Tally, driver: Driver, prefix: Option<String>) -> Self {
        let tokio = (driver != Driver::Threads)
            .then(|| tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap());
        Script { graph, tally, driver, tokio, prefix, ids: Numbering::default() }
    }

    /// The call's answer, in normal form.
    pub fn perform(&mut self, call: &Value) -> Value {
        let (mut answer, mut events) = (json!({}), None);
        if let Err(error) = self.answer(call, &mut answer, &mut events) {
            answer["error"] = kind(&error).into();
        }
        let runs = self.tally.take_runs();
        if !runs.is_empty() {
            answer["runs"] = json!(runs);
        }
        let mut answer = self.ids.render(&answer, true);
        if let Some(events) = events {
            answer["events"] = self.ids.events(events, &call["expect"]["events"]);
        }
        answer
    }

    fn answer(&self, call: &Value, answer: &mut Value, events: &mut Option<Vec<Value>>) -> Result<(), Error> {
        let thread = self.prefix.as_ref().map(|prefix| prefix.clone() + call["thread"].as_str().unwrap_or("main"));
        let mut root = thread.map_or_else(|| self.graph.clone(), |thread| self.graph.thread(thread));
        let mut level = root.clone();
        for name in call["in"].as_array().into_iter().flatten() {
            let tasks = level.get_state()?.tasks;
            let task = tasks.iter().find(|task| name == task.node.name()).expect("the subgraph is pending");
            level = level.inside(task.namespace.as_ref().expect("it stores checkpoints"))?;
        }
        let before = call.get("before").map(|number| nth(&level, number));
        if let Some(id) = call.get("from").map(|number| nth(&level, number)) {
            (root, level) = (root.at(id), level.at(id));
        }
        match call["call"].as_str().unwrap() {
            "invoke" => {
                let (graph, command) = (options(root, call), self.command(call)?);
                let output = match (&self.tokio, self.remotely(&graph, call)) {
                    (Some(tokio), Some((caller, workers))) => {
                        match tokio.block_on(remote::invoke(&caller, &workers, command))? {
                            Ok(output) => output,
                            Err(message) => {
                                answer["error"] = remote::kind(&message).into();
                                return Ok(());
                            }
                        }
                    }
                    (Some(tokio), None) => tokio.block_on(graph.invoke_async(command))?,
                    (None, _) => graph.invoke(command)?,
                };
                answer["output"] = to_value(&output.value).unwrap();
                if !output.interrupts.is_empty() {
                    answer["interrupts"] = normal::interrupts(&to_value(&output.interrupts).unwrap());
                }
            }
            "stream" => self.stream(&options(root, call), call, events.insert(Vec::new()))?,
            "get_state" => {
                let subgraphs = call["subgraphs"] == true;
                let state = match (&self.tokio, subgraphs) {
                    (Some(tokio), true) => tokio.block_on(level.get_state_with_subgraphs_async()),
                    (Some(tokio), false) => tokio.block_on(level.get_state_async()),
                    (None, true) => level.get_state_with_subgraphs(),
                    (None, false) => level.get_state(),
                };
                let state = if matches!(state, Err(Error::UnknownThread { .. })) {
                    Value::Null
                } else {
                    to_value(state?).unwrap()
                };
                answer["state"] = normal::snapshot(&state, subgraphs);
            }
            "get_state_history" => {
                let query =
                    call["limit"].as_u64().map_or_else(History::all, |limit| History::all().limit(limit as usize));
                let query = before.into_iter().fold(query, History::before);
                let history = match &self.tokio {
                    Some(tokio) => tokio.block_on(level.get_state_history_async(query))?,
                    None => level.get_state_history(query).collect::<Result<_, _>>()?,
                };
                answer["history"] =
                    history.iter().map(|state| normal::snapshot(&to_value(state).unwrap(), false)).collect();
            }
            _ => {
                let supersteps = call.get("supersteps").cloned().unwrap_or_else(|| json!([[call]]));
                let updates =
                    supersteps.as_array().unwrap().iter().map(|step| update(&level, step.as_array().unwrap()));
                let updates = updates.collect::<Result<Vec<_>, _>>()?;
                let id = match &self.tokio {
                    Some(tokio) => tokio.block_on(level.bulk_update_state_async(updates))?,
                    None => level.bulk_update_state(updates)?,
                };
                answer["checkpoint"] = normal::id("c", &id.to_string().into());
            }
        }
        Ok(())
    }

    /// The handles of the caller and of the workers. An input needs no earlier call, so it can get a saver of its own.
    fn remotely(&self, caller: &Graph<Untyped>, call: &Value) -> Option<(Graph<Untyped>, Graph<Untyped>)> {
        let handles = match self.prefix {
            Some(_) => (caller.clone(), self.graph.clone()),
            None => {
                let saver = call.get("input").map(|_| MemorySaver::new())?;
                (caller.saver(saver.clone()).thread("only"), self.graph.saver(saver))
            }
        };
        let can_be_remote = call["durability"] != "exit" && handles.0.remote().is_ok();
        (self.driver == Driver::Remote && can_be_remote).then_some(handles)
    }

    fn command(&self, call: &Value) -> Result<Command<Untyped>, Error> {
        let mut command = match (call.get("input"), call.get("resume")) {
            (Some(input), _) => Command::input(self.graph.parse_input(input)?),
            (None, Some(answer)) => Command::resume(answer),
            (None, None) => Command::proceed(),
        };
        for (placeholder, answer) in call["resume_map"].as_object().into_iter().flatten() {
            command = command.and_answer(self.ids.raw(placeholder).parse().unwrap(), answer);
        }
        if let Some(update) = call.get("update") {
            command = command.update(self.graph.parse_update(update)?);
        }
        Ok(nodes(&self.graph, &call["goto"]).into_iter().fold(command, Command::goto))
    }

    fn stream(&self, graph: &Graph<Untyped>, call: &Value, events: &mut Vec<Value>) -> Result<(), Error> {
        let names = call["modes"].as_array().map_or(std::slice::from_ref(&call["mode"]), Vec::as_slice);
        let subgraphs = if call["subgraphs"] == true { StreamMode::SUBGRAPHS } else { StreamMode::NONE };
        let modes =
            names.iter().fold(subgraphs, |modes, name| modes | StreamMode::named(name.as_str().unwrap()).unwrap());
        let mut take = |part: Result<Part<Untyped>, Error>| {
            let part = part?;
            let json = match (call["v1"] == true, call.get("modes")) {
                (true, Some(_)) => to_value(part.v1(modes).with_mode()),
                (true, None) => to_value(part.v1(modes)),
                (false, _) => to_value(&part),
            };
            events.push(normal::event(call, &json.unwrap(), failure(&part).as_deref()));
            Ok(())
        };
        let Some(tokio) = &self.tokio else { return graph.stream(self.command(call)?, modes).try_for_each(take) };
        let mut stream = graph.stream_async(self.command(call)?, modes);
        std::iter::from_fn(|| tokio.block_on(stream.next())).try_for_each(&mut take)
    }
}

fn options(mut graph: Graph<Untyped>, call: &Value) -> Graph<Untyped> {
    if let Some(names) = call.get("interrupt_before") {
        graph = graph.interrupt_before(nodes(&graph, names));
    }
    if let Some(names) = call.get("interrupt_after") {
        graph = graph.interrupt_after(nodes(&graph, names));
    }
    if let Some(limit) = call["recursion_limit"].as_u64() {
        graph = graph.recursion_limit(limit as usize);
    }
    graph.durability(
        call.get("durability").map_or(Durability::Async, |name| serde_json::from_value(name.clone()).unwrap()),
    )
}

/// One superstep. Our types cannot say a superstep of several updates in which one names no node.
fn update(graph: &Graph<Untyped>, step: &[Value]) -> Result<StateUpdate<Untyped>, Error> {
    let nothing = json!({});
    let writes = |update: &Value| graph.parse_update(update.get("values").unwrap_or(&nothing));
    Ok(match (step, step[0]["as_node"].as_str()) {
        ([_], Some("__end__")) => StateUpdate::end(),
        ([_], Some("__copy__")) => StateUpdate::copy(),
        ([update], Some("__input__")) => StateUpdate::input(graph.parse_input(&update["values"])?),
        ([update], None) => StateUpdate::values(writes(update)?),
        _ => {
            let named =
                |update: &Value| Ok((graph.node(update["as_node"].as_str().unwrap_or_default())?, writes(update)?));
            StateUpdate::as_nodes(step.iter().map(named).collect::<Result<Vec<_>, Error>>()?)
        }
    })
}
