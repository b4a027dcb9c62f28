//! The messages channel and its writes.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;

use pregel_runtime::{BoxError, IntoWrite, Reduce};
use serde::Serialize;

use super::{Message, Usage};

/// A conversation, for a channel marked `#[reduce]`. It derefs to a slice, and its writes are [`Edits`]. A node can
/// also return a [`Message`] or a `Vec` of them.
///
/// Adding or replacing a message takes constant time, and a checkpoint stores only the edits.
///
/// ```
/// use pregel_agent::prelude::*;
///
/// #[node(write = "messages")]
/// fn count(messages: &[Message]) -> Message {
///     Message::assistant(format!("{} so far", messages.len()))
/// }
///
/// graph! {
///     Counter {
///         channels { #[input] #[output] #[reduce] messages: Messages }
///         nodes { count }
///         edges { START -> count -> END; }
///     }
/// }
///
/// let output = Counter::new().invoke(CounterInput { messages: "Hello".into() })?.finished()?;
/// assert_eq!(output.messages[1].text(), "1 so far");
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Messages {
    list: Vec<Message>,
    /// The position of each message in `list`, by its id.
    positions: HashMap<String, usize>,
}

/// One change to a conversation.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "nearly every edit is a message")]
pub enum Edit {
    /// Replaces the message with the same id, or else adds this one at the end.
    Put(Message),
    /// Removes the message with this id. It is an error if there is none.
    Remove(String),
    /// Removes every message.
    Clear,
}

/// A write to [`Messages`]: edits that apply in order. A message, several, or the text of a user's converts into one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Edits(pub Vec<Edit>);

impl Messages {
    /// The message with this id.
    pub fn by_id(&self, id: &str) -> Option<&Message> {
        self.positions.get(id).map(|&at| &self.list[at])
    }

    /// The tokens of all its replies.
    pub fn usage(&self) -> Usage {
        self.iter().filter_map(|message| message.usage).sum()
    }

    fn put(&mut self, message: Message) {
        let at = *self.positions.entry(message.id.clone()).or_insert(self.list.len());
        match self.list.get_mut(at) {
            Some(old) => *old = message,
            None => self.list.push(message),
        }
    }

    /// Drops the messages that `positions` no longer points at, in one pass however many there are.
    fn close_gaps(&mut self) {
        let (mut old, mut new) = (0, 0);
        self.list.retain(|message| {
            let kept = self.positions.get_mut(&message.id).filter(|at| **at == old).map(|at| *at = new).is_some();
            (old, new) = (old + 1, new + usize::from(kept));
            kept
        });
    }
}

impl Reduce for Messages {
    type Write = Edits;

    const REPLAY: bool = true;

    fn reduce(&mut self, edits: Edits) -> Result<(), BoxError> {
        let outcome = edits.0.into_iter().try_for_each(|edit| {
            match edit {
                Edit::Put(message) => self.put(message),
                Edit::Remove(id) if self.positions.remove(&id).is_some() => {}
                Edit::Remove(id) => return Err(format!("there is no message with the id {id:?} to remove").into()),
                Edit::Clear => *self = Self::default(),
            }
            Ok(())
        });
        if self.positions.len() < self.list.len() {
            self.close_gaps();
        }
        outcome
    }

    fn combine(earlier: &mut Edits, later: Edits) -> Option<Edits> {
        earlier.0.extend(later.0);
        None
    }
}

impl Deref for Messages {
    type Target = [Message];

    fn deref(&self) -> &[Message] {
        &self.list
    }
}

impl std::borrow::Borrow<[Message]> for Messages {
    fn borrow(&self) -> &[Message] {
        &self.list
    }
}

impl PartialEq for Messages {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl fmt::Debug for Messages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list.fmt(f)
    }
}

impl FromIterator<Message> for Messages {
    fn from_iter<I: IntoIterator<Item = Message>>(all: I) -> Self {
        let mut messages = Self::default();
        all.into_iter().for_each(|message| messages.put(message));
        messages
    }
}

impl IntoIterator for Messages {
    type Item = Message;
    type IntoIter = std::vec::IntoIter<Message>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}

impl<'a> IntoIterator for &'a Messages {
    type Item = &'a Message;
    type IntoIter = std::slice::Iter<'a, Message>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.iter()
    }
}

impl From<Message> for Edit {
    fn from(message: Message) -> Self {
        Self::Put(message)
    }
}

impl<E: Into<Edit>> FromIterator<E> for Edits {
    fn from_iter<I: IntoIterator<Item = E>>(edits: I) -> Self {
        Edits(edits.into_iter().map(Into::into).collect())
    }
}

macro_rules! edits_from {
    ($([$($generics:tt)*] $type:ty => |$value:ident| $edits:expr;)*) => {$(
        impl<$($generics)*> From<$type> for Edits {
            fn from($value: $type) -> Self {
                Self::from_iter($edits)
            }
        }
    )*};
}

edits_from! {
    [] Edit => |edit| [edit];
    [] Message => |message| [message];
    [] &str => |text| [Message::user(text)];
    [] String => |text| [Message::user(text)];
    [] Messages => |messages| messages;
    [E: Into<Edit>] Vec<E> => |edits| edits;
    [E: Into<Edit>, const N: usize] [E; N] => |edits| edits;
}

// Text is left out: it would become a message of the user, which is seldom what a node means.
impl IntoWrite<Edits> for Message {
    fn into_write(self) -> Edits {
        self.into()
    }
}

impl IntoWrite<Edits> for Vec<Message> {
    fn into_write(self) -> Edits {
        self.into()
    }
}
