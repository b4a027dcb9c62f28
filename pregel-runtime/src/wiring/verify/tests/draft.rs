//! Builds wiring tables by name. Nodes and channels come into being when they are first named.

use crate::wiring::*;

pub fn leak<T>(items: Vec<T>) -> &'static [T] {
    Vec::leak(items)
}

pub fn push<T: Copy>(list: &mut &'static [T], item: T) {
    *list = leak([list, &[item][..]].concat());
}

pub struct Draft {
    channels: Vec<Channel<'static>>,
    nodes: Vec<Node<'static>>,
    joins: Vec<Join<'static>>,
    has_edges: bool,
}

/// A graph with edges such as `START -> a -> b c; b c -> d`. Several names before an arrow are a join.
pub fn graph(edges: &str) -> Draft {
    let start = Node::new("START", Body::EMPTY);
    let mut draft = Draft { channels: vec![], nodes: vec![start], joins: vec![], has_edges: !edges.is_empty() };
    for chain in edges.split(';') {
        let stages: Vec<_> = chain.split("->").map(|names| draft.node_ids(names)).collect();
        for pair in stages.windows(2) {
            for &target in pair[1] {
                match pair[0] {
                    [source] => push(&mut draft.nodes[*source].edges, target),
                    sources => draft.joins.push(Join { sources, target }),
                }
            }
        }
    }
    draft
}

impl Draft {
    fn node_ids(&mut self, names: &str) -> &'static [NodeId] {
        let ids = names.split_whitespace().filter(|name| *name != "END").map(|name| {
            self.nodes.iter().position(|node| node.name == name).unwrap_or_else(|| {
                let name = String::leak(name.into());
                self.nodes.push(Node::new(name, Body { name, ..Body::EMPTY }));
                self.nodes.len() - 1
            })
        });
        leak(ids.collect())
    }

    /// Each channel, and whether its name lacks a trailing `?`.
    fn channel_ids(&mut self, names: &str) -> Vec<(ChannelId, bool)> {
        let ids = names.split_whitespace().map(|word| {
            let name = word.trim_end_matches('?');
            let id = self.channels.iter().position(|channel| channel.name == name).unwrap_or_else(|| {
                self.channels.push(Channel::new(String::leak(name.into()), Kind::LastValue));
                self.channels.len() - 1
            });
            (id, name == word)
        });
        ids.collect()
    }

    fn reads_of(&mut self, names: &str) -> &'static [Read] {
        leak(self.channel_ids(names).into_iter().map(|(channel, required)| Read { channel, required }).collect())
    }

    fn writes_of(&mut self, names: &str) -> &'static [Write] {
        leak(self.channel_ids(names).into_iter().map(|(channel, always)| Write { channel, always }).collect())
    }

    pub fn node(mut self, names: &str, change: impl Fn(&mut Node<'static>)) -> Self {
        self.node_ids(names).iter().for_each(|&id| change(&mut self.nodes[id]));
        self
    }

    pub fn channel(mut self, names: &str, change: impl Fn(&mut Channel<'static>)) -> Self {
        self.channel_ids(names).iter().for_each(|&(id, _)| change(&mut self.channels[id]));
        self
    }

    pub fn kind(self, names: &str, kind: Kind<'static>) -> Self {
        self.channel(names, |channel| channel.kind = kind)
    }

    pub fn input(mut self, names: &str) -> Self {
        for (id, required) in self.channel_ids(names) {
            self.channels[id].input = if required { Presence::Required } else { Presence::Optional };
        }
        self
    }

    pub fn output(self, names: &str) -> Self {
        self.channel(names, |channel| channel.output = Presence::Required)
    }

    pub fn reads(mut self, nodes: &str, channels: &str) -> Self {
        let reads = self.reads_of(channels);
        self.node(nodes, |node| node.body.reads = reads)
    }

    pub fn writes(mut self, nodes: &str, channels: &str) -> Self {
        let writes = self.writes_of(channels);
        self.node(nodes, |node| node.body.writes = writes)
    }

    pub fn subscribes(mut self, nodes: &str, channels: &str) -> Self {
        let ids = leak(self.channel_ids(channels).iter().map(|pair| pair.0).collect());
        self.node(nodes, |node| node.body.subscribe = ids)
    }

    pub fn goto(mut self, nodes: &str, picks: Picks, targets: &str) -> Self {
        let (goto, may_end) = (self.node_ids(targets), targets.contains("END"));
        self.node(nodes, |node| node.body = Body { goto, may_end, picks, ..node.body })
    }

    pub fn sends(mut self, nodes: &str, picks: Picks, targets: &str) -> Self {
        let send = self.node_ids(targets);
        let draft = self.node(targets, |node| node.body.takes_payload = node.subgraph.is_none());
        draft.node(nodes, |node| node.body = Body { send, picks, ..node.body })
    }

    pub fn each(mut self, node: &str, worker: &str) -> Self {
        let each = self.node_ids(worker);
        self.sends(node, Picks::Any, worker).node(node, |node| node.each = each)
    }

    /// A router that picks one of `targets`.
    pub fn route(mut self, nodes: &str, targets: &str, reads: &str) -> Self {
        let (goto, reads, may_end) = (self.node_ids(targets), self.reads_of(reads), targets.contains("END"));
        let router = Body { name: "pick", goto, reads, may_end, picks: Picks::One, ..Body::EMPTY };
        self.node(nodes, |node| push(&mut node.routers, router))
    }

    pub fn handler(mut self, nodes: &str, writes: &str, targets: &str) -> Self {
        let (writes, goto) = (self.writes_of(writes), self.node_ids(targets));
        let handler = Body { name: "recover", writes, goto, picks: Picks::One, ..Body::EMPTY };
        self.node(nodes, |node| node.handler = Some(&leak(vec![handler])[0]))
    }

    pub fn defer(self, nodes: &str) -> Self {
        self.node(nodes, |node| node.deferred = true)
    }

    pub fn allow(self, nodes: &str, hazard: Hazard) -> Self {
        self.node(nodes, |node| push(&mut node.allow, hazard))
    }

    pub fn mount(self, node: &str, child: &Draft, memory: Memory) -> Self {
        let wiring = &leak(vec![Wiring { name: "Child", ..child.wiring() }])[0];
        self.node(node, |node| node.subgraph = Some(Subgraph { wiring, map: &[], memory }))
    }

    fn wiring(&self) -> Wiring<'static> {
        let (channels, nodes, joins) = (self.channels.clone(), self.nodes.clone(), self.joins.clone());
        Wiring {
            name: "Flow",
            channels: leak(channels),
            nodes: leak(nodes),
            joins: leak(joins),
            has_edges: self.has_edges,
        }
    }

    pub fn verify(&self) -> Option<Finding> {
        const LARGE: usize = 32_768;
        let wiring = self.wiring();
        if room(&wiring) <= 512 {
            return verify::<512>(&wiring);
        }
        assert!(room(&wiring) <= LARGE);
        let thread = std::thread::Builder::new().stack_size(3 * LARGE * 1024);
        thread.spawn(move || verify::<LARGE>(&wiring)).unwrap().join().unwrap()
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        if let Some(finding) = self.verify() {
            panic!("{}", finding.message);
        }
        self
    }

    /// Asserts that the finding is of `rule`, is at the node or channel `site`, and has `words` in its message.
    #[track_caller]
    pub fn breaks(self, rule: Rule, site: &str, words: &str) -> Self {
        let finding = self.verify().expect("the graph was accepted");
        let name = match finding.site {
            Site::Graph => "Flow",
            Site::Channel(id) => self.channels[id].name,
            Site::Node(id) => self.nodes[id].name,
        };
        assert_eq!((finding.rule, name), (rule, site), "{}", finding.message);
        assert!(finding.message.as_str().contains(words), "{}", finding.message);
        self
    }

    #[track_caller]
    pub fn risks(self, hazard: Hazard, site: &str, words: &str) -> Self {
        self.breaks(Rule::Hazard(hazard), site, words)
    }
}
