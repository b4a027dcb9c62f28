//! The savers: the public suite on each, and what only a database can get wrong.

#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod databases;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod proxy;
#[cfg(feature = "sqlite")]
mod sqlite;
