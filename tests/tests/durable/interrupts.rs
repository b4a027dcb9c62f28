//! Questions and their answers.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pregel_runtime::Error;
use pregel_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::graphs::*;
use crate::rig::*;

#[test]
fn a_question_pauses_and_its_answer_finishes_the_run() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Asking).durability(durability);
        let paused = run!(rig, graph);
        assert_eq!((&*paused.log, &*paused.questions(), &*rig.probe.ran()), ("a", "q?", "a q"));
        let state = graph.get_state().unwrap();
        assert_eq!((state.next, state.interrupts), (vec![AskingNode::Q], paused.asked));
        assert_eq!(state.status, Some(ThreadStatus::Paused));
        assert_eq!(run!(rig, graph, Command::resume("yes")).done(), "a q=yes c");
        assert_eq!((&*rig.probe.ran(), rig.status()), ("c q", ThreadStatus::Done));
    });
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Quote {
    item: String,
    cents: u64,
}

#[derive(Serialize, Deserialize)]
enum Verdict {
    Accept,
    Offer { cents: u64 },
}

#[node(write = "log")]
fn haggle(ctx: &Ctx) -> Logged {
    Ok(vec![match ctx.interrupt(Quote { item: "tea".into(), cents: u64::MAX })? {
        Verdict::Accept => "accepted".into(),
        Verdict::Offer { cents } => format!("offered:{cents}"),
    }])
}

logging! { Haggle { nodes { haggle } edges { START -> haggle; } } }

#[test]
fn questions_and_answers_have_types() {
    each_saver(|rig| {
        let graph = open!(rig, Haggle);
        run!(rig, graph);
        let shown = graph.get_state().unwrap().interrupts[0].question::<Quote>().unwrap();
        assert_eq!(shown, Quote { item: "tea".into(), cents: u64::MAX });
        assert_eq!(run!(rig, graph, Command::resume(Verdict::Offer { cents: 7 })).done(), "offered:7");
    });
}

#[node(write = "log")]
fn ask_thrice(ctx: &Ctx) -> Logged {
    ["first?", "again?", "again?"].into_iter().map(|question| Ok(ctx.interrupt(question)?)).collect()
}

logging! { Thrice { nodes { ask_thrice } edges { START -> ask_thrice; } } }

#[test]
fn a_node_asks_its_questions_in_turn_even_equal_ones() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Thrice).durability(durability);
        let first = run!(rig, graph);
        let (second, third) = (run!(rig, graph, Command::resume("1")), run!(rig, graph, Command::resume("2")));
        assert_eq!([first.questions(), second.questions(), third.questions()], ["first?", "again?", "again?"]);
        assert_ne!(second.asked[0].id, third.asked[0].id);
        rig.untouched(|| {
            assert_fails!(
                call!(rig, graph, Command::answer(second.asked[0].id, "x")),
                Error::NoPendingInterrupt { .. }
            );
        });
        assert_eq!(run!(rig, graph, Command::resume("3")).done(), "1 2 3");
    });
}

#[test]
fn parallel_questions_are_answered_by_id_and_finished_tasks_do_not_run_again() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Fan).durability(durability);
        let paused = run!(rig, graph);
        assert_eq!((&*paused.log, &*paused.questions()), ("a", "p? q?"));
        rig.untouched(|| {
            let result = call!(rig, graph, Command::resume("which"));
            assert_fails!(result, Error::AmbiguousResume { pending } if pending.len() == 2);
        });
        let half = run!(rig, graph, Command::answer(paused.asked[1].id, "2"));
        assert_eq!((&*half.log, &half.asked[..], &*rig.probe.ran()), ("a q=2", &paused.asked[..1], "p q"));
        assert_eq!(run!(rig, graph, Command::resume("1")).done(), "a p=1 q=2 z");
        assert_eq!(rig.probe.ran(), "p z");
    });
}

#[node(write = "log")]
fn confirm(#[payload] item: &str, ctx: &Ctx) -> Logged {
    Ok(vec![format!("{item}={}", ctx.interrupt::<String>("sure?")?)])
}

graph! {
    Basket {
        context: Probe,
        channels { #[input] items: Vec<String>, #[output] #[reduce(append)] log: Vec<String> }
        nodes { confirm }
        edges { START -> each(confirm in items); }
    }
}

#[test]
fn equal_questions_of_sends_each_take_their_own_answer() {
    everywhere(|rig| {
        let graph = open!(rig, Basket);
        let asked = run!(rig, graph, BasketInput { items: words("tea tea jam") }).asked;
        let command = Command::answer(asked[2].id, "3").and_answer(asked[0].id, "1").and_answer(asked[1].id, "2");
        assert_eq!(run!(rig, graph, command).done(), "tea=1 tea=2 jam=3");
    });
}

#[test]
fn an_answer_without_its_question_changes_nothing() {
    everywhere(|rig| {
        let graph = open!(rig, Asking);
        assert_fails!(call!(rig, graph, Command::resume("yes")), Error::NoPendingInterrupt { id: None });
        assert_eq!((graph.thread_info().unwrap(), &*rig.probe.ran()), (None, ""));

        let (id, other) = (run!(rig, graph).asked[0].id, run!(rig, graph.thread("other")).asked[0].id);
        rig.untouched(|| {
            let unknown = Command::answer(id, "yes").and_answer(other, "yes").update(adding!(AskingUpdate, "no"));
            assert_fails!(call!(rig, graph, unknown), Error::NoPendingInterrupt { id: Some(id) } if *id == other.to_string());
            let twice = Command::answer(id, "yes").and_answer(id, "no");
            assert_fails!(call!(rig, graph, twice), Error::NoPendingInterrupt { .. });
        });
        run!(rig, graph, Command::resume("yes"));
        rig.untouched(|| assert_fails!(call!(rig, graph, Command::resume("no")), Error::NoPendingInterrupt { .. }));
    });
}

#[test]
fn an_answer_of_the_wrong_type_changes_nothing() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Asking).durability(durability);
        run!(rig, graph);
        let asked_at = graph.get_state().unwrap().id;
        let wrong = || Command::resume(7).update(adding!(AskingUpdate, "lost"));
        rig.unchanged(|| assert_fails!(call!(rig, graph, wrong()), Error::WrongAnswer { node: "q", .. }));
        assert_eq!(run!(rig, graph, Command::resume("yes")).done(), "a q=yes c");
        rig.unchanged(|| assert_fails!(call!(rig, graph.at(asked_at), wrong()), Error::WrongAnswer { .. }));
    });
}

#[test]
fn a_wrong_answer_beside_a_right_one_keeps_the_right_ones_work() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Fan).durability(durability);
        let asked = run!(rig, graph).asked;
        let mixed = Command::answer(asked[0].id, "1").and_answer(asked[1].id, false);
        assert_fails!(call!(rig, graph, mixed), Error::WrongAnswer { node: "q", .. });
        let state = graph.get_state().unwrap();
        assert_eq!((&state.interrupts[..], state.status), (&asked[1..], Some(ThreadStatus::Paused)));
        rig.probe.ran();
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a p=1 q=2 z");
        assert_eq!(rig.probe.ran(), "q z");
    });
}

#[test]
fn a_commands_update_and_goto_apply_before_the_paused_step() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Asking).durability(durability);
        run!(rig, graph);
        let asked_again = run!(rig, graph, Command::proceed().update(adding!(AskingUpdate, "one")));
        assert_eq!((&*asked_again.log, &*asked_again.questions()), ("a one", "q?"));
        let command = Command::resume("yes").update(adding!(AskingUpdate, "two")).goto(AskingNode::C);
        assert_eq!(run!(rig, graph, command).done(), "a one two c q=yes c");
        assert_eq!(log(&graph.get_state().unwrap().values), "a one two c q=yes c");
    });
}

#[test]
fn a_commands_send_lasts_through_the_next_pause() {
    everywhere(|rig| {
        let graph = open!(rig, Basket);
        run!(rig, graph, BasketInput { items: words("tea") });
        assert!(run!(rig, graph, Command::resume("1").send(BasketNode::Confirm, "jam")).paused);
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "tea=1 jam=2");
    });
}

#[test]
fn a_new_input_drops_the_question_and_its_step() {
    everywhere(|rig| {
        let graph = open!(rig, Fan);
        let (old, new) = (run!(rig, graph), run!(rig, graph));
        assert_eq!(new.log, "a");
        rig.untouched(|| {
            assert_fails!(call!(rig, graph, Command::answer(old.asked[0].id, "1")), Error::NoPendingInterrupt { .. });
        });
    });
}

#[node(write = "log")]
fn swallow(ctx: &Ctx) -> Vec<String> {
    vec![ctx.interrupt("sure?").unwrap_or_else(|_| "assumed".to_owned())]
}

logging! { Swallowing { nodes { swallow } edges { START -> swallow; } } }

#[test]
fn a_node_that_swallows_its_interrupt_pauses_all_the_same() {
    everywhere(|rig| {
        let graph = open!(rig, Swallowing);
        let paused = run!(rig, graph);
        assert_eq!((&*paused.log, &*paused.questions()), ("", "sure?"));
        assert_eq!(run!(rig, graph, Command::resume("told")).done(), "told");
    });
}

#[node(write = "log")]
fn ask_about_log(log: &[String], ctx: &Ctx) -> Logged {
    Ok(vec![ctx.interrupt(format!("pay {}?", log.join("+")))?])
}

logging! { Rewording { nodes { ask_about_log } edges { START -> ask_about_log; } } }

#[test]
fn a_reworded_question_is_asked_anew() {
    everywhere(|rig| {
        let graph = open!(rig, Rewording);
        assert_eq!(run!(rig, graph, RewordingInput { log: Some(words("10")) }).questions(), "pay 10?");
        let changed = run!(rig, graph, Command::resume("yes").update(adding!(RewordingUpdate, "990")));
        assert_eq!(changed.questions(), "pay 10+990?");
        assert_eq!(run!(rig, graph, Command::resume("no")).done(), "10 990 no");
    });
}

/// Puts its two questions in the other order each time it runs, as parallel code might.
#[node(write = "log")]
fn ask_both(ctx: &Ctx) -> Logged {
    static SWAPPED: AtomicBool = AtomicBool::new(false);
    let order = if SWAPPED.fetch_not(SeqCst) { ["right", "left"] } else { ["left", "right"] };
    let mut answers = order.map(|question| (question, ctx.interrupt::<String>(question)));
    answers.sort_by_key(|(question, _)| *question);
    answers.into_iter().map(|(question, answer)| Ok(format!("{question}={}", answer?))).collect()
}

logging! { Both { nodes { ask_both } edges { START -> ask_both; } } }

#[test]
fn answers_follow_their_questions_when_a_node_asks_in_another_order() {
    everywhere(|rig| {
        let graph = open!(rig, Both);
        let asked = run!(rig, graph).asked;
        let id = |question: &str| asked.iter().find(|asked| asked.value == question).unwrap().id;
        let command = Command::answer(id("left"), "L").and_answer(id("right"), "R");
        assert_eq!(run!(rig, graph, command).done(), "left=L right=R");
    });
}

#[node(write = "log")]
async fn ask_later(ctx: &AsyncCtx) -> Logged {
    tokio::task::yield_now().await;
    Ok(vec![ctx.interrupt("later?")?])
}

logging! { Later { nodes { ask_later, q = ask } edges { START -> [ask_later, q]; } } }

#[test]
fn an_async_node_asks_beside_a_blocking_one() {
    each_saver(|rig| {
        tokio().block_on(async {
            let graph = open!(rig, Later);
            let asked = graph.invoke_async(LaterInput::default()).await.unwrap().interrupts;
            assert_eq!(graph.get_state_async().await.unwrap().interrupts, asked);
            let output = graph.invoke_async(Command::answer(asked[0].id, "1").and_answer(asked[1].id, "2")).await;
            assert_eq!(output.unwrap().finished().unwrap().log, ["1", "q=2"]);
        });
    });
}

#[test]
fn a_question_with_a_hash_set_is_the_same_question_each_time() {
    #[node(write = "approved")]
    fn review(ctx: &Ctx) -> Result<bool, Interrupted> {
        ctx.interrupt(("Delete these?", (0..50).collect::<std::collections::HashSet<u8>>()))
    }
    graph! { Purge { channels { #[output] approved: bool } nodes { review } edges { START -> review; } } }

    let purge = Purge::new().saver(MemorySaver::new()).thread("t");
    assert!(purge.invoke(PurgeInput {}).unwrap().is_paused());
    assert!(purge.invoke(Command::resume(true)).unwrap().finished().unwrap().approved);
}
