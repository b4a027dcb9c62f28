//! The question that comes before a guarded call, and its answers.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::message::ToolCall;

/// The question of a tool that [needs approval](super::Tool::needs_approval). Each call asks its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// The call that waits.
    pub tool_call: ToolCall,
}

/// The answer to an [`Approval`]. In JSON its `type` is `approve`, `edit` or `reject`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Decision {
    /// Run the call.
    Approve,
    /// Run it with other arguments. The model is told of the change.
    Edit {
        /// All of the new arguments.
        args: Value,
    },
    /// Do not run it.
    Reject {
        /// Why, for the model.
        #[serde(default)]
        message: String,
    },
}

impl Decision {
    /// Rejects the call for this reason.
    pub fn reject(message: impl Into<String>) -> Self {
        Self::Reject { message: message.into() }
    }
}
