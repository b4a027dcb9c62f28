//! A graph as a node of another. The parent streams the child's updates and reads them with their types.

use pregel_runtime::prelude::*;

const NOTES: [&str; 3] =
    ["A superstep runs its tasks at once.", "A channel holds one value.", "A superstep ends by applying writes."];

#[node(write = "hits, log")]
fn search(topic: &str) -> (Vec<String>, Vec<String>) {
    let hits: Vec<_> = NOTES.iter().filter(|note| note.contains(topic)).map(|&note| note.to_owned()).collect();
    let log = vec![format!("found {} notes", hits.len())];
    (hits, log)
}

#[node(write = "summary, log")]
fn condense(hits: &[String]) -> (String, Vec<String>) {
    (hits.join(" "), vec!["condensed them".into()])
}

graph! {
    /// Sums up the notes on a topic. `hits` is neither an input nor an output, so no parent sees it.
    Research {
        channels {
            #[input] topic: String,
            hits: Vec<String>,
            #[output] summary: String,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { search, condense }
        edges { START -> search -> condense -> END; }
    }
}

#[node(write = "keyword, log")]
fn understand(question: &str) -> (String, Vec<String>) {
    let keyword = question.split(|c: char| !c.is_alphabetic()).max_by_key(|word| word.len()).unwrap_or_default();
    (keyword.to_owned(), vec![format!("the keyword is {keyword}")])
}

#[node(write = "answer")]
fn reply(keyword: &str, summary: &str) -> String {
    format!("On {keyword}: {summary}")
}

graph! {
    /// Answers a question from the notes.
    Assistant {
        channels {
            #[input] question: String,
            keyword: String,
            summary: String,
            #[output] answer: String,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        // The child's `topic` is this graph's `keyword`. `summary` and `log` are shared by name.
        nodes { understand, research: Research(topic = keyword), reply }
        edges { START -> understand -> research -> reply -> END; }
    }
}

fn main() -> Result<(), BoxError> {
    let assistant = Assistant::new();
    println!("{}", assistant.diagram().expanded().mermaid());

    let input = AssistantInput { question: "What is a superstep?".into() };
    let mut stream = assistant.stream(input, StreamMode::UPDATES | StreamMode::SUBGRAPHS);
    for part in &mut stream {
        match part? {
            Part::Update { node, .. } => println!("{node} finished"),
            Part::Subgraph { part, .. } => {
                if let Some(Part::Update { node, update, .. }) = part.typed::<ResearchState>() {
                    println!("  inside research, {node} finished: {update:?}");
                }
            }
            _ => {}
        }
    }

    let output = stream.output()?.finished()?;
    println!("\nlog: {}\n{}", output.log.join("; "), output.answer);
    Ok(())
}
