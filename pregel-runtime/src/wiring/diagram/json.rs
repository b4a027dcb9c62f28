//! A sketch in the shape of LangGraph's `get_graph().to_json()`.

use serde_json::{Map, Value, json};

use super::sketch::{Line, Role, Shape, Sketch};
use crate::wiring::Node;

pub(super) fn of(sketch: &Sketch<'_>) -> Value {
    let ids: Vec<_> = sketch.shapes.iter().map(Shape::id).collect();
    let nodes: Vec<_> = sketch.shapes.iter().zip(&ids).map(|(shape, id)| node(shape, id)).collect();
    let edges = sketch.arrows.iter().map(|(&(source, target), arrow)| {
        let mut edge = json!({"source": ids[source], "target": ids[target]});
        if !arrow.labels.is_empty() {
            edge["data"] = arrow.labels.join(", ").into();
        }
        if arrow.line == Line::Conditional {
            edge["conditional"] = true.into();
        }
        edge
    });
    json!({"nodes": nodes, "edges": edges.collect::<Vec<_>>()})
}

/// Where LangGraph gives the class of a node's runnable, this gives its graph and function.
fn node(shape: &Shape<'_>, id: &str) -> Value {
    let (function, metadata) = match shape.role {
        Role::End => return json!({"id": id}),
        Role::Start => (crate::wiring::START_NAME, Map::new()),
        Role::Node(node) => (node.body.name, metadata(node)),
        Role::Handler(_, body) => (body.name, Map::new()),
    };
    let mut node = json!({"id": id, "type": "runnable", "data": {"id": [shape.graph, function], "name": id}});
    if !metadata.is_empty() {
        node["metadata"] = metadata.into();
    }
    node
}

fn metadata(node: &Node<'_>) -> Map<String, Value> {
    let breakpoints = match (node.interrupt_before, node.interrupt_after) {
        (true, true) => Some("before,after"),
        (true, false) => Some("before"),
        (false, true) => Some("after"),
        (false, false) => None,
    };
    let entries = [("defer", node.deferred.then_some(Value::Bool(true))), ("__interrupt", breakpoints.map(Into::into))];
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
