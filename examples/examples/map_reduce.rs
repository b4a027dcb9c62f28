//! Map-reduce with `each`: one task per document, then one report, for any number of documents.

use std::collections::BTreeMap;

use pregel_runtime::prelude::*;

/// The map. Each task gets one item of `documents` as its payload.
#[node(write = "words")]
fn tokenize(#[payload] document: &str) -> Vec<String> {
    document.split_whitespace().map(str::to_lowercase).collect()
}

/// The reduce. It sees the writes of all tasks in the order of the list, whichever finished first.
#[node(write = "report")]
fn summarize(documents: &[String], words: &[String]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    counts.retain(|_, count| *count > 1);
    format!("documents: {}, words: {}, repeated: {counts:?}", documents.len(), words.len())
}

graph! {
    /// Counts the words of some documents.
    WordCount {
        channels {
            #[input] documents: Vec<String>,
            #[reduce(append)] words: Vec<String>,
            #[output] report: String,
        }
        nodes { tokenize, summarize }
        edges { START -> each(tokenize in documents) -> summarize -> END; }
    }
}

fn main() -> Result<(), BoxError> {
    let library = ["Plan the step", "Run the tasks of the step", "Apply the writes of the tasks"];
    // With no document no task runs, and `summarize` still runs once.
    for count in [3, 1, 0] {
        let documents = library[..count].iter().map(|&text| text.to_owned()).collect();
        println!("{}", WordCount::new().invoke(WordCountInput { documents })?.finished()?.report);
    }
    Ok(())
}
