//! What the code that `#[tool]` generates calls.
#![allow(missing_docs, reason = "users never name these")]

pub use pregel_runtime::BoxError;
pub use {schemars, serde};

/// What a tool returned. Method lookup prefers the inherent `into_result`, so a `Result` is told apart from any other
/// value by its type, whatever alias it goes by.
pub struct Returned<T>(pub T);

impl<T, E: Into<BoxError>> Returned<Result<T, E>> {
    pub fn into_result(self) -> Result<T, BoxError> {
        self.0.map_err(Into::into)
    }
}

pub trait Plain<T> {
    fn into_result(self) -> Result<T, BoxError>;
}

impl<T> Plain<T> for Returned<T> {
    fn into_result(self) -> Result<T, BoxError> {
        Ok(self.0)
    }
}

/// Runs a blocking tool off the executor. Its panic becomes the task's.
pub async fn unblock<T: Send + 'static>(
    tool: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Result<T, BoxError> {
    tokio::task::spawn_blocking(tool).await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => pregel_runtime::Error::Cancelled,
    })?
}

/// The text of a doc comment with these lines.
pub fn description(lines: &[&str]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.join("\n").trim().to_owned()
}
