//! A graph that makes a part of every kind. record.py has the same one in LangGraph.

use pregel_runtime::prelude::*;
use serde_json::json;

#[node(write = "log")]
fn draft(topic: &str, ctx: &Ctx) -> Vec<String> {
    ctx.emit(json!({"progress": 1}));
    ctx.emit_message(MessageChunk::new("m1", "About "));
    ctx.emit_message(MessageChunk::new("m1", topic).last());
    ctx.emit_tool(ToolEvent::started("c1", "count", json!({"word": topic})));
    ctx.emit_tool(ToolEvent::finished("c1", topic.len()));
    ctx.emit_tool(ToolEvent::started("c2", "count", json!({"word": ""})));
    ctx.emit_tool(ToolEvent::error("c2", "no word"));
    vec!["drafted".into()]
}

#[node(write = "verdict")]
fn check(topic: &str, ctx: &Ctx) -> String {
    ctx.emit("checking");
    ctx.emit_message(MessageChunk::new("m2", "Fine").last());
    format!("{topic} is fine")
}

#[node(write = "log")]
fn approve(verdict: &str, ctx: &Ctx) -> Result<Vec<String>, Interrupted> {
    Ok(vec![ctx.interrupt(verdict)?])
}

graph! {
    pub Review {
        channels { #[input] topic: String, #[output] verdict: String }
        nodes { check }
        edges { START -> check; }
    }
}

graph! {
    pub Desk {
        channels { #[input] topic: String, #[output] verdict: String, #[output] #[reduce(append)] log: Vec<String> }
        nodes { draft, review: Review, approve }
        edges { START -> draft -> review -> approve; }
    }
}

pub fn desk() -> Desk {
    Desk::new().saver(MemorySaver::new()).thread("t").metadata("user", "ann")
}

pub fn tea() -> DeskInput {
    DeskInput { topic: "tea".into() }
}

/// A run that pauses, and its resume.
pub fn calls() -> [Command<DeskState>; 2] {
    [Command::input(tea()), Command::resume("approved")]
}
