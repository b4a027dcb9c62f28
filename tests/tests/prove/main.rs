//! Attempts to break what `docs/guarantees.md` promises. `PROVE=long` makes them thorough, and `PROVE_SEED` gives
//! them other random numbers.
#![cfg(target_os = "linux")]

mod faulty;
mod relay;
mod rig;
mod sample;

mod crashes;
mod damage;
mod drops;
mod limits;
mod load;
mod panics;
#[cfg(feature = "postgres")]
mod postgres;
mod savers;
mod values;
