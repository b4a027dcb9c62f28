//! The text of a compile error, built in a `const fn`, where `format!` is not available.

use std::fmt;

const CAPACITY: usize = 1024;
const ELLIPSIS: &str = "...";

/// A message of at most 1 KiB. A longer one is cut, and ends in `...`.
///
/// ```
/// use pregel_runtime::wiring::Message;
///
/// const UNKNOWN: Message = Message::new().text("no channel ").name("draft");
/// assert_eq!(UNKNOWN.as_str(), "no channel `draft`");
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Message {
    /// The first `len` are whole characters.
    bytes: [u8; CAPACITY],
    len: usize,
    cut: bool,
}

impl Message {
    /// An empty message.
    pub const fn new() -> Self {
        Message { bytes: [0; CAPACITY], len: 0, cut: false }
    }

    /// Appends `text`.
    pub const fn text(mut self, text: &str) -> Self {
        if self.cut {
            return self;
        }
        let fits = text.floor_char_boundary(CAPACITY - ELLIPSIS.len() - self.len);
        self.push(text.split_at(fits).0);
        if fits < text.len() {
            self.push(ELLIPSIS);
            self.cut = true;
        }
        self
    }

    /// Appends `name` in backticks.
    pub const fn name(self, name: &str) -> Self {
        self.text("`").text(name).text("`")
    }

    /// Appends `number` in decimal.
    pub const fn number(self, number: usize) -> Self {
        let head = if number < 10 { self } else { self.number(number / 10) };
        head.text("0123456789".split_at(number % 10).1.split_at(1).0)
    }

    /// The text so far.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }

    /// Fails the constant that is being evaluated, which rustc reports as an error at the caller.
    ///
    /// # Panics
    ///
    /// Always, with this message.
    #[track_caller]
    pub const fn raise(&self) -> ! {
        panic!("{}", self.as_str())
    }

    const fn push(&mut self, text: &str) {
        self.bytes.split_at_mut(self.len).1.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        self.len += text.len();
    }
}

impl Default for Message {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_text_names_and_numbers() {
        let message = Message::new().name("a").text(" has ").number(0).text(" of ").number(1207);
        assert_eq!(message.as_str(), "`a` has 0 of 1207");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        for lead in ["", "a", "ab"] {
            let message = Message::new().text(lead).text(&"語".repeat(CAPACITY)).text("more");
            assert!(message.as_str().ends_with("語..."));
            assert!(message.as_str().len() > CAPACITY - 3);
        }
    }

    #[test]
    #[should_panic(expected = "no channel `a`")]
    fn raising_panics_with_the_text() {
        Message::new().text("no channel ").name("a").raise()
    }
}
