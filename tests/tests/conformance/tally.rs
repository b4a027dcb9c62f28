//! What translated bodies call: the run context that counts their runs, and `concat`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    runs: BTreeMap<&'static str, u64>,
    /// How often each `fail` statement was reached, by its place in the source.
    reached: HashMap<(u32, u32), u64>,
}

impl Tally {
    pub fn ran(&self, node: &'static str) {
        *self.0.lock().unwrap().runs.entry(node).or_default() += 1;
    }

    /// Fails the first `times` that this statement is reached, or always.
    #[allow(dead_code, reason = "a folder of scenarios may have no failure")]
    pub fn fail(&self, statement: (u32, u32), times: Option<u64>) -> Result<(), &'static str> {
        let mut counts = self.0.lock().unwrap();
        let reached = counts.reached.entry(statement).or_default();
        *reached += 1;
        if times.is_none_or(|times| *reached <= times) { Err("transient") } else { Ok(()) }
    }

    pub fn take_runs(&self) -> BTreeMap<&'static str, u64> {
        std::mem::take(&mut self.0.lock().unwrap().runs)
    }
}

#[allow(dead_code, reason = "a folder of scenarios may join nothing")]
pub trait Concat {
    fn concat(self, other: Self) -> Self;
}

impl Concat for String {
    fn concat(self, other: Self) -> Self {
        self + &other
    }
}

impl Concat for Vec<String> {
    fn concat(self, other: Self) -> Self {
        [self, other].into_iter().flatten().collect()
    }
}
