//! Ways to wait and to run things at once. Nothing here knows about graphs.

mod permits;
mod pool;
#[cfg(all(test, shuttle))]
mod schedules;
mod set;
#[cfg_attr(all(test, shuttle), path = "shuttle.rs")]
pub(crate) mod sync;
mod wait;
mod workers;

pub(crate) use permits::{Permit, Permits};
pub(crate) use pool::Pool;
pub(crate) use set::Set;
pub(crate) use wait::{Parked, wait, yield_now};
pub(crate) use workers::{Poller, Workers};
