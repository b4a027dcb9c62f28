//! Questions. An answer is found by what was asked, never by the order of asking.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Halt, TaskContext};
use crate::channel::pack;
use crate::engine::InterruptId;
use crate::engine::view::Interrupt;
use crate::error::Error;
use crate::sorted::Sorted;

/// The task stops here. Pass it on with `?`: the task stops even if its function does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task waits for an answer")
    }
}

impl std::error::Error for Interrupted {}

impl TaskContext {
    /// Asks a question and pauses the run. Once it is resumed with an answer, the node runs again from its first
    /// statement, and this call gives the answer. A question that comes out differently then is asked anew.
    ///
    /// ```
    /// # use pregel_runtime::prelude::*;
    /// #[node(write = "approved")]
    /// fn review(amount: u32, ctx: &Ctx) -> Result<bool, Interrupted> {
    ///     ctx.interrupt(format!("Refund {amount}?"))
    /// }
    /// ```
    pub fn interrupt<A: DeserializeOwned>(&self, question: impl Serialize) -> Result<A, Interrupted> {
        let (id, answer) = self.ask(&Sorted(question))?;
        let session = self.origin.host.session.get().ok_or(Interrupted)?;
        match A::deserialize(answer) {
            Ok(answer) => {
                session.accept(id);
                self.note_answered();
                Ok(answer)
            }
            Err(error) => {
                session.refuse(id);
                let expected = std::any::type_name::<A>();
                Err(self.stop(Halt::Failed(Error::WrongAnswer {
                    node: self.node(),
                    expected,
                    reason: error.to_string(),
                })))
            }
        }
    }

    fn ask(&self, question: &dyn erased_serde::Serialize) -> Result<(InterruptId, &serde_json::Value), Interrupted> {
        let max = self.origin.host.options.limits.value_bytes;
        let shown = pack::json(question).and_then(|value| Ok((pack::canonical(&value, max)?, value)));
        let (bytes, value) = shown.map_err(|reason| {
            let reason = format!("its question is not usable: {reason}");
            self.stop(Halt::Failed(Error::Unstorable { graph: self.origin.at.graph, name: self.node(), reason }))
        })?;
        let id = InterruptId(self.next_id(&[b"?", &*bytes].concat()).0.0);
        let answer = self.origin.host.session.get().and_then(|session| session.answers.get(&id));
        answer.map(|answer| (id, answer)).ok_or_else(|| self.stop(Halt::Paused(vec![Interrupt { id, value }])))
    }

    fn stop(&self, halt: Halt) -> Interrupted {
        self.halt(halt);
        Interrupted
    }
}
