//! Remote runs under a scheduler that repeats, delays and races its calls. The conformance scenarios cover the rest.

mod attempts;
mod runs;
mod support;
