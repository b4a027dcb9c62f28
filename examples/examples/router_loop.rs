//! A router that loops: revise a headline until it fits. It takes a headline as an optional argument.

use pregel_runtime::prelude::*;

const MAX_CHARS: usize = 32;
const FILLER: [&str; 7] = ["really", "very", "quite", "just", "finally", "the", "a"];

/// Drops one filler word, or else the last word.
#[node(write = "headline, revisions")]
fn revise(headline: &str) -> (String, u32) {
    let mut words: Vec<_> = headline.split_whitespace().collect();
    match FILLER.iter().find_map(|filler| words.iter().position(|word| word.eq_ignore_ascii_case(filler))) {
        Some(filler) => drop(words.remove(filler)),
        None => drop(words.pop()),
    }
    (words.join(" "), 1)
}

/// A router sees what its node just wrote. `Goto` has only the targets that are declared here.
#[router(goto = "revise, END")]
fn judge(headline: &str) -> Goto {
    if headline.chars().count() > MAX_CHARS { Goto::revise } else { Goto::END }
}

graph! {
    /// Shortens a headline.
    Editor {
        channels {
            #[input] #[output] headline: String,
            #[output] #[reduce(add)] revisions: u32,
        }
        nodes { revise }
        edges {
            START -> route(judge);
            revise -> route(judge);
        }
    }
}

fn main() -> Result<(), BoxError> {
    let headline =
        std::env::args().nth(1).unwrap_or_else(|| "The really very old harbour bridge finally reopens".into());
    let editor = Editor::new();
    println!("{}", editor.diagram().mermaid());

    for part in editor.stream(EditorInput { headline }, StreamMode::VALUES) {
        if let Part::Values { state, .. } = part? {
            let (revisions, headline) = (state.revisions.unwrap_or(0), state.headline.as_deref().unwrap_or_default());
            println!("revision {revisions}: {headline} ({} characters)", headline.chars().count());
        }
    }
    Ok(())
}
