//! How an entrypoint saves one thing and returns another.

/// What an `#[entrypoint]` returns to save something other than its output.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[entrypoint]
/// fn tally(n: u32, #[previous] sum: Option<u32>) -> Final<String, u32> {
///     let sum = sum.unwrap_or(0) + n;
///     Final { output: format!("{sum} so far"), save: sum }
/// }
///
/// let thread = Tally::new().saver(MemorySaver::new()).thread("a");
/// assert_eq!(thread.invoke(TallyInput { n: 1 })?.finished()?.output, "1 so far");
/// assert_eq!(thread.invoke(TallyInput { n: 2 })?.finished()?.output, "3 so far");
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Final<T, S> {
    /// What the caller gets.
    pub output: T,
    /// What the next run on the thread gets as its `#[previous]`.
    pub save: S,
}
