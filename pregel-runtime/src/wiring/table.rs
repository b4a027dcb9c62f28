//! The wiring table: plain data that says what a graph is, apart from its code and its values.

/// A position in [`Wiring::channels`].
pub type ChannelId = usize;
/// A position in [`Wiring::nodes`].
pub type NodeId = usize;

/// The node that takes the input and the entry edges. It runs only in a graph with `edges`.
pub const START: NodeId = 0;
/// Its name.
pub const START_NAME: &str = "__start__";

/// Everything that is known about a graph before it runs.
#[derive(Clone, Copy, Debug)]
pub struct Wiring<'a> {
    /// The graph's name.
    pub name: &'a str,
    /// In the order of their declaration.
    pub channels: &'a [Channel<'a>],
    /// [`START`], then the user's nodes by name, which is the order in which their writes are folded.
    pub nodes: &'a [Node<'a>],
    /// The edges with several sources.
    pub joins: &'a [Join<'a>],
    /// Whether the graph has an `edges` block. If so, a `__start__` step writes the input.
    pub has_edges: bool,
}

/// One channel.
#[derive(Clone, Copy, Debug)]
pub struct Channel<'a> {
    /// The name of its field.
    pub name: &'a str,
    /// Its name in checkpoints, which `#[was]` keeps through a rename.
    pub key: &'a str,
    /// How it takes writes, and how long it keeps them.
    pub kind: Kind<'a>,
    /// Whether a caller gives it.
    pub input: Presence,
    /// Whether a caller gets it.
    pub output: Presence,
    /// Whether it was declared with `= value`. A reducer holds a value from the start even without one.
    pub has_default: bool,
    /// Whether each new input puts it back to its default, or empties it.
    pub resets: bool,
    /// The hazards allowed on it.
    pub allow: &'a [Hazard],
}

/// How a channel takes writes, and how long it keeps them.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    /// One write a step, kept until the next.
    LastValue,
    /// The last of a step's writes, kept for one step.
    AnyValue,
    /// One write a step, kept for one step.
    Ephemeral,
    /// One write a step, kept until the call ends and never stored.
    Untracked,
    /// The items of every write. Writing no items leaves it empty and triggers nobody.
    Topic {
        /// Whether the items outlive the step after their own.
        accumulate: bool,
    },
    /// Every write is folded into the value.
    Reducer,
    /// Takes names, and triggers its subscribers once it has them all. It cannot be read.
    Barrier(Names<'a>),
}

/// The names that a barrier waits for.
#[derive(Clone, Copy, Debug)]
pub enum Names<'a> {
    /// Those written in the graph.
    Fixed(&'a [&'a str]),
    /// Those that a `Vec<String>` channel holds.
    From(ChannelId),
}

/// Whether a channel is part of the input, or of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It is not.
    No,
    /// It is, as an `Option`.
    Optional,
    /// It is, and must hold a value.
    Required,
}

/// One node, with the edges that leave it.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    /// Its name in this graph.
    pub name: &'a str,
    /// Its name in checkpoints, which `#[was]` keeps through a rename.
    pub key: &'a str,
    /// What its function, or its subgraph, reads, writes and starts.
    pub body: Body<'a>,
    /// The nodes that its plain edges trigger.
    pub edges: &'a [NodeId],
    /// Whether it has an edge to `END`.
    pub ends: bool,
    /// Its conditional edges. They run after the body and see its writes. They write nothing.
    pub routers: &'a [Body<'a>],
    /// The `worker` of each `this -> each(worker)`. In a step that runs this node and sends nothing to that
    /// worker, the worker's plain edges and joins fire as if it had run.
    pub each: &'a [NodeId],
    /// Whether, once triggered, it waits for a step that triggers and sends nothing else.
    pub deferred: bool,
    /// What runs in the same step if the body fails. Its writes and routes then stand in for those of the body,
    /// and the node's edges, joins and routers do not fire.
    pub handler: Option<&'a Body<'a>>,
    /// The graph that it runs, if it is one.
    pub subgraph: Option<Subgraph<'a>>,
    /// Whether every run pauses before it.
    pub interrupt_before: bool,
    /// Whether every run pauses after it.
    pub interrupt_after: bool,
    /// Whether a half-met join into it may wait for a later run. Otherwise the run ends with an error.
    pub waits_across_runs: bool,
    /// The hazards allowed on it.
    pub allow: &'a [Hazard],
}

/// What one function declares: a node, a router or an error handler.
#[derive(Clone, Copy, Debug)]
pub struct Body<'a> {
    /// The function's name.
    pub name: &'a str,
    /// The channels whose writes trigger it. Any one suffices.
    pub subscribe: &'a [ChannelId],
    /// Its channel parameters. For a subgraph, the inputs that it takes from its parent unless a Send starts it.
    pub reads: &'a [Read],
    /// What it returns. For a subgraph, the outputs that it hands back and the writes of its parent commands.
    pub writes: &'a [Write],
    /// One bit for each of `writes` that is made whenever the function writes or routes at all, if it returns an
    /// `Option` around everything. Otherwise zero.
    pub together: u64,
    /// The nodes that it may trigger.
    pub goto: &'a [NodeId],
    /// The nodes that it may send a payload.
    pub send: &'a [NodeId],
    /// Whether `END` is among its targets.
    pub may_end: bool,
    /// How many of its targets (`END` and parent commands included) one call picks.
    pub picks: Picks,
    /// What it may ask of the enclosing graph. Asking ends this one.
    pub parent: Option<Parent<'a>>,
    /// Whether it has a `#[payload]` parameter, so that only a Send can start it. False for a subgraph.
    pub takes_payload: bool,
    /// Whether it has a `Ctx` or `AsyncCtx` parameter.
    pub takes_ctx: bool,
    /// Whether it is an `async fn`, or a subgraph with one.
    pub is_async: bool,
}

/// A parameter that reads a channel.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    /// The channel.
    pub channel: ChannelId,
    /// Whether the task fails if the channel is empty.
    pub required: bool,
}

/// A return value that writes a channel.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// The channel.
    pub channel: ChannelId,
    /// Whether every call that succeeds writes it.
    pub always: bool,
}

/// How many targets a function picks, as its return type says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Picks {
    /// `Goto`
    One,
    /// `Option<Goto>`, or a function without targets.
    AtMostOne,
    /// `Vec<Goto>` or an array: none, one or several, and a Send target any number of times.
    Any,
}

/// The names that a parent command may use. They belong to whichever graph mounts this one.
#[derive(Clone, Copy, Debug)]
pub struct Parent<'a> {
    /// Nodes that it may trigger.
    pub goto: &'a [&'a str],
    /// Nodes that it may send a payload.
    pub send: &'a [&'a str],
    /// Channels that it may write.
    pub write: &'a [&'a str],
}

/// An edge that fires once every source has run, in the same step or not.
#[derive(Clone, Copy, Debug)]
pub struct Join<'a> {
    /// The nodes that it waits for.
    pub sources: &'a [NodeId],
    /// The node that it triggers.
    pub target: NodeId,
}

/// A graph mounted as a node. An input or output of the child is shared with the parent's channel that `map`
/// names for it, or else with the parent's channel of the same name, if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Subgraph<'a> {
    /// The child.
    pub wiring: &'a Wiring<'a>,
    /// A channel of the child, and the parent's channel for it.
    pub map: &'a [(&'a str, ChannelId)],
    /// What the child remembers.
    pub memory: Memory,
}

/// What a subgraph remembers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Memory {
    /// Each task starts afresh, and goes on from its own checkpoints after a pause or failure.
    #[default]
    PerTask,
    /// Its channels last for the whole thread.
    PerThread,
    /// It stores no checkpoints, so it starts over after a pause or failure.
    None,
}

/// Wiring that is legal but usually a mistake. `#[allow(..)]` on a node or channel accepts one by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hazard {
    /// `unreachable`: no run can reach the node.
    Unreachable,
    /// `never_written`: the channel is read or an output, and nothing writes it.
    NeverWritten,
    /// `endless_cycle`: the node is on a cycle with no way out.
    EndlessCycle,
    /// `shares_nothing`: the subgraph shares no channel with its parent.
    SharesNothing,
    /// `runs_twice`: one fan-out reaches the node along paths of different length.
    RunsTwice,
    /// `half_met_join`: a router or goto can leave a join into the node half met.
    HalfMetJoin,
    /// `write_conflict`: tasks that can share a step write this single-writer channel.
    WriteConflict,
    /// `goto_and_edges`: the node has both a goto and plain edges, which add up.
    GotoAndEdges,
}

impl Wiring<'_> {
    /// Whether any of its functions is `async`, in a subgraph too.
    pub fn is_async(&self) -> bool {
        let is_async =
            |node: &Node<'_>| node.routers.iter().chain(node.handler).chain([&node.body]).any(|body| body.is_async);
        self.nodes.iter().any(is_async)
    }
}

impl Subgraph<'_> {
    /// The parent's channel that this channel of the child is shared with.
    pub fn shared(&self, parent: &Wiring<'_>, channel: ChannelId) -> Option<ChannelId> {
        let inner = &self.wiring.channels[channel];
        let mapped = self.map.iter().find(|(name, _)| *name == inner.name).map(|(_, outer)| *outer);
        let outer = mapped.or_else(|| parent.channels.iter().position(|outer| outer.name == inner.name));
        outer.filter(|_| inner.input != Presence::No || inner.output != Presence::No)
    }
}

impl Kind<'_> {
    /// Whether two writes in one step conflict.
    pub const fn is_single_writer(&self) -> bool {
        matches!(self, Kind::LastValue | Kind::Ephemeral | Kind::Untracked)
    }

    /// Whether a step that does not write it empties it.
    pub const fn lasts_one_step(&self) -> bool {
        matches!(self, Kind::AnyValue | Kind::Ephemeral | Kind::Topic { accumulate: false })
    }

    /// Whether a write adds to the value of earlier steps.
    pub const fn accumulates(&self) -> bool {
        matches!(self, Kind::Reducer | Kind::Topic { accumulate: true })
    }
}

impl Body<'_> {
    /// A body that does nothing.
    pub const EMPTY: Body<'static> = Body {
        name: "",
        subscribe: &[],
        reads: &[],
        writes: &[],
        together: 0,
        goto: &[],
        send: &[],
        may_end: false,
        picks: Picks::AtMostOne,
        parent: None,
        takes_payload: false,
        takes_ctx: false,
        is_async: false,
    };
}

impl<'a> Node<'a> {
    /// A node with no edges and no options.
    pub const fn new(name: &'a str, body: Body<'a>) -> Self {
        Node {
            name,
            key: name,
            body,
            edges: &[],
            ends: false,
            routers: &[],
            each: &[],
            deferred: false,
            handler: None,
            subgraph: None,
            interrupt_before: false,
            interrupt_after: false,
            waits_across_runs: false,
            allow: &[],
        }
    }
}

impl<'a> Channel<'a> {
    /// A channel that is neither input nor output and has no options.
    pub const fn new(name: &'a str, kind: Kind<'a>) -> Self {
        let (input, output) = (Presence::No, Presence::No);
        Channel { name, key: name, kind, input, output, has_default: false, resets: false, allow: &[] }
    }
}
