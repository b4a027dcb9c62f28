//! Runs the net without data, superstep by superstep, to learn what can happen in one step.
//!
//! [`step`] moves the tokens, and [`watch`] looks at where they come to rest.

mod choices;
mod front;
mod states;
mod step;
mod twice;
mod watch;

use choices::{Choice, Choices};
use front::{Front, Group};
use states::States;
use watch::Claim;
pub(super) use watch::{Conflict, HalfMet, Seen, Twice};

use super::held::{Doubt, Held};
use super::net::Net;
use super::order::Order;
use super::{NONE, POOL};
use crate::wiring::START;

/// Which runs to follow.
#[derive(Clone, Copy)]
pub(super) enum Mode {
    /// Only the links that are always taken, from every fork. What it sees happens whenever that fork is passed.
    Certain,
    /// Every run, and perhaps some that cannot happen, because choices made side by side are not combined.
    Coarse,
    /// Every run and no other, at a cost that multiplies with the choices made side by side.
    Exact,
}

/// The results of the cheaper analyses, which say what is still worth watching for.
pub(crate) struct Known<'a> {
    pub net: &'a Net<'a>,
    pub order: &'a Order<'a>,
    pub held: &'a Held<'a>,
    /// By node, whether one of its reads depends on what its siblings write.
    pub doubted: &'a [bool],
    /// One such read.
    pub doubt: Option<Doubt<'a>>,
}

/// The work that a mode may do, in tokens moved: this much for any graph, and [`FUEL_PER_VERTEX`] on top. rustc moves
/// some 15,000 tokens a second.
const FUEL: usize = 30_000;
const FUEL_PER_VERTEX: usize = 16;
/// The work still done once a mistake is seen, in case a likelier cause turns up.
const FUEL_AFTER_A_FIND: usize = 2_000;

struct Explorer<'a, 'm> {
    known: &'a Known<'a>,
    net: &'a Net<'a>,
    mode: Mode,
    states: States<'m>,
    choices: Choices<'m>,
    /// Where the step under way has put its tokens.
    front: Front<'m>,
    /// The channels that hold values after it, in `width` words.
    holding: &'m mut [usize],
    width: usize,
    /// Whether it has left a token in a slot or waiting for release.
    parked: bool,
    /// Whether it has ended the graph by a parent command.
    exited: bool,
    /// By vertex, the last search that came by. `search` numbers them from 1.
    visits: &'m mut [usize],
    search: usize,
    stack: &'m mut [usize],
    /// By channel.
    claims: &'m mut [Claim],
    /// By vertex. Filled when it is first needed.
    dominators: &'m mut [usize],
    /// By vertex, the last merge that was found to lead to it.
    downstream: &'m mut [usize],
    spent: usize,
    limit: usize,
    seen: Seen<'a>,
}

/// Follows the runs that `mode` names. `N` is at least the net's size.
pub(super) const fn explore<'a, const N: usize>(known: &'a Known<'a>, mode: Mode) -> Seen<'a> {
    let mut pool = [[0; POOL]; N];
    let mut buckets = [NONE; N];
    let mut groups = [[Group::BLANK; 2]; N];
    let (mut owners, mut listed) = ([NONE; N], [0; N]);
    let mut made = [Choice::BLANK; N];
    let width = if known.doubt.is_some() && !matches!(mode, Mode::Certain) { known.held.layout.width } else { 0 };
    let mut explorer = Explorer {
        known,
        net: known.net,
        mode,
        states: States::new(pool.as_flattened_mut(), &mut buckets, width),
        choices: Choices::new(&mut made),
        front: Front::new(&mut owners, &mut listed, groups.as_flattened_mut()),
        holding: &mut [0; N],
        width,
        parked: false,
        exited: false,
        visits: &mut [0; N],
        search: 0,
        stack: &mut [0; N],
        claims: &mut [Claim::BLANK; N],
        dominators: &mut [NONE; N],
        downstream: &mut [NONE; N],
        spent: 0,
        limit: FUEL + FUEL_PER_VERTEX * known.net.vertices.len(),
        seen: Seen::NOTHING,
    };
    explorer.run()
}

impl<'a> Explorer<'a, '_> {
    const fn run(&mut self) -> Seen<'a> {
        if let Mode::Certain = self.mode {
            each!(vertex, self.known.order.vertices, {
                let fork = &self.net.vertices[*vertex];
                if fork.outs > 1 && !fork.chooses && self.known.held.reached[*vertex] && self.spent <= self.limit {
                    self.begin();
                    self.pass(*vertex, step::SURE, false);
                    self.settle();
                }
            });
        } else {
            self.front.isolate(START, false);
            self.settle();
        }
        while let Some(state) = self.states.pop() {
            loop {
                if self.spent > self.limit {
                    return self.seen;
                }
                self.step(&state);
                if !self.choices.advance() {
                    break;
                }
            }
        }
        self.seen.complete = self.spent <= self.limit && !self.front.overflowed && !self.choices.overflowed;
        self.seen
    }

    /// A mistake that is not in doubt ends the search soon, so that rustc reports it without delay.
    const fn found(&mut self) {
        if !matches!(self.mode, Mode::Coarse) && self.spent + FUEL_AFTER_A_FIND < self.limit {
            self.limit = self.spent + FUEL_AFTER_A_FIND;
        }
    }
}
