//! `graph.schemas()`.

use pregel_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// A section of a report.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Section {
    /// Its heading.
    title: String,
    #[serde(default)]
    parts: Vec<Section>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Unschemed(u8);

#[derive(Clone)]
struct Opaque;

fn count(total: &mut u64, word: String) {
    *total += word.len() as u64;
}

#[node(subscribe = "outline", write = "title, note, letters, raw, handle")]
fn write(outline: &Section, _hint: Option<&Unschemed>) -> (String, Option<String>, String, Unschemed, Opaque) {
    (outline.title.clone(), None, outline.title.clone(), Unschemed(1), Opaque)
}

graph! {
    /// Writes a report.
    ///
    /// It takes one step.
    Report {
        channels {
            /// What to write
            /// about.
            #[input] outline: Section,
            /// Anything.
            #[input(optional)] hint: Unschemed,
            #[output] title: String,
            #[output(optional)] note: String,
            #[output] #[reduce(count, write = String)] letters: u64,
            #[output] raw: Unschemed,
            #[output] #[untracked] handle: Opaque,
        }
        nodes { write }
    }
}

#[test]
fn an_input_has_its_docs_required_fields_and_definitions() {
    let input = Report::new().schemas().input;
    assert_eq!(input["title"], "ReportInput");
    assert_eq!(input["description"], "Writes a report.\n\nIt takes one step.");
    assert_eq!(input["required"], json!(["outline"]));
    assert_eq!(input["additionalProperties"], false);
    assert_eq!(
        input["properties"],
        json!({
            "outline": {"$ref": "#/$defs/Section", "description": "What to write\nabout."},
            "hint": {"description": "Anything."},
        })
    );
    assert_eq!(input["$defs"]["Section"]["properties"]["parts"]["items"], json!({"$ref": "#/$defs/Section"}));
}

#[test]
fn a_defaulted_field_is_optional_when_read_and_present_when_written() {
    let schemas = Report::new().schemas();
    assert_eq!(schemas.input["$defs"]["Section"]["required"], json!(["title"]));
    assert_eq!(schemas.state["$defs"]["Section"]["required"], json!(["title", "parts"]));
}

#[test]
fn an_output_allows_anything_for_a_type_without_a_schema_and_leaves_out_one_without_serde() {
    let output = Report::new().schemas().output;
    assert_eq!(output["required"], json!(["title", "letters", "raw"]));
    assert_eq!(output["properties"]["raw"], true);
    assert_eq!(output["properties"]["note"], json!({"type": "string"}));
    assert_eq!(output["properties"].as_object().unwrap().len(), 4);
    assert_eq!(output.get("$defs"), None);
}

#[test]
fn a_reducer_has_its_value_in_the_state_and_its_write_or_an_overwrite_in_an_update() {
    let schemas = Report::new().untyped().schemas();
    assert_eq!(schemas.state["properties"]["letters"]["type"], "integer");
    let forms = &schemas.update["properties"]["letters"]["anyOf"];
    assert_eq!(forms[0], json!({"type": "string"}));
    assert_eq!(forms[1]["properties"]["$overwrite"]["type"], "integer");
    assert_eq!([&schemas.state["required"], &schemas.update["required"]], [&json!([]); 2]);
}
