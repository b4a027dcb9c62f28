//! Runs one test body on each saver and driver, and watches which nodes run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pregel_runtime::checkpoint::{Query, Record, Saver};
use pregel_runtime::prelude::*;
use pregel_runtime::{Graph, Interrupt, Shape, Snapshot};
use serde::Serialize;

/// The graph on the rig's saver, with its probe, at thread `t`.
macro_rules! open {
    ($rig:expr, $graph:ty) => {
        <$graph>::with_context($rig.probe.clone()).shared_saver($rig.saver.clone()).thread("t")
    };
}

/// `invoke`, on the rig's driver.
macro_rules! call {
    ($rig:expr, $graph:expr, $start:expr) => {
        match &$rig.tokio {
            Some(tokio) => tokio.block_on($graph.invoke_async($start)),
            None => $graph.invoke($start),
        }
    };
}

/// A call that must succeed. Without a start, it has an empty input.
macro_rules! run {
    ($rig:expr, $graph:expr) => {
        run!($rig, $graph, Command::input(Default::default()))
    };
    ($rig:expr, $graph:expr, $start:expr) => {{
        let output = call!($rig, $graph, $start).unwrap();
        $crate::rig::Ended {
            log: $crate::rig::log(&output.value),
            paused: output.is_paused(),
            asked: output.interrupts,
        }
    }};
}

macro_rules! assert_fails {
    ($result:expr, $($pattern:tt)+) => {
        match $result {
            Err(error) => assert!(matches!(&error, $($pattern)+), "{error:?}"),
            Ok(_) => panic!("it succeeded"),
        }
    };
}

/// How a call ended.
pub struct Ended {
    pub log: String,
    pub paused: bool,
    pub asked: Vec<Interrupt>,
}

impl Ended {
    /// The log of a run that must have finished.
    #[track_caller]
    pub fn done(self) -> String {
        assert!(!self.paused, "it paused on {:?}", self.asked);
        self.log
    }

    pub fn questions(&self) -> String {
        questions(&self.asked)
    }
}

pub fn questions(asked: &[Interrupt]) -> String {
    asked.iter().map(|asked| asked.question::<String>().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The `log` channel of any state, as words.
pub fn log(state: &impl Serialize) -> String {
    let log = serde_json::to_value(state).unwrap()["log"].take();
    serde_json::from_value::<Option<Vec<String>>>(log).unwrap().unwrap_or_default().join(" ")
}

pub fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Every checkpoint, oldest first.
pub fn history<G: Shape>(graph: &Graph<G>) -> Vec<Snapshot<G>> {
    let mut all = graph.get_state_history(History::all()).collect::<Result<Vec<_>, _>>().unwrap();
    all.reverse();
    all
}

/// The oldest checkpoint that has this node next.
pub fn before<G: Shape<Node: PartialEq>>(graph: &Graph<G>, node: G::Node) -> Snapshot<G> {
    history(graph).into_iter().find(|snapshot| snapshot.next.contains(&node)).unwrap()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came to pass");
        std::thread::sleep(Duration::from_millis(2));
    }
}

type Hook = Box<dyn FnOnce() -> Result<(), BoxError> + Send>;

/// The context of every graph here.
#[derive(Clone, Default)]
pub struct Probe(Arc<Mutex<Probed>>);

#[derive(Default)]
struct Probed {
    ran: Vec<&'static str>,
    hooks: HashMap<&'static str, Hook>,
}

impl Probe {
    /// What each node does first.
    pub fn enter(&self, node: &'static str) -> Result<(), BoxError> {
        let hook = {
            let mut probed = self.0.lock().unwrap();
            probed.ran.push(node);
            probed.hooks.remove(node)
        };
        hook.map_or(Ok(()), |hook| hook())
    }

    /// Runs `hook` inside the node's next run.
    pub fn once(&self, node: &'static str, hook: impl FnOnce() -> Result<(), BoxError> + Send + 'static) {
        self.0.lock().unwrap().hooks.insert(node, Box::new(hook));
    }

    pub fn fail_once(&self, node: &'static str) {
        self.once(node, || Err("it broke".into()));
    }

    /// The nodes that ran since this was last asked, sorted.
    pub fn ran(&self) -> String {
        let mut ran = std::mem::take(&mut self.0.lock().unwrap().ran);
        ran.sort_unstable();
        ran.join(" ")
    }
}

pub struct Rig {
    pub saver: Arc<dyn Saver>,
    pub probe: Probe,
    pub tokio: Option<tokio::runtime::Runtime>,
}

impl Rig {
    pub fn on(saver: Arc<dyn Saver>) -> Self {
        Rig { saver, probe: Probe::default(), tokio: None }
    }

    pub fn status(&self) -> ThreadStatus {
        self.saver.thread("t").unwrap().unwrap().status
    }

    /// All that is stored of thread `t`.
    pub fn stored(&self) -> (Vec<Record>, ThreadStatus) {
        (self.saver.read("t", &Query::ALL).unwrap(), self.status())
    }

    /// Checks that `calls` run no node and leave thread `t` as it was.
    #[track_caller]
    pub fn untouched(&self, calls: impl FnOnce()) {
        self.unchanged(|| {
            self.probe.ran();
            calls();
            assert_eq!(self.probe.ran(), "");
        });
    }

    #[track_caller]
    pub fn unchanged(&self, calls: impl FnOnce()) {
        let before = self.stored();
        calls();
        assert!(self.stored() == before, "the thread changed");
    }
}

pub fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

fn on_each(drivers: &[bool], test: impl Fn(&Rig)) {
    for &is_async in drivers {
        let folder = tempfile::tempdir().unwrap();
        let sqlite = SqliteSaver::open(folder.path().join("threads.db")).unwrap();
        for (name, saver) in [("memory", Arc::new(MemorySaver::new()) as Arc<dyn Saver>), ("SQLite", Arc::new(sqlite))]
        {
            println!("on {name}, async: {is_async}");
            test(&Rig { tokio: is_async.then(tokio), ..Rig::on(saver) });
        }
    }
}

/// On both savers.
pub fn each_saver(test: impl Fn(&Rig)) {
    on_each(&[false], test);
}

/// On both savers and both drivers.
pub fn everywhere(test: impl Fn(&Rig)) {
    on_each(&[false, true], test);
}

pub const DURABILITIES: [Durability; 3] = [Durability::Sync, Durability::Async, Durability::Exit];

/// On both savers and both drivers, with each durability.
pub fn each_durability(test: impl Fn(&Rig, Durability)) {
    for durability in DURABILITIES {
        println!("with {durability:?}");
        everywhere(|rig| test(rig, durability));
    }
}
