//! Compares names in a `const fn`, and finds the one that a misspelt name was meant to be.

use super::Message;

pub(crate) const fn same(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b) {
        if *x != *y {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    matches!((a, b), ([], []))
}

/// The edits that turn `a` into `b`, where swapping two neighbours is one. Names are cut at 63 bytes.
const fn distance(a: &[u8], b: &[u8]) -> usize {
    const WIDTH: usize = 64;
    const fn min(a: usize, b: usize) -> usize {
        if a < b { a } else { b }
    }
    let (rows, columns) = (min(a.len(), WIDTH - 1), min(b.len(), WIDTH - 1));
    let mut cost = [[0; WIDTH]; 3];
    let mut row = 0;
    while row <= rows {
        let (this, last, mut column) = (row % 3, (row + 2) % 3, 0);
        while column <= columns {
            cost[this][column] = if row == 0 || column == 0 {
                row + column
            } else {
                let replace = cost[last][column - 1] + (a[row - 1] != b[column - 1]) as usize;
                let swapped = row > 1 && column > 1 && a[row - 1] == b[column - 2] && a[row - 2] == b[column - 1];
                let swap = if swapped { cost[(row + 1) % 3][column - 2] + 1 } else { usize::MAX };
                min(min(replace, swap), min(cost[last][column], cost[this][column - 1]) + 1)
            };
            column += 1;
        }
        row += 1;
    }
    cost[rows % 3][columns]
}

/// The names that are listed when none is near.
const LISTED: usize = 8;

/// Is offered the names that exist, one by one, and keeps the nearest to one that does not.
pub(crate) struct Suggestion<'a> {
    unknown: &'a str,
    nearest: &'a str,
    /// The most edits that a nearer name can be away.
    within: usize,
    first: [&'a str; LISTED],
    offered: usize,
}

impl<'a> Suggestion<'a> {
    pub(crate) const fn new(unknown: &'a str) -> Self {
        // A name that keeps less than half of its letters is another name.
        let within = if unknown.len() < 4 { unknown.len() / 2 } else { unknown.len() / 3 + 1 };
        Suggestion { unknown, nearest: "", within, first: [""; LISTED], offered: 0 }
    }

    pub(crate) const fn offer(&mut self, known: &'a str) {
        if self.offered < LISTED {
            self.first[self.offered] = known;
        }
        self.offered += 1;
        if known.len().abs_diff(self.unknown.len()) <= self.within {
            let edits = distance(self.unknown.as_bytes(), known.as_bytes());
            if edits <= self.within {
                (self.nearest, self.within) = (known, edits.saturating_sub(1));
            }
        }
    }

    pub(crate) const fn has_match(&self) -> bool {
        !self.nearest.is_empty()
    }

    /// Ends a message with the nearest name, or else with the first few.
    pub(crate) const fn end(&self, mut message: Message) -> Message {
        if self.has_match() {
            return message.text("; did you mean ").name(self.nearest).text("?");
        }
        let mut at = 0;
        while at < self.offered && at < LISTED {
            message = message.text(if at == 0 { "; it has " } else { ", " }).name(self.first[at]);
            at += 1;
        }
        if at < self.offered { message.text(", ...") } else { message }
    }
}
