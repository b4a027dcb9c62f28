//! A scenario's graph as a `graph!` call. Inputs and outputs are optional, every hazard is allowed, every join
//! may wait across runs, and channels ask for the two habits of LangGraph's that are not our default.

use serde_json::Value;

use crate::bodies::{Function, items, rust_type, text};

const ALLOW: &str = "#[allow(unreachable, never_written, endless_cycle, shares_nothing, runs_twice, half_met_join, \
                     write_conflict, goto_and_edges)]";

/// The graph `name` with its functions, payload types and subgraphs.
pub fn translate(graph: &Value, name: &str, parent: Option<&Value>, is_async: bool) -> String {
    let mut source = String::new();
    let function = |item| Function { item, graph, parent, is_async };
    for node in items(&graph["nodes"]) {
        let name = text(&node["name"]);
        if let Some(child) = node.get("graph") {
            source += &translate(child, &format!("Graph_{name}"), Some(graph), is_async);
            continue;
        }
        if let Some(fields) = node["arg"].as_object() {
            let fields: String = fields.iter().map(|(field, ty)| format!("pub {field}: {},", rust_type(ty))).collect();
            source += &format!(
                "#[derive(Clone, serde::Serialize, serde::Deserialize)]\npub struct Arg_{name} {{ {fields} }}\n"
            );
        }
        source += &function(node).translate("node", name);
    }
    let mut edges: Vec<String> = Vec::new();
    for edge in items(&graph["edges"]).iter().map(|edge| format!("{} -> {};", end(&edge[0]), end(&edge[1]))) {
        if !edges.contains(&edge) {
            edges.push(edge);
        }
    }
    for (number, branch) in items(&graph["branches"]).iter().enumerate() {
        let router = format!("{name}_branch_{number}");
        source += &function(branch).translate("router", &router);
        edges.push(format!("{} -> route({router});", end(&branch["from"])));
    }
    let edges = if graph["style"] == "state" { format!("edges {{ {} }}", edges.join("\n")) } else { String::new() };
    let channels: String = items(&graph["channels"]).iter().map(|declared| channel(graph, declared)).collect();
    let nodes: String = items(&graph["nodes"]).iter().map(|declared| node(graph, declared)).collect();
    source
        + &format!(
            "graph! {{ pub {name} {{\ncontext: Tally,\nchannels {{\n{channels}}}\nnodes {{\n{nodes}}}\n{edges} }} }}\n"
        )
}

fn end(name: &Value) -> String {
    match name.as_str() {
        Some("__start__") => "START".to_owned(),
        Some("__end__") => "END".to_owned(),
        Some(node) => node.to_owned(),
        None => format!("[{}]", items(name).iter().map(end).collect::<Vec<_>>().join(", ")),
    }
}

/// The attribute `key`, if the graph lists `name` under it.
fn listed(graph: &Value, key: &str, name: &Value, arguments: &str) -> String {
    if items(&graph[key]).contains(name) { format!("#[{key}{arguments}] ") } else { String::new() }
}

fn channel(graph: &Value, channel: &Value) -> String {
    let kind = match text(&channel["kind"]) {
        "last_value" => String::new(),
        "reducer" if channel["op"] == "add" => "#[reduce(add)] #[start_triggers]".to_owned(),
        "reducer" => "#[reduce(append)] #[start_triggers]".to_owned(),
        "untracked" => "#[untracked] #[stores_input]".to_owned(),
        "topic" if channel["accumulate"] == true => "#[topic(accumulate)]".to_owned(),
        "barrier" => format!(
            "#[barrier({})]",
            items(&channel["names"]).iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
        ),
        other => format!("#[{other}]"),
    };
    let [input, output] = ["input", "output"].map(|key| listed(graph, key, &channel["name"], "(optional)"));
    format!("{ALLOW} {input}{output}{kind} {}: {},\n", text(&channel["name"]), rust_type(&channel["type"]))
}

fn node(graph: &Value, node: &Value) -> String {
    let name = text(&node["name"]);
    let mut line = format!("{ALLOW} #[wait_across_runs] ");
    line.extend(["interrupt_before", "interrupt_after"].map(|key| listed(graph, key, &node["name"], "")));
    line.extend(["defer", "cache"].iter().filter(|flag| node[flag] == true).map(|flag| format!("#[{flag}] ")));
    line.extend(
        node["retry"]
            .as_u64()
            .map(|attempts| format!("#[retry(Retry::attempts({attempts}).delay(std::time::Duration::ZERO))] ")),
    );
    line.extend(node["memory"].as_str().map(|memory| format!("#[memory({memory})] ")));
    line + name + &if node.get("graph").is_some() { format!(": Graph_{name},\n") } else { ",\n".to_owned() }
}
