//! The store backends that ship with the runtime. Each adds its constructor to `Store`.

mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
