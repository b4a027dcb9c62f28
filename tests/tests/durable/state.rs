//! `get_state`, history, and what lasts from one input to the next.

use pregel_runtime::checkpoint::Source;
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Snapshot};

use crate::graphs::*;
use crate::rig::*;

#[test]
fn history_has_a_checkpoint_for_the_input_and_for_each_step() {
    everywhere(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph, LineInput { log: Some(words("in")) });
        let all = history(&graph);
        let seen: Vec<_> = all.iter().map(|at| (at.step, at.source, log(&at.values), at.next.clone())).collect();
        let expected = [
            (-1, Source::Input, "".into(), vec![LineNode::START]),
            (0, Source::Loop, "in".into(), vec![LineNode::A]),
            (1, Source::Loop, "in a".into(), vec![LineNode::B]),
            (2, Source::Loop, "in a b".into(), vec![LineNode::C]),
            (3, Source::Loop, "in a b c".into(), vec![]),
        ];
        assert_eq!(seen, expected);
        assert!(all[0].parent.is_none() && all.windows(2).all(|pair| pair[1].parent == Some(pair[0].id)));
        assert_eq!(all[1].tasks[0].result, Some(adding!(LineUpdate, "a")));
    });
}

#[test]
fn the_latest_state_includes_finished_tasks_and_a_named_checkpoint_does_not() {
    each_saver(|rig| {
        let graph = open!(rig, Fan);
        rig.probe.fail_once("p");
        assert_fails!(graph.invoke(FanInput::default()), Error::NodeFailed { node: "p", .. });
        let live = graph.get_state().unwrap();
        assert_eq!((&*log(&live.values), live.next), ("a", vec![FanNode::P, FanNode::Q]));
        assert_eq!((&*questions(&live.interrupts), live.status), ("q?", Some(ThreadStatus::Failed)));
        assert!(live.tasks[1].error.as_ref().unwrap().ends_with("it broke"));
        let stored = graph.at(live.id).get_state().unwrap();
        assert_eq!((&*log(&stored.values), stored.next.len(), stored.status), ("", 3, None));
    });
}

#[test]
fn history_is_paged_and_filtered() {
    each_saver(|rig| {
        let graph = open!(rig, Line).durability(Durability::Async);
        // More checkpoints than one page of a filtered search holds.
        for turn in 0..110 {
            run!(rig, graph.metadata("turn", turn).metadata("odd", turn % 2 == 1));
        }
        let list = |graph: &Line, query| -> Vec<Snapshot<LineState>> {
            graph.get_state_history(query).collect::<Result<_, _>>().unwrap()
        };
        let steps = |query| list(&graph, query).iter().map(|snapshot| snapshot.step).collect::<Vec<_>>();
        let (mut paged, mut query) = (Vec::new(), History::all().limit(47));
        while let page @ [.., last] = &list(&graph, query)[..] {
            paged.extend(page.iter().map(|snapshot| snapshot.step));
            query = History::all().limit(47).before(last.id);
        }
        assert_eq!(paged, Vec::from_iter((-1..549).rev()));
        assert_eq!(steps(History::all().metadata("turn", 0)), [3, 2, 1, 0, -1]);
        assert_eq!(steps(History::all().metadata("odd", false).metadata("source", "input").limit(2)), [539, 529]);
        assert_eq!(steps(History::all().metadata("odd", true)).len(), 275);
        assert_eq!((steps(History::all().limit(0)), steps(History::all().metadata("turn", "0"))), (vec![], vec![]));
        let second = &list(&graph, History::all().metadata("step", 1))[0];
        assert_eq!((&*log(&second.values), list(&graph.at(second.id), History::all()).len()), ("a", 3));
    });
}

#[node(write = "draft, tries, notes, log")]
fn attempt(draft: Option<&str>, tries: u32, notes: &[String]) -> (String, u32, Vec<String>, Vec<String>) {
    ("draft".into(), tries + 1, words("note"), vec![format!("{draft:?}/{tries}/{}", notes.join("+"))])
}

graph! {
    Resetting {
        context: Probe,
        channels {
            #[reset] draft: String,
            #[reset] tries: u32 = 5,
            #[input(optional)] #[reset] #[reduce(append)] notes: Vec<String>,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { first = attempt, #[interrupt_before] second = attempt }
        edges { START -> first -> second; }
    }
}

#[test]
fn reset_channels_last_through_a_pause_and_not_into_the_next_input() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Resetting).durability(durability);
        run!(rig, graph);
        assert_eq!(run!(rig, graph, Command::proceed()).done(), r#"None/5/ Some("draft")/6/note"#);
        run!(rig, graph, ResettingInput { notes: Some(words("given")) });
        let log = run!(rig, graph, Command::proceed()).done();
        assert_eq!(words(&log)[2..], ["None/5/given", r#"Some("draft")/6/given+note"#]);
        graph.update_state(StateUpdate::input(ResettingInput::default())).unwrap();
        let state = graph.get_state().unwrap().values;
        assert_eq!((&state.draft, state.tries, &state.notes), (&None, Some(5), &Some(vec![])));
    });
}

#[node(subscribe = "text", write = "length")]
fn measure(text: &str) -> Option<usize> {
    (!text.is_empty()).then_some(text.len())
}

graph! {
    Measuring {
        context: Probe,
        channels { #[input] text: String, #[output(optional)] length: usize }
        nodes { measure }
    }
}

#[test]
fn invoke_gives_the_final_state_even_if_the_call_wrote_no_output() {
    everywhere(|rig| {
        let graph = open!(rig, Measuring);
        for text in ["four", ""] {
            assert_eq!(call!(rig, graph, MeasuringInput { text: text.into() }).unwrap().value.length, Some(4));
        }
    });
}

#[router(goto = "left, right")]
fn side(log: &[String]) -> Goto {
    if log.is_empty() { Goto::left } else { Goto::right }
}

logging! {
    Halves {
        nodes { #[allow(half_met_join)] z = work, left = work, right = work }
        edges { START -> route(side); [left, right] -> z; }
    }
}

logging! {
    Patient {
        nodes { #[wait_across_runs] z = work, left = work, right = work }
        edges { START -> route(side); [left, right] -> z; }
    }
}

#[test]
fn a_half_met_join_reaches_the_next_run_only_if_it_may_wait() {
    everywhere(|rig| {
        let (strict, patient) = (open!(rig, Halves), open!(rig, Patient).thread("other"));
        for absent in ["right", "left"] {
            let result = call!(rig, strict, HalvesInput::default());
            assert_fails!(result, Error::UnmetJoin { missing, .. } if *missing == [absent]);
        }
        assert_eq!([run!(rig, patient).done(), run!(rig, patient).done()], ["left", "left right z"]);
    });
}
