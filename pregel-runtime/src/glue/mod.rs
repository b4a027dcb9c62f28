//! What generated code calls. None of it is part of the API.
#![allow(missing_docs)]

mod bind;
mod mount;
mod names;
mod record;
mod report;
mod returns;
mod task;
mod verify;

pub use bind::*;
pub use mount::*;
pub use names::*;
pub use record::*;
pub use report::*;
pub use returns::*;
pub use serde;
pub use task::*;
pub use verify::*;

pub use crate::channel::{Cell, Channels, Codec, Fallback, Migration, Ops, Probe, migrate, reduce, start};
pub use crate::engine::parse::Role;
pub use crate::engine::view::{Async, Blocks};
pub use crate::engine::{Ask, Effects, Layout, Payload};
pub use crate::task::{Args, CachePolicy, Code, Fault, Lend, NodeCode, Out, Policy, Program, Task, TaskBody};
