//! Sampling and the table of results.

use std::time::{Duration, Instant};

const BUDGET: Duration = Duration::from_millis(150);
const MIN_SAMPLES: usize = 3;

pub struct Bench {
    filters: Vec<String>,
}

/// The median time of `run`, after a warm-up. It checks its own result.
fn median(mut run: impl FnMut()) -> Duration {
    let warm_up = Instant::now();
    while {
        run();
        warm_up.elapsed() < BUDGET / 5
    } {}
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < MIN_SAMPLES || start.elapsed() < BUDGET {
        let sample = Instant::now();
        run();
        samples.push(sample.elapsed());
    }
    samples.sort();
    samples[samples.len() / 2]
}

impl Bench {
    pub fn new(filters: Vec<String>) -> Self {
        println!("| case | first | second | second / first |\n|---|--:|--:|--:|");
        Bench { filters }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    fn row(name: &str, [first, second]: [f64; 2]) {
        let show = |nanos: f64| format!("{:.1?}", Duration::from_secs_f64(nanos / 1e9));
        println!("| {name} | {} | {} | {:.2} |", show(first), show(second), second / first);
    }

    /// Gives the time for each of `size` units, and for each of ten times as many. `prepare` gets the size and is not
    /// timed; what it returns is. A ratio near 1 means that the cost is linear.
    pub fn sized<Run: FnMut()>(&mut self, name: &str, size: usize, prepare: impl Fn(usize) -> Run) {
        if self.wants(name) {
            let each = |size: usize| median(prepare(size)).as_nanos() as f64 / size as f64;
            Self::row(&format!("{name}, each of {size} and of {}", size * 10), [each(size), each(size * 10)]);
        }
    }

    /// Gives the time of one call beside `size` things, and beside ten times as many. A ratio near 1 means that they
    /// do not matter.
    pub fn beside<Run: FnMut()>(&mut self, name: &str, size: usize, prepare: impl Fn(usize) -> Run) {
        if self.wants(name) {
            let one = |size: usize| median(prepare(size)).as_nanos() as f64;
            Self::row(&format!("{name}, at {size} and at {}", size * 10), [one(size), one(size * 10)]);
        }
    }

    /// Compares two ways to do `units` of work.
    pub fn versus(&mut self, name: &str, units: usize, first: impl FnMut(), second: impl FnMut()) {
        if self.wants(name) {
            Self::row(name, [median(first), median(second)].map(|time| time.as_nanos() as f64 / units as f64));
        }
    }
}
