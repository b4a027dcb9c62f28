//! The same attempts on PostgreSQL. `.ci/postgres` starts a server and runs them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use pregel_runtime::checkpoint::Saver;
use pregel_runtime::prelude::*;

use crate::crashes::{Site, survives_a_freeze, survives_kills};
use crate::relay::{Driver, Expected, Race};
use crate::rig::{DURABILITIES, eventually, runtime, size};

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run .ci/postgres"))
}

fn connect(url: &str) -> Arc<dyn Saver> {
    Arc::new(PostgresSaver::connect(url).unwrap())
}

fn site() -> Site {
    Site { address: setting("PREGEL_POSTGRES_URL"), prefix: fastrand::u64(..).to_string() }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn values_come_back_exactly() {
    let site = site();
    crate::values::round_trips(PostgresSaver::connect(&site.address).unwrap(), &site.prefix);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn threads_resume_to_the_same_result_after_kills_at_random_instants() {
    survives_kills(connect, |_| site());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_owner_that_wakes_after_its_claim_was_taken_changes_nothing() {
    survives_a_freeze(connect, site);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn runs_go_on_across_a_restart_of_the_server_and_repeat_nothing() {
    // Unless the saver overrides this setting, the restart loses commits that had returned.
    let (site, expected) = (site(), Expected::of(3));
    let saver = connect(&format!("{}&options=-csynchronous_commit%3Doff", site.address));
    let (finished, restarted) = (AtomicUsize::new(0), AtomicBool::new(false));
    let run_until_restarted = |lane: usize| {
        let runtime = runtime();
        for run in (0..).take_while(|_| !restarted.load(SeqCst)) {
            let case = format!("{} {lane} {run}", site.prefix);
            let race = Race::new(saver.clone(), &case, DURABILITIES[lane % 3], 3, false);
            let output = race.finish(if lane < 3 { Driver::Invoke } else { Driver::InvokeAsync(&runtime) });
            assert_eq!(output.unwrap(), expected.output, "{case}");
            expected.check_nothing_repeated(&race, &case);
            finished.fetch_add(1, SeqCst);
        }
    };
    std::thread::scope(|scope| {
        let lanes = Vec::from_iter((0..6).map(|lane| scope.spawn(move || run_until_restarted(lane))));
        let restarts = (0..size(1, 10)).map(|_| {
            let before = finished.load(SeqCst);
            eventually("runs are under way", || {
                finished.load(SeqCst) > before + 6 || lanes.iter().any(|lane| lane.is_finished())
            });
            std::process::Command::new("bash").args(["-c", &setting("PREGEL_POSTGRES_RESTART")]).status()
        });
        let all_worked = restarts.into_iter().all(|status| status.is_ok_and(|status| status.success()));
        restarted.store(true, SeqCst);
        assert!(all_worked);
    });
}
