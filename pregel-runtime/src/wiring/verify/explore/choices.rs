//! Makes every combination of choices in turn, for a step that is replayed from its start each time.

#[derive(Clone, Copy)]
pub(crate) struct Choice {
    taken: usize,
    options: usize,
}

impl Choice {
    pub const BLANK: Self = Choice { taken: 0, options: 0 };
}

pub(super) struct Choices<'a> {
    made: &'a mut [Choice],
    len: usize,
    /// How many of them this replay has met.
    met: usize,
    /// Whether a step made too many to remember, so that combinations were missed.
    pub overflowed: bool,
}

impl<'a> Choices<'a> {
    pub const fn new(made: &'a mut [Choice]) -> Self {
        Choices { made, len: 0, met: 0, overflowed: false }
    }

    /// A number below `options`.
    pub const fn pick(&mut self, options: usize) -> usize {
        if self.met == self.made.len() {
            self.overflowed = true;
            return 0;
        }
        if self.met == self.len {
            self.made[self.len] = Choice { taken: 0, options };
            self.len += 1;
        }
        self.met += 1;
        self.made[self.met - 1].taken
    }

    /// Moves on to the next combination. False, and ready for another step, if there is none.
    pub const fn advance(&mut self) -> bool {
        self.met = 0;
        while self.len > 0 {
            let last = &mut self.made[self.len - 1];
            last.taken += 1;
            if last.taken < last.options {
                return true;
            }
            self.len -= 1;
        }
        false
    }
}
