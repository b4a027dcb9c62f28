//! An entrypoint and its tasks, public, so that the lints see what is generated for them.

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

/// Counts a text's words.
#[task(retry, cache)]
#[must_use]
pub fn words(text: &str) -> usize {
    text.split_whitespace().count()
}

/// Adds the texts' words to those of the thread's earlier runs.
///
/// # Errors
/// If a task fails.
#[entrypoint]
pub fn word_count(texts: &[String], #[previous] before: Option<usize>, ctx: &Ctx) -> Result<usize, Error> {
    let counts = ctx.all(texts.iter().map(|text| words::call(ctx, text))).wait()?;
    Ok(counts.into_iter().chain(before).sum())
}
