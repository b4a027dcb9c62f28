//! What a model sees of a conversation.

use pregel_agent::prelude::*;

use crate::support::{finish, noting, texts, threaded};

/// A conversation from a word per message: `S`ystem, `U`ser, `A`ssistant, `C` with a call per letter, or a `R`esult.
fn conversation(words: &str) -> Vec<Message> {
    let message = |word: &str| match word.split_at(1) {
        ("S", _) => Message::system(word),
        ("U", _) => Message::user(word),
        ("A", text) => Message::assistant(text),
        ("C", calls) => Message::calls(calls.chars().map(|id| noting(&id.to_string()))),
        (_, id) => Message::tool_result(&noting(id), word),
    };
    words.split(' ').map(|word| message(word).with_id(word)).collect()
}

/// The words that are kept. `?a` is the result that was made up for the call `a`.
fn seen(window: Window, words: &str) -> String {
    let word = |it: &Message| if it.is_error() { format!("?{}", it.call_id().unwrap()) } else { it.id.clone() };
    window.select(&conversation(words)).iter().map(|message| word(message)).collect::<Vec<_>>().join(" ")
}

#[test]
fn trimming_keeps_whole_turns_and_whole_rounds() {
    let all = "S U1 Ca Ra A1 U2 Cbc Rb Rc Cd Rd";
    for (limits, expected) in [(0..=6, "S U2 Cd Rd"), (7..=10, "S U2 Cbc Rb Rc Cd Rd"), (11..=12, all)] {
        limits.for_each(|limit| assert_eq!(seen(Window::messages(limit), all), expected, "at {limit}"));
    }
}

#[test]
fn calls_and_results_are_paired_whatever_was_stored() {
    for (stored, expected) in [
        ("U1 Cab Rb U2", "U1 Cab ?a Rb U2"),
        ("U1 Cab Rb Ra", "U1 Cab Ra Rb"),
        ("U1 Ca U2 Ra", "U1 Ca Ra U2"),
        ("Ra U1 Ca Ra Ra Rz A1", "U1 Ca Ra A1"),
        ("U1 A U2", "U1 U2"),
    ] {
        assert_eq!(seen(Window::ALL, stored), expected);
    }
}

#[test]
fn a_token_window_counts_text() {
    let all = [Message::user("x".repeat(4000)), Message::assistant("a"), Message::user("b")];
    assert_eq!(Window::tokens(900).select(&all).len(), 1);
    assert_eq!(Window::tokens(1100).select(&all).len(), 3);
}

#[tokio::test]
async fn an_agent_sends_its_window_and_stores_everything() {
    let model = Scripted::new(["1", "2", "3"].map(Message::assistant));
    let graph = threaded(&Agent::new(model.clone()).system("prompt").window(Window::messages(3)));
    for question in ["a", "b"] {
        finish(&graph, ReactInput::new(question)).await;
    }
    assert_eq!(texts(&finish(&graph, ReactInput::new("c")).await.messages), ["a", "1", "b", "2", "c", "3"]);
    assert_eq!(texts(&model.requests()[2]), ["prompt", "b", "2", "c"]);
}
