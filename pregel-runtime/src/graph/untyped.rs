//! The view of any graph in names and JSON, for servers and workers. It runs the same code as the typed one.

use serde::Deserializer;

use super::Graph;
use crate::engine::parse::{Parser, Role};
use crate::engine::view::{AnyNode, AnyUpdate, Shape, Untyped};
use crate::engine::{Namespace, Position, Segment};
use crate::error::Error;

impl<G> Graph<G> {
    /// The same graph and options, without the types.
    ///
    /// ```
    /// # use pregel_runtime::prelude::*;
    /// # #[node(subscribe = "a", write = "b")]
    /// # fn double(a: &str) -> String { a.repeat(2) }
    /// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
    /// let graph = Doubler::new().untyped();
    /// let output = graph.invoke(graph.parse_input(&serde_json::json!({"a": "foo"}))?)?;
    /// assert_eq!(serde_json::to_string(&output.value).unwrap(), r#"{"b":"foofoo"}"#);
    /// # Ok::<(), pregel_runtime::Error>(())
    /// ```
    pub fn untyped(&self) -> Graph<Untyped> {
        self.cast()
    }

    /// The subgraph run at this namespace of the thread, for its state, history and updates. A snapshot's tasks have
    /// their namespaces. [`typed`](Graph::typed) gives the handle the child's types.
    pub fn inside(&self, namespace: &Namespace) -> Result<Graph<Untyped>, Error> {
        let (mut program, mut path) = (self.program, self.options.namespace.clone());
        let unknown = || self.invalid(format_args!("it has no subgraph at `{namespace}`"));
        let mut levels = namespace.levels();
        if !levels.by_ref().take(path.depth()).eq(self.options.namespace.levels()) {
            return Err(unknown());
        }
        let mut context = self.options.context.clone();
        for (name, task) in levels {
            let node = program.layout.node_named(name).ok_or_else(unknown)?;
            let declared = &program.layout.wiring.nodes[node];
            context = program.lend(node, &context).unwrap_or(context);
            program = program.child(node).ok_or_else(unknown)?;
            path = Segment {
                parent: path,
                node: declared.name.into(),
                key: declared.key.into(),
                task,
                position: Position::default(),
            }
            .into();
        }
        let inner =
            self.with(|options| (options.namespace, options.checkpoint, options.context) = (path, None, context));
        Ok(Graph { program, ..inner.cast() })
    }

    /// The graph that this node runs, if it is a subgraph, for its wiring and schemas.
    pub fn subgraph(&self, node: &str) -> Option<Graph<Untyped>> {
        let node = self.program.layout.node_named(node)?;
        let context = self.program.lend(node, &self.options.context).unwrap_or_else(|| self.options.context.clone());
        Some(Graph { program: self.program.child(node)?, ..self.with(|options| options.context = context).cast() })
    }

    /// Reads the thread's checkpoints at this namespace as this graph's. It is for a graph that a node ran
    /// [`within`](Self::within) its body, which the root's wiring does not know.
    pub fn namespace(&self, namespace: &Namespace) -> Self {
        self.with(|options| options.namespace = namespace.clone())
    }
}

impl Graph<Untyped> {
    /// This handle in the types of graph `H`, such as `ChildState`, if it is that graph.
    pub fn typed<H: Shape>(&self) -> Option<Graph<H>> {
        H::fits(&self.program.layout).then(|| self.cast())
    }

    /// The node of this name, which may be `__start__`.
    pub fn node(&self, name: &str) -> Result<AnyNode, Error> {
        let layout = &self.program.layout;
        let id = layout.node_named(name).ok_or_else(|| self.invalid(format_args!("it has no node `{name}`")))?;
        Ok(AnyNode { layout, id })
    }

    /// An input from JSON. A missing, unknown or mistyped field is an error that names it.
    pub fn parse_input(&self, json: &serde_json::Value) -> Result<AnyUpdate, Error> {
        self.parse(Role::Input, json)
    }

    /// An update from JSON. `{"$overwrite": value}` overwrites a reducer.
    pub fn parse_update(&self, json: &serde_json::Value) -> Result<AnyUpdate, Error> {
        self.parse(Role::Update, json)
    }

    fn parse(&self, role: Role, json: &serde_json::Value) -> Result<AnyUpdate, Error> {
        let parser = Parser { layout: &self.program.layout, role, is_json: true };
        let writes = json.deserialize_map(parser).map_err(|error| self.invalid(error))?;
        match parser.missing(&writes).filter(|_| role == Role::Input) {
            Some(field) => Err(self.invalid(format_args!("missing field `{field}`"))),
            None => Ok(AnyUpdate { layout: parser.layout, writes }),
        }
    }
}
