//! Turns the verifier's finding into a compile error.

use crate::wiring::control::{bodies, each};
use crate::wiring::{self, Finding, Site, Wiring};

/// Finds nothing in a graph with a function whose own error is reported already: what that function reads, writes and
/// starts is missing from the table, so any finding might be false.
pub const fn verify<const ROOM: usize>(wiring: &Wiring<'_>) -> Option<Finding> {
    let finding = wiring::verify::<ROOM>(wiring);
    if finding.is_some() && has_broken_function(wiring) { None } else { finding }
}

const fn has_broken_function(wiring: &Wiring<'_>) -> bool {
    each!(id, node, wiring.nodes, {
        let mut nameless = 0;
        bodies!(body, node, {
            nameless += body.name.is_empty() as usize;
        });
        if nameless > (id == wiring::START) as usize {
            return true;
        }
    });
    false
}

/// The position of the finding's site among the channels and then the nodes, or else a greater number.
pub const fn place(wiring: &Wiring<'_>, finding: &Finding) -> usize {
    match finding.site {
        Site::Channel(id) => id,
        Site::Node(id) => wiring.channels.len() + id,
        Site::Graph => usize::MAX,
    }
}

#[track_caller]
pub const fn report(finding: &Finding) {
    finding.message.raise()
}
