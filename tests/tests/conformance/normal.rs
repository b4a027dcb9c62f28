//! Brings our JSON into the scenarios' normal form: fewer keys, sorted lists, and numbered ids.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};

/// Marks an id until it is numbered.
const ID: &str = "$id";

pub fn id(kind: &str, raw: &Value) -> Value {
    raw.as_str().map_or(Value::Null, |raw| json!({ ID: format!("{kind}{raw}") }))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn sorted_by(mut items: Vec<Value>, key: impl Fn(&Value) -> &Value) -> Value {
    items.sort_by(|a, b| key(a).as_str().cmp(&key(b).as_str()));
    items.into()
}

pub fn interrupts(items: &Value) -> Value {
    sorted_by(list(items).map(|item| json!({"id": id("i", &item["id"]), "value": item["value"]})).collect(), |item| {
        &item["value"]
    })
}

fn has_items(list: &Value) -> bool {
    list.as_array().is_some_and(|list| !list.is_empty())
}

fn point(data: &Value) -> Value {
    let checkpoint = |config: &Value| id("c", &config["configurable"]["checkpoint_id"]);
    json!({
        "id": checkpoint(&data["config"]), "parent": checkpoint(&data["parent_config"]),
        "step": data["metadata"]["step"], "source": data["metadata"]["source"],
        "values": data.get("values").unwrap_or(&json!({})), "next": sorted_by(list(&data["next"]).cloned().collect(), |name| name),
    })
}

/// Null stands for a thread or subgraph without a checkpoint.
pub fn snapshot(data: &Value, subgraphs: bool) -> Value {
    let task = |task: &Value| {
        let mut normal = json!({"id": id("t", &task["id"]), "name": task["name"]});
        let keys = [
            ("result", (!task["result"].is_null()).then(|| task["result"].clone())),
            ("failed", (!task["error"].is_null()).then_some(true.into())),
            ("interrupts", has_items(&task["interrupts"]).then(|| interrupts(&task["interrupts"]))),
            ("state", (subgraphs && !task["state"].is_null()).then(|| snapshot(&task["state"], true))),
        ];
        for (key, value) in keys {
            value.into_iter().for_each(|value| normal[key] = value);
        }
        normal
    };
    let mut normal = point(data);
    normal["tasks"] = sorted_by(list(&data["tasks"]).map(task).collect(), |task| &task["name"]);
    normal
}

fn payload(mode: &str, data: &Value, error: Option<&str>) -> Value {
    match mode {
        "debug" => {
            let inner = if data["type"] == "checkpoint" { "checkpoints" } else { "tasks" };
            json!({"step": data["step"], "type": data["type"], "payload": payload(inner, &data["payload"], error)})
        }
        "checkpoints" => point(data),
        "tasks" => {
            let (key, value) = match data.get("input") {
                Some(input) => ("input", input.clone()),
                None if !data["error"].is_null() => ("error", error.into()),
                None if has_items(&data["interrupts"]) => ("interrupts", interrupts(&data["interrupts"])),
                None => ("result", data["result"].clone()),
            };
            json!({"id": id("t", &data["id"]), "name": data["name"], key: value})
        }
        "custom" => data.clone(),
        _ => {
            let mut data = data.clone();
            data.get_mut("__interrupt__").into_iter().for_each(|questions| *questions = interrupts(questions));
            data
        }
    }
}

fn namespace(levels: &Value) -> Value {
    let level = |level: &Value| match level.as_str().and_then(|level| level.split_once(':')) {
        Some((node, task)) => json!([node, id("t", &task.into())]),
        None => json!([level, null]),
    };
    list(levels).map(level).collect()
}

/// `part` is in the shape that `call` asks for, and `error` is the kind of its task's failure.
pub fn event(call: &Value, part: &Value, error: Option<&str>) -> Value {
    let mut event = Map::new();
    if call["v1"] == true {
        let keys = [("ns", call["subgraphs"] == true), ("mode", call.get("modes").is_some()), ("data", true)];
        let keys: Vec<_> = keys.iter().filter(|(_, is_there)| *is_there).map(|(key, _)| key.to_string()).collect();
        let values = if keys.len() == 1 { vec![part.clone()] } else { list(part).cloned().collect() };
        assert_eq!(values.len(), keys.len(), "the length of the v1 part {part}");
        event.extend(keys.into_iter().zip(values));
    } else {
        event.extend(
            [("mode", "type"), ("ns", "ns"), ("data", "data")].map(|(key, ours)| (key.to_owned(), part[ours].clone())),
        );
        event
            .extend(has_items(&part["interrupts"]).then(|| ("interrupts".to_owned(), interrupts(&part["interrupts"]))));
    }
    event.get_mut("ns").into_iter().for_each(|levels| *levels = namespace(levels));
    event["data"] = payload(event.get("mode").unwrap_or(&call["mode"]).as_str().unwrap(), &event["data"], error);
    event.into()
}

/// The placeholder of each id, in first-seen order over a whole script.
#[derive(Default)]
pub struct Numbering(HashMap<String, String>);

impl Numbering {
    pub fn render(&mut self, value: &Value, assign: bool) -> Value {
        match value {
            Value::Object(object) => match object.get(ID).and_then(Value::as_str) {
                Some(id) => self.placeholder(id, assign).into(),
                None => {
                    let sorted: BTreeMap<_, _> = object.iter().collect();
                    sorted
                        .into_iter()
                        .map(|(key, value)| (key.clone(), self.render(value, assign)))
                        .collect::<Map<_, _>>()
                        .into()
                }
            },
            Value::Array(items) => items.iter().map(|item| self.render(item, assign)).collect(),
            other => other.clone(),
        }
    }

    fn placeholder(&mut self, id: &str, assign: bool) -> String {
        if assign && !self.0.contains_key(id) {
            let number = 1 + self.0.keys().filter(|known| known[..1] == id[..1]).count();
            self.0.insert(id.to_owned(), format!("#{}{number}", &id[..1]));
        }
        self.0.get(id).map_or("?", String::as_str).to_owned()
    }

    pub fn raw(&self, placeholder: &str) -> &str {
        &self.0.iter().find(|(_, known)| *known == placeholder).expect("the script names an id that it has seen").0[1..]
    }

    /// Cuts the events into groups of the expected sizes, and puts each group in its normal order.
    pub fn events(&mut self, mut events: Vec<Value>, expected: &Value) -> Value {
        let (mut sizes, mut groups) = (list(expected).map(|entry| entry.as_array().map_or(1, Vec::len)), Vec::new());
        while !events.is_empty() {
            let size = sizes.next().unwrap_or(1);
            let (mut left, mut ordered): (Vec<_>, _) = (events.drain(..size.min(events.len())).collect(), Vec::new());
            while let Some(first) = (0..left.len()).min_by_key(|&place| self.render(&left[place], false).to_string()) {
                ordered.push(self.render(&left.remove(first), true));
            }
            groups.push(if size > 1 { ordered.into() } else { ordered.remove(0) });
        }
        groups.into()
    }
}

/// The first event, snapshot or key at which two answers differ.
pub fn first_difference(expected: &Value, got: &Value, path: String) -> Option<String> {
    let deeper = match (expected, got) {
        _ if expected == got => return None,
        (Value::Object(a), Value::Object(b)) if path.is_empty() => {
            let keys = a.keys().chain(b.keys());
            keys.clone()
                .filter(|key| *key == "error")
                .chain(keys)
                .find_map(|key| first_difference(&expected[key], &got[key], key.clone()))
        }
        (Value::Array(a), Value::Array(b)) if !path.contains('[') => {
            (0..a.len().max(b.len())).find_map(|at| first_difference(&expected[at], &got[at], format!("{path}[{at}]")))
        }
        _ => None,
    };
    deeper.or_else(|| Some(format!("  at {path}\n  expected {expected}\n  got      {got}")))
}
