//! The `metrics` feature.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use metrics::{
    Counter, CounterFn, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use pregel_runtime::prelude::*;

use crate::support::{on_both, twice};

static SEEN: Mutex<BTreeMap<String, Vec<f64>>> = Mutex::new(BTreeMap::new());

/// One metric, as its name and its labels' values. As a recorder, it is a prefix for those names.
struct Series(String);

impl Series {
    fn of(&self, key: &Key) -> Arc<Self> {
        Arc::new(Series(key.labels().fold(self.0.clone() + key.name(), |name, label| name + " " + label.value())))
    }
}

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        SEEN.lock().unwrap().entry(self.0.clone()).or_default().push(value);
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, _: u64) {}
}

impl Recorder for Series {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.of(key))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.of(key))
    }
}

fn take(series: &str) -> Vec<f64> {
    SEEN.lock().unwrap().remove(series).unwrap_or_default()
}

#[node]
fn slow() {
    std::thread::sleep(Duration::from_millis(5));
}

#[task]
fn chore() {}

#[node]
fn flaky(ctx: &Ctx) -> Result<(), BoxError> {
    if ctx.attempt() == 1 { Err("again".into()) } else { Ok(chore::call(ctx).wait()?) }
}

graph! { Inner { channels {} nodes { slow } edges { START -> slow; } } }

graph! {
    Measured {
        channels {}
        nodes { slow, #[retry(twice())] flaky, #[allow(shares_nothing)] inner: Inner }
        edges { START -> [slow, flaky] -> inner; }
    }
}

#[test]
fn a_run_reports_its_steps_tasks_durations_and_retries() {
    metrics::set_global_recorder(Series(String::new())).ok().unwrap();
    on_both(|driver| {
        drop(driver.run(&Measured::new(), MeasuredInput {}).unwrap());
        assert_eq!(take("pregel_steps_per_run Measured"), [3.0]);
        assert_eq!(take("pregel_steps_per_run Inner"), [2.0]);
        assert_eq!(take("pregel_tasks_per_step Measured"), [1.0, 2.0, 1.0]);
        assert_eq!(take("pregel_task_retries_total Measured flaky"), [1.0]);
        assert!(matches!(take("pregel_task_duration_ms Measured slow done")[..], [millis] if millis >= 5.0));
        assert_eq!(take("pregel_task_duration_ms Measured flaky done").len(), 1);
        assert_eq!(take("pregel_task_duration_ms Measured chore done").len(), 1);
    });
}

#[test]
fn each_commit_reports_its_latency() {
    let commits = |durability| {
        let graph = Inner::new().saver(MemorySaver::new()).thread("t").durability(durability);
        // Other tests write checkpoints too, and this metric has no label.
        drop(metrics::with_local_recorder(&Series("local ".into()), || graph.invoke(InnerInput {})).unwrap());
        take("local checkpoint_write_latency_ms").len()
    };
    assert_eq!((commits(Durability::Sync), commits(Durability::Exit)), (2, 1));
}
