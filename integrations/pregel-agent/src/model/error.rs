//! Why a model gave no reply.

use std::fmt;
use std::time::Duration;

/// Why a model gave no reply. It never holds an API key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelError {
    /// A setting is missing or not usable.
    Config(String),
    /// The provider answered with an HTTP error.
    Status {
        /// The HTTP status.
        code: u16,
        /// The start of the response's body.
        body: String,
        /// How long the provider asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The connection failed, or the reply broke off.
    Broken(String),
    /// Anything else. Asking again would not help.
    Other(String),
}

impl ModelError {
    /// Whether the same request may well succeed later: a rate limit, a server's error or a broken connection.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Broken(_) | Self::Status { code: 408 | 429 | 500.., .. })
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(reason) | Self::Other(reason) => f.write_str(reason),
            Self::Status { code: code @ (401 | 403), body, .. } => {
                write!(f, "the model's provider refused access with status {code}; check the API key: {body}")
            }
            Self::Status { code, body, retry_after: Some(wait) } => {
                write!(f, "the model's provider answered with status {code} and asks to wait {wait:?}: {body}")
            }
            Self::Status { code, body, .. } => write!(f, "the model's provider answered with status {code}: {body}"),
            Self::Broken(reason) => write!(f, "the model's reply did not arrive whole: {reason}"),
        }
    }
}

impl std::error::Error for ModelError {}
