//! Which boxes and arrows a wiring table comes to, apart from any notation.

use std::collections::BTreeMap;

use crate::wiring::{Body, Node, NodeId, Presence, START, START_NAME, Wiring};

const END_NAME: &str = "__end__";

pub(super) struct Sketch<'a> {
    /// The shapes of one subgraph are next to each other.
    pub(super) shapes: Vec<Shape<'a>>,
    /// By source and target, which are positions in `shapes`.
    pub(super) arrows: BTreeMap<(usize, usize), Arrow<'a>>,
}

pub(super) struct Shape<'a> {
    /// The expanded subgraphs around it, outermost first.
    pub(super) path: Vec<&'a str>,
    /// The name of the graph that it is in.
    pub(super) graph: &'a str,
    pub(super) role: Role<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Start,
    End,
    Node(&'a Node<'a>),
    /// A node's error handler.
    Handler(&'a Node<'a>, &'a Body<'a>),
}

/// Every way in which one shape starts another.
#[derive(Default)]
pub(super) struct Arrow<'a> {
    pub(super) line: Line,
    pub(super) labels: Vec<&'a str>,
}

/// Of two ways between the same shapes, the later one here is drawn.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Line {
    #[default]
    Conditional,
    Join,
    Plain,
}

/// Where arrows arrive at a node and where they leave it. They differ for an expanded subgraph.
#[derive(Clone, Copy)]
struct Ports {
    entry: usize,
    exit: usize,
}

/// One graph while it is drawn.
struct Level<'a> {
    wiring: &'a Wiring<'a>,
    ports: Vec<Ports>,
    end: usize,
    /// By channel.
    subscribers: Vec<Vec<NodeId>>,
}

impl Shape<'_> {
    /// Its id in LangGraph.
    pub(super) fn id(&self) -> String {
        let name = match self.role {
            Role::Start => START_NAME.to_owned(),
            Role::End => END_NAME.to_owned(),
            Role::Node(node) => node.name.to_owned(),
            Role::Handler(node, _) => format!("__error_handler__{}", node.name),
        };
        self.path.iter().copied().chain([&*name]).collect::<Vec<_>>().join(":")
    }
}

impl Line {
    fn taken(always: bool) -> Self {
        if always { Line::Plain } else { Line::Conditional }
    }
}

impl<'a> Sketch<'a> {
    pub(super) fn new(wiring: &'a Wiring<'a>, depth: usize) -> Self {
        let mut sketch = Sketch { shapes: Vec::new(), arrows: BTreeMap::new() };
        sketch.add_graph(wiring, depth);
        sketch
    }

    /// Gives the functions that may command the parent, with their shapes.
    fn add_graph(&mut self, wiring: &'a Wiring<'a>, depth: usize) -> Vec<(usize, &'a Body<'a>)> {
        let start = self.add_shape(wiring, Role::Start);
        let mut ports = vec![Ports { entry: start, exit: start }];
        let (mut handlers, mut commands) = (Vec::new(), Vec::new());
        let mut subscribers = vec![Vec::new(); wiring.channels.len()];
        for (id, node) in wiring.nodes.iter().enumerate().skip(1) {
            ports.push(match node.subgraph.filter(|_| depth > 0) {
                Some(subgraph) => self.add_subgraph(node.name, subgraph.wiring, depth - 1, &mut commands),
                None => {
                    let shape = self.add_shape(wiring, Role::Node(node));
                    Ports { entry: shape, exit: shape }
                }
            });
            handlers.extend(node.handler.map(|body| (id, self.add_shape(wiring, Role::Handler(node, body)), body)));
            node.body.subscribe.iter().for_each(|&channel| subscribers[channel].push(id));
        }
        let level = Level { wiring, ports, end: self.add_shape(wiring, Role::End), subscribers };

        for (channel, declared) in wiring.channels.iter().enumerate() {
            if declared.input != Presence::No {
                self.notify(&level, start, channel, declared.input == Presence::Required);
            }
        }
        for (id, node) in wiring.nodes.iter().enumerate() {
            self.leave_node(&level, id, node);
        }
        for join in wiring.joins {
            for &source in join.sources {
                self.connect(level.ports[source].exit, level.ports[join.target].entry, Line::Join, None);
            }
        }
        for &(_, shape, body) in &handlers {
            self.write(&level, shape, body);
            self.route(&level, shape, body, &[]);
        }

        let exits = level.ports.iter().skip(1).map(|ports| ports.exit);
        for shape in exits.chain(handlers.iter().map(|&(_, shape, _)| shape)) {
            if self.leaving(shape).next().is_none() {
                self.connect(shape, level.end, Line::Plain, None);
            }
        }
        // Parent commands and failures come last, because they leave a node's ordinary way out as it is.
        for (shape, body) in commands {
            self.command(&level, shape, body);
        }
        for (ports, node) in
            level.ports.iter().zip(wiring.nodes).filter(|(_, node)| node.subgraph.is_some() && depth == 0)
        {
            self.route(&level, ports.exit, &node.body, node.each);
        }
        for &(node, shape, _) in &handlers {
            self.connect(level.ports[node].exit, shape, Line::Conditional, Some("error"));
        }

        let bodies = level.ports.iter().zip(wiring.nodes).map(|(ports, node)| (ports.exit, &node.body));
        let functions = bodies.chain(handlers.into_iter().map(|(_, shape, body)| (shape, body)));
        functions.filter(|(_, body)| body.parent.is_some()).collect()
    }

    /// As in LangGraph, the child's start and end are left out where one node can stand for them.
    fn add_subgraph(
        &mut self,
        name: &'a str,
        wiring: &'a Wiring<'a>,
        depth: usize,
        commands: &mut Vec<(usize, &'a Body<'a>)>,
    ) -> Ports {
        let mut child = Sketch { shapes: Vec::new(), arrows: BTreeMap::new() };
        let asks = child.add_graph(wiring, depth);
        let end = child.shapes.len() - 1;
        let entry = child.stand_in(START, |(source, target)| (source, target)).filter(|&shape| shape != end);
        let exit = child.stand_in(end, |(source, target)| (target, source)).filter(|&shape| shape != START);
        let kept = usize::from(entry.is_some())..end + usize::from(exit.is_none());

        let base = self.shapes.len();
        let place = |shape: usize| base + shape - kept.start;
        self.shapes.extend(child.shapes.drain(kept.clone()).map(|mut shape| {
            shape.path.insert(0, name);
            shape
        }));
        let inner = child.arrows.into_iter().filter(|((from, to), _)| kept.contains(from) && kept.contains(to));
        self.arrows.extend(inner.map(|((from, to), arrow)| ((place(from), place(to)), arrow)));
        commands.extend(asks.into_iter().map(|(shape, body)| (place(shape), body)));
        Ports { entry: place(entry.unwrap_or(START)), exit: place(exit.unwrap_or(end)) }
    }

    /// The only neighbour of `terminal`, if it has no other arrow on that side. `outward` puts the end of an arrow
    /// that is nearer to the terminal first.
    fn stand_in(&self, terminal: usize, outward: fn((usize, usize)) -> (usize, usize)) -> Option<usize> {
        let arrows = || self.arrows.keys().copied().map(outward);
        let (_, neighbour) = arrows().find(|&(near, _)| near == terminal)?;
        (arrows().filter(|&(near, far)| near == terminal || far == neighbour).count() == 1).then_some(neighbour)
    }

    fn add_shape(&mut self, wiring: &'a Wiring<'a>, role: Role<'a>) -> usize {
        self.shapes.push(Shape { path: Vec::new(), graph: wiring.name, role });
        self.shapes.len() - 1
    }

    fn leaving(&self, shape: usize) -> impl Iterator {
        self.arrows.range((shape, 0)..(shape + 1, 0))
    }

    fn connect(&mut self, source: usize, target: usize, line: Line, label: Option<&'a str>) {
        let arrow = self.arrows.entry((source, target)).or_default();
        arrow.line = arrow.line.max(line);
        arrow.labels.extend(label.filter(|label| !arrow.labels.contains(label)));
    }

    fn leave_node(&mut self, level: &Level<'a>, id: NodeId, node: &'a Node<'a>) {
        let shape = level.ports[id].exit;
        for &target in node.edges {
            self.connect(shape, level.ports[target].entry, Line::Plain, None);
        }
        if node.ends {
            self.connect(shape, level.end, Line::Plain, None);
        }
        self.write(level, shape, &node.body);
        for body in node.routers.iter().chain(node.subgraph.is_none().then_some(&node.body)) {
            self.route(level, shape, body, node.each);
        }
    }

    fn write(&mut self, level: &Level<'a>, shape: usize, body: &Body<'a>) {
        body.writes.iter().for_each(|write| self.notify(level, shape, write.channel, write.always));
    }

    fn notify(&mut self, level: &Level<'a>, shape: usize, channel: usize, always: bool) {
        let name = level.wiring.channels[channel].name;
        for &subscriber in &level.subscribers[channel] {
            self.connect(shape, level.ports[subscriber].entry, Line::taken(always), Some(name));
        }
    }

    fn route(&mut self, level: &Level<'a>, shape: usize, body: &Body<'a>, each: &[NodeId]) {
        for &target in body.goto {
            self.connect(shape, level.ports[target].entry, Line::Conditional, None);
        }
        for target in body.send {
            let label = if each.contains(target) { "each" } else { "Send" };
            self.connect(shape, level.ports[*target].entry, Line::Conditional, Some(label));
        }
        if body.may_end || body.parent.is_some() {
            self.connect(shape, level.end, Line::Conditional, None);
        }
    }

    /// The arrows from a function in an expanded subgraph to the nodes of its parent.
    fn command(&mut self, level: &Level<'a>, shape: usize, body: &Body<'a>) {
        let Some(parent) = body.parent else { return };
        for (names, label) in [(parent.goto, None), (parent.send, Some("Send"))] {
            for name in names {
                if let Some(target) = level.wiring.nodes.iter().position(|node| node.name == *name) {
                    self.connect(shape, level.ports[target].entry, Line::Conditional, label);
                }
            }
        }
    }
}
