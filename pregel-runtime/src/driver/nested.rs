//! A graph inside a task: mounted as its node, or called from its body. Both nest the same way.

use std::pin::{Pin, pin};
use std::sync::Arc;

use super::level::{Core, Level};
use super::observed::Child;
use super::perform::Job;
use super::site::{Seed, Site};
use super::sprint::Sprint;
use crate::checkpoint::{Loaded, MAX_SEQ, Reader, Recent, Recorder, Writer};
use crate::engine::{Pooled, Position, Segment, TaskId};
use crate::error::{At, Error};
use crate::task::{Executor, Flow, Halt, Host, Mount, Program, Session, TaskContext, Watch};
use crate::wiring::Memory;

/// How a child relates to the task that runs it.
struct Nest {
    at: At,
    owner: TaskId,
    memory: Memory,
    /// Whether the task has run before, so that the child may be under way.
    may_resume: bool,
    keeps_additions: bool,
    /// Whether the child has had a head start.
    is_begun: bool,
}

/// Runs a node that is a graph, and gives the job its output or its parent command.
pub(super) async fn run_subgraph(
    site: &Site<'_>,
    job: &mut Job,
    mount: &'static Mount,
    attempt: u32,
    watch: Option<&Arc<Watch>>,
) -> Flow {
    let (who, alone, host) = (job.who, site.alone && job.lone, site.host);
    let node = &site.layout().wiring.nodes[who.node];
    let (load, mut engine) = (job.load(), Pooled::new(&mount.child.layout));
    match (&mut load.payload, site.layout().payloads[who.node].codec) {
        (Some(payload), _) if site.nodes[who.node].policy.retry.is_empty() && node.handler.is_none() => {
            (mount.child.lower_input)(&mut **payload, &mut engine.effects);
        }
        (Some(payload), Some(codec)) => {
            (mount.child.lower_input)(&mut *codec.duplicate(payload.peek()), &mut engine.effects)
        }
        _ => mount.pass_in(&*load.state, &mut engine.effects),
    }

    let sprints = site.sprints && watch.is_none() && host.permits.is_none() && !mount.child.prepared().has_breakpoints;
    let is_begun = sprints && site.depth < host.options.limits.depth;
    if is_begun {
        engine.added = mount.keeps_additions.then(Vec::new);
        let lent = site.program.lend(who.node, site.context());
        let context = lent.as_ref().unwrap_or(site.context());
        let mut sprint = Sprint::head_start(mount.child, &host.options, context, Some(host), &mut engine)?;
        sprint.run(&mut engine, alone)?;
        if mount.child.prepared().is_async {
            sprint.run_async(&mut engine).await?;
        }
        if sprint.has_finished(&engine) {
            return Ok(mount.pass_out(site.layout(), &mut engine, &mut load.out)?);
        }
    }
    run_child(site, job, mount, (engine, is_begun), attempt, watch).await
}

/// The box ends the recursion of futures.
fn run_child<'a>(
    site: &'a Site<'a>,
    job: &'a mut Job,
    mount: &'static Mount,
    (engine, is_begun): (Pooled, bool),
    attempt: u32,
    watch: Option<&'a Arc<Watch>>,
) -> Pin<Box<dyn Future<Output = Flow> + Send + 'a>> {
    Box::pin(async move {
        let (who, owner, lone) = (job.who, site.id(job.who), job.lone);
        let node = &site.layout().wiring.nodes[who.node];
        let segment = Segment {
            parent: site.namespace.clone(),
            node: node.name.into(),
            key: node.key.into(),
            task: (mount.memory != Memory::PerThread).then_some(owner),
            position: site.position(who.index, 1),
        };
        let inner = Site {
            namespace: segment.into(),
            depth: site.depth + 1,
            modes: site.modes.nested(),
            seed: Seed::Task(owner),
            watch: watch.cloned(),
            alone: site.alone && lone,
            is_mounted: true,
            lent: site.program.lend(who.node, site.context()).or_else(|| site.lent.clone()),
            ..Site::new(site.host, mount.child)
        };

        let load = job.load();
        let memory = if site.memory.is_some() { mount.memory } else { Memory::None };
        let nest = Nest {
            at: site.at(),
            owner,
            memory,
            may_resume: site.resumed || attempt > 1,
            keeps_additions: mount.keeps_additions,
            is_begun,
        };
        let mut child = Level { site: inner, core: Core::new(engine, None) };
        let result = Child::watch(Child::begin(&child.site, site.modes, owner), pin!(child.run_nested(nest))).await;
        match result.map_err(|halt| *halt) {
            Ok(()) => mount.pass_out(site.layout(), &mut child.core.engine, &mut load.out)?,
            Err(Halt::Parent(asks)) => Mount::pass_command(site.layout(), asks, &mut load.out),
            Err(halt) => return Err(Box::new(halt)),
        }
        Ok(())
    })
}

/// Runs a graph that a task's body called. Whatever stops it, short of an error, stops that task too.
pub(super) async fn run_within(
    host: &Arc<Host>,
    program: &'static Program,
    task: &TaskContext,
    engine: Pooled,
) -> Result<Pooled, Error> {
    if host.executor == Executor::Threads {
        task.check_may_block("a blocking run `within` it", "use `invoke_async` or `stream_async`")?;
    }
    host.options.check_labels(program.layout.wiring.name)?;
    let origin = &task.origin;
    let (later, call) = task.next_id(b"graph");
    let owner = if call == 1 { origin.id } else { later };
    let position = Position { within: call as u32, ..origin.position };
    let (parent, node, key) = (origin.namespace.clone(), origin.node.into(), origin.key.into());
    let site = Site {
        namespace: Segment { parent, node, key, task: Some(owner), position }.into(),
        depth: origin.depth + 1,
        modes: if host.owns_events { host.modes } else { host.modes.nested() },
        seed: Seed::Task(owner),
        watch: origin.watch.clone(),
        ..Site::new(host, program)
    };
    if (origin.may_resume || origin.memory.is_none()) && host.has_answers() {
        task.note_answered();
    }
    let memory = if origin.memory.is_some() { Memory::PerTask } else { Memory::None };
    let nest =
        Nest { at: origin.at, owner, memory, may_resume: origin.may_resume, keeps_additions: false, is_begun: false };
    let mut child = Level { site, core: Core::new(engine, None) };
    let outer = if host.owns_events { crate::event::StreamMode::NONE } else { host.modes };
    let result = Child::watch(Child::begin(&child.site, outer, owner), pin!(child.run_nested(nest))).await;
    let Err(halt) = result else { return Ok(child.core.engine) };
    Err(match *halt {
        Halt::Failed(error) if !error.is_refusal() => error,
        halt => task.pass_up(halt, program.layout.wiring.name),
    })
}

impl Level<'_> {
    /// The engine holds the input as effects. It is used unless the task's earlier run of this child can go on.
    async fn run_nested(&mut self, nest: Nest) -> Flow {
        let host = self.site.host;
        if self.site.depth > host.options.limits.depth {
            return Err(Error::LimitPassed { at: nest.at, limit: "depth", max: host.options.limits.depth }.into());
        }
        let mut continues = false;
        if let Some(session) = host.session.get().filter(|_| nest.memory != Memory::None) {
            continues = Box::pin(self.open_nested(session, &nest)).await?;
        } else if nest.is_begun {
            self.take_over();
        } else {
            self.core.engine.added = nest.keeps_additions.then(Vec::new);
            self.limit();
            self.start(0)?;
        }
        self.run(continues).await?;
        if let Some(recorder) =
            self.core.recorder.as_mut().filter(|_| nest.memory == Memory::PerTask && self.site.is_mounted)
        {
            recorder.forget();
        }
        Ok(())
    }

    async fn open_nested(&mut self, session: &Arc<Session>, nest: &Nest) -> Flow<bool> {
        let (host, layout, namespace) = (self.site.host, self.site.layout(), self.site.namespace.stored());
        let mut found = None;
        if nest.may_resume || nest.memory == Memory::PerThread {
            let (session, namespace, owner, may_resume) =
                (session.clone(), namespace.clone(), nest.owner, nest.may_resume);
            let recent = host.options.recent.clone();
            let find = move || find(&session, &recent, &namespace, layout, may_resume.then_some(owner));
            found = host.io(host.session.get().is_some_and(|session| session.journal.blocks()), find).await?;
        }
        let writer = Writer { layout, max_bytes: host.options.limits.value_bytes };
        let mut recorder =
            Recorder::new(session.journal.clone(), namespace, writer, Some(nest.owner), host.options.metadata.clone());
        let Some((loaded, continues)) = found else {
            self.core.engine.added = Some(Vec::new());
            self.core.recorder = Some(Box::new(recorder));
            self.limit();
            return self.start(0).map(|()| false);
        };
        let (engine, notes) = loaded.attach(&mut recorder);
        let mut input = std::mem::replace(&mut self.core, Core::new(engine, Some(Box::new(recorder)))).engine;
        self.limit();
        if continues {
            self.resume(notes)?;
        } else {
            self.core.engine.discard();
            self.core.engine.effects.list.append(&mut input.effects.list);
            self.start(0)?;
        }
        Ok(continues)
    }
}

/// The checkpoint that a child takes up, and whether `resuming`, the task that runs it, left it there.
fn find(
    session: &Session,
    recent: &Recent,
    namespace: &str,
    layout: &'static crate::engine::Layout,
    resuming: Option<TaskId>,
) -> Result<Option<(Loaded, bool)>, Error> {
    let reader = Reader::Claimed(session.journal.clone());
    let latest = reader.latest_on_branch(namespace, MAX_SEQ, session.rewind)?;
    let continues = resuming.is_some() && latest.as_ref().is_some_and(|latest| latest.head.owner == resuming);
    latest.map(|latest| Ok((recent.load(&reader, namespace, layout, latest)?, continues))).transpose()
}
