//! A node's or branch's body as a Rust function. It holds no scheduling logic.

use serde_json::Value;

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected text in a scenario, found {value}"))
}

pub fn rust_type(ty: &Value) -> &'static str {
    match text(ty) {
        "int" => "i64",
        "str" => "String",
        _ => "Vec<String>",
    }
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list)
        .iter()
        .find(|item| item["name"] == name)
        .unwrap_or_else(|| panic!("a scenario names an unknown `{name}`"))
}

/// Every statement with this operation, nested ones included.
fn find<'a>(body: &'a Value, operation: &str) -> Vec<&'a Value> {
    let within = |statement: &'a Value| match text(&statement[0]) {
        found if found == operation => vec![statement],
        "if" => items(statement)[2..].iter().flat_map(|arm| find(arm, operation)).collect(),
        "for" => find(&statement[3], operation),
        _ => Vec::new(),
    };
    items(body).iter().flat_map(within).collect()
}

fn joined<T>(list: impl IntoIterator<Item = T>, each: impl FnMut(T) -> String) -> String {
    list.into_iter().map(each).collect::<Vec<_>>().join(", ")
}

pub struct Function<'a> {
    /// The node or branch.
    pub item: &'a Value,
    pub graph: &'a Value,
    pub parent: Option<&'a Value>,
    pub is_async: bool,
}

impl Function<'_> {
    fn names(&self, key: &str) -> impl Iterator<Item = &str> {
        items(&self.item[key]).iter().map(text)
    }

    fn type_of(&self, channel: &str) -> &'static str {
        rust_type(&named(&self.graph["channels"], channel)["type"])
    }

    fn payload_of(&self, node: &str) -> String {
        if named(&self.graph["nodes"], node).get("graph").is_some() {
            format!("Graph_{node}Input")
        } else {
            format!("Arg_{node}")
        }
    }

    fn overwrites(&self, channel: &str) -> bool {
        find(&self.item["body"], "overwrite").iter().any(|statement| statement[1] == channel)
    }

    fn attribute(&self) -> Vec<String> {
        let target = |node: &str| if node == "__end__" { "END".to_owned() } else { node.to_owned() };
        let keys = [
            ("subscribe", joined(self.names("subscribe"), str::to_owned)),
            ("write", joined(self.names("writes").chain(self.names("may_write")), str::to_owned)),
            ("goto", joined(self.names("goto"), target)),
            ("send", joined(self.names("send"), |node| format!("{node}: {}", self.payload_of(node)))),
        ];
        let mut keys: Vec<_> =
            keys.iter().filter(|(_, list)| !list.is_empty()).map(|(key, list)| format!("{key} = {list:?}")).collect();
        let commands = find(&self.item["body"], "parent");
        if let Some(parent) = self.parent.filter(|_| !commands.is_empty()) {
            let goto: std::collections::BTreeSet<_> =
                commands.iter().flat_map(|command| items(&command[2])).map(text).collect();
            let write: std::collections::BTreeSet<_> =
                commands.iter().flat_map(|command| command[1].as_object()).flat_map(|update| update.keys()).collect();
            let write = joined(write, |channel| {
                format!("{channel}: {}", rust_type(&named(&parent["channels"], channel)["type"]))
            });
            keys.push(format!("parent(goto = {:?}, write = {write:?})", joined(goto, str::to_owned)));
        }
        keys
    }

    /// The types and the expressions of what it returns.
    fn returns(&self) -> (String, String) {
        let write = |channel: &str| {
            let ty = self.type_of(channel);
            if self.overwrites(channel) { format!("Change<{ty}>") } else { ty.to_owned() }
        };
        let sure = self.names("writes").map(|channel| (write(channel), format!("W_{channel}.unwrap()")));
        let maybe =
            self.names("may_write").map(|channel| (format!("Option<{}>", write(channel)), format!("W_{channel}")));
        let routes = self.has_routes().then(|| ("Vec<Goto>".to_owned(), "ROUTES".to_owned()));
        let (types, values): (Vec<_>, Vec<_>) = sure.chain(maybe).chain(routes).unzip();
        (format!("({})", types.join(", ")), format!("Ok(({}))", values.join(", ")))
    }

    fn has_routes(&self) -> bool {
        ["goto", "send", "parent"].iter().any(|operation| !find(&self.item["body"], operation).is_empty())
    }

    pub fn translate(&self, role: &str, name: &str) -> String {
        let body = &self.item["body"];
        let mut parameters: Vec<_> =
            self.names("reads").map(|channel| format!("{channel}: Option<&{}>", self.type_of(channel))).collect();
        parameters.extend(self.item.get("arg").map(|_| format!("#[payload] ARG: &Arg_{name}")));
        if !find(body, "emit").is_empty() || !find(body, "ask").is_empty() {
            parameters.push(format!("CTX: &{}Ctx", if self.is_async { "Async" } else { "" }));
        }
        let mut statements = String::new();
        if role == "node" {
            parameters.push("#[context] TALLY: &Tally".to_owned());
            statements += &format!("TALLY.ran({name:?});\n");
        }
        statements.extend(
            self.names("writes").chain(self.names("may_write")).map(|channel| format!("let mut W_{channel} = None;\n")),
        );
        statements += if self.has_routes() { "let mut ROUTES = Vec::new();\n" } else { "" };
        let (ty, result) = self.returns();
        format!(
            "#[{role}({})]\n{} fn {name}({}) -> Result<{ty}, BoxError> {{\n{statements}{}{result}\n}}\n",
            self.attribute().join(", "),
            if self.is_async { "async" } else { "" },
            parameters.join(", "),
            self.block(body),
        )
    }

    fn block(&self, body: &Value) -> String {
        items(body).iter().map(|statement| self.statement(statement) + "\n").collect()
    }

    fn statement(&self, s: &Value) -> String {
        match text(&s[0]) {
            "write" if self.overwrites(text(&s[1])) => {
                format!("W_{} = Some(Change::Add({}));", text(&s[1]), expression(&s[2]))
            }
            "write" => format!("W_{} = Some({});", text(&s[1]), expression(&s[2])),
            "overwrite" => format!("W_{} = Some(Change::Overwrite({}));", text(&s[1]), expression(&s[2])),
            "if" => format!("if {} {{ {} }} else {{ {} }}", expression(&s[1]), self.block(&s[2]), self.block(&s[3])),
            "for" => format!("for V_{} in {} {{ {} }}", text(&s[1]), expression(&s[2]), self.block(&s[3])),
            "emit" => format!("CTX.emit({}){};", expression(&s[1]), if self.is_async { ".await" } else { "" }),
            "ask" => format!("let V_{}: String = CTX.interrupt({})?;", text(&s[1]), expression(&s[2])),
            "fail" if s[1] == "fatal" => "if true { return Err(Fatal::new(\"fatal\").into()); }".to_owned(),
            "fail" => format!("TALLY.fail((line!(), column!()), {:?})?;", s[1].as_u64()),
            "goto" if s[1] == "__end__" => "ROUTES.push(Goto::END);".to_owned(),
            "goto" => format!("ROUTES.push(Goto::{});", text(&s[1])),
            "send" => {
                let (node, fields) = (text(&s[1]), s[2].as_object().into_iter().flatten());
                let payload = self.payload_of(node);
                let fields = match payload.starts_with("Graph") {
                    true => {
                        fields
                            .map(|(field, value)| format!("{field}: Some({}), ", expression(value)))
                            .collect::<String>()
                            + "..Default::default()"
                    }
                    false => joined(fields, |(field, value)| format!("{field}: {}", expression(value))),
                };
                format!("ROUTES.push(Goto::{node}({payload} {{ {fields} }}));")
            }
            "parent" => {
                let writes = s[1]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(channel, value)| format!("Goto::parent_{channel}({})", expression(value)));
                let asks = writes.chain(items(&s[2]).iter().map(|node| format!("Goto::parent_{}", text(node))));
                format!("ROUTES.extend([Goto::PARENT, {}]); return {};", joined(asks, |ask| ask), self.returns().1)
            }
            other => panic!("a scenario has the unknown statement `{other}`"),
        }
    }
}

fn expression(e: &Value) -> String {
    let operand = |place: usize| expression(&e[place]);
    match e {
        Value::Number(number) => format!("({number}_i64)"),
        Value::String(text) => format!("String::from({text:?})"),
        _ => match text(&e[0]) {
            "read" => format!("{}.cloned().unwrap_or_default()", text(&e[1])),
            "has" => format!("{}.is_some()", text(&e[1])),
            "arg" => format!("ARG.{}.clone()", text(&e[1])),
            "var" => format!("V_{}.clone()", text(&e[1])),
            "list" => format!("Vec::<String>::from([{}])", joined(&items(e)[1..], expression)),
            "add" => format!("({} + {})", operand(1), operand(2)),
            "concat" => format!("Concat::concat({}, {})", operand(1), operand(2)),
            "len" => format!("({}.len() as i64)", operand(1)),
            "str" => format!("{}.to_string()", operand(1)),
            "if" => format!("(if {} {{ {} }} else {{ {} }})", operand(1), operand(2), operand(3)),
            "eq" => format!("({} == {})", operand(1), operand(2)),
            "lt" => format!("({} < {})", operand(1), operand(2)),
            "not" => format!("(!{})", operand(1)),
            other => panic!("a scenario has the unknown expression `{other}`"),
        },
    }
}
