//! Why a server cannot start, and why a request is refused.

use std::fmt::{self, Display};
use std::net::SocketAddr;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pregel_runtime::checkpoint::SaverError;
use pregel_runtime::store::StoreError;
use serde_json::json;

/// Why a server could not start or serve.
#[non_exhaustive]
pub enum Error {
    /// An option is not usable.
    Invalid(String),
    /// This address or host name is open to other machines, and nothing would authenticate them.
    Unprotected(String),
    /// A live server of this name is using the database.
    NameInUse(String),
    /// The address could not be listened on.
    Listen(SocketAddr, std::io::Error),
    /// The database failed.
    Storage(pregel_runtime::BoxError),
}

impl Error {
    pub(crate) fn storage(error: impl Into<pregel_runtime::BoxError>) -> Self {
        Self::Storage(error.into())
    }
}

/// The message, because this is what a failed `main` shows.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(reason) => f.write_str(reason),
            Self::Unprotected(place) => {
                write!(f, "{place} is open to other machines; protect the server with `token` or `authenticate`")
            }
            Self::NameInUse(name) => {
                write!(f, "a server named {name:?} is using this database; stop it, or give this one another `name`")
            }
            Self::Listen(address, error) => write!(f, "cannot listen on {address}: {error}"),
            Self::Storage(error) => write!(f, "the server's database failed: {error}"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Listen(_, error) => Some(error),
            Self::Storage(error) => Some(&**error),
            _ => None,
        }
    }
}

/// What a request gets in place of its answer.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

pub(crate) type Reply<T> = Result<T, Refusal>;

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Refusal { status, message: message.to_string() }
    }

    /// The request's `field` cannot be used.
    pub fn field(field: impl Display, reason: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, format_args!("`{field}`: {reason}"))
    }

    pub fn missing(kind: &str, id: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("there is no {kind} `{id}`"))
    }

    pub fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn internal(error: impl Display) -> Self {
        tracing::error!("{error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }

    /// The status of an error that the caller's request is to blame for.
    pub fn status_of(error: &pregel_runtime::Error) -> Option<StatusCode> {
        use pregel_runtime::Error::*;
        match error {
            UnknownThread { .. } | UnknownCheckpoint { .. } => Some(StatusCode::NOT_FOUND),
            ThreadBusy { .. } | Mismatch { .. } | NoPendingInterrupt { .. } => Some(StatusCode::CONFLICT),
            Invalid { .. }
            | EmptyInput { .. }
            | WrongAnswer { .. }
            | AmbiguousResume { .. }
            | AmbiguousUpdate { .. } => Some(StatusCode::UNPROCESSABLE_ENTITY),
            _ => None,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"detail": self.message}))).into_response()
    }
}

impl From<pregel_runtime::Error> for Refusal {
    fn from(error: pregel_runtime::Error) -> Self {
        use pregel_runtime::Error::{Cache, Corrupt, Saver};
        match error {
            Saver(_) | Cache(_) | Corrupt { .. } => Self::internal(error),
            // Outside a run, what is left comes from an update that a reducer or router would not take.
            _ => Self::new(Self::status_of(&error).unwrap_or(StatusCode::UNPROCESSABLE_ENTITY), error),
        }
    }
}

impl From<SaverError> for Refusal {
    fn from(error: SaverError) -> Self {
        if matches!(error, SaverError::Busy) { Self::conflict(error) } else { Self::internal(error) }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Backend(_) | StoreError::Embedding(_) | StoreError::WrongType { .. } => Self::internal(error),
            _ => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
        }
    }
}

impl From<serde_json::Error> for Refusal {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format_args!("a value cannot be written as JSON: {error}"))
    }
}
