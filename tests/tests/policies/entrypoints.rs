//! A function as a graph.

use std::path::Path;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::*;

#[entrypoint]
fn chat(line: &str, #[previous] said: Option<&[String]>) -> Vec<String> {
    [said.unwrap_or_default(), &[line.to_owned()]].concat()
}

#[test]
fn the_previous_result_is_that_of_the_same_thread() {
    on_both(|driver| {
        let graph = Chat::new().saver(MemorySaver::new());
        let say = |thread, line: &str| {
            driver.run(&graph.thread(thread), ChatInput { line: line.into() }).unwrap().finished().unwrap().output
        };
        assert_eq!(say("a", "one"), ["one"]);
        assert_eq!(say("b", "other"), ["other"]);
        assert_eq!(say("a", "two"), ["one", "two"]);
    });
}

#[test]
fn the_function_stays_callable() {
    assert_eq!(chat("b", Some(&["a".into()])), ["a", "b"]);
}

#[entrypoint(name = Account)]
fn deposit(amount: i32, #[previous] balance: Option<i32>, ctx: &Ctx) -> Result<Final<String, i32>, BoxError> {
    if amount < 0 {
        return Err("negative".into());
    }
    let amount = if amount > 100 { ctx.interrupt("how much really?")? } else { amount };
    Ok(Final { output: format!("had {balance:?}"), save: balance.unwrap_or(0) + amount })
}

#[test]
fn what_is_saved_can_differ_from_the_output_and_outlasts_failures_and_pauses() {
    on_both(|driver| {
        let account = stored(Account::new());
        assert_eq!(driver.run(&account, AccountInput { amount: 5 }).unwrap().finished().unwrap().output, "had None");
        assert!(driver.run(&account, AccountInput { amount: -1 }).is_err());
        let paused = driver.run(&account, AccountInput { amount: 500 }).unwrap();
        assert_eq!((paused.is_paused(), paused.value.output), (true, None));
        assert_eq!(account.get_state().unwrap().next, [AccountNode::Deposit]);
        assert_eq!(driver.run(&account, Command::resume(50)).unwrap().finished().unwrap().output, "had Some(5)");
        assert_eq!(account.get_state().unwrap().values.previous, Some(55));
    });
}

#[test]
fn it_has_the_history_of_a_graph_and_forks_from_it() {
    let account = stored(Account::new());
    for amount in [1, 2] {
        assert!(account.invoke(AccountInput { amount }).is_ok());
    }
    let history: Vec<_> = account.get_state_history(History::default()).map(Result::unwrap).collect();
    assert_eq!(history.iter().map(|snapshot| snapshot.step).collect::<Vec<_>>(), [2, 1, 0, -1]);
    let forked = account.at(history[2].id).invoke(AccountInput { amount: 9 }).unwrap();
    assert_eq!(forked.finished().unwrap().output, "had Some(1)");
}

#[task]
async fn shout(text: &str) -> String {
    text.to_uppercase()
}

#[entrypoint(retry = quickly(2), timeout = PATIENCE, cache)]
async fn greet(
    name: String,
    title: Option<String>,
    ctx: &AsyncCtx,
    #[context] trace: &Trace,
) -> Result<String, BoxError> {
    let loud = shout::call(ctx, &name).await?;
    ctx.emit("shouted").await;
    trace.fail("greet", 1)?;
    Ok(format!("{}{loud}", title.unwrap_or_default()))
}

#[test]
fn an_async_entrypoint_takes_policies_and_streams() {
    let (graph, modes) =
        (Greet::with_context(Trace::default()), StreamMode::UPDATES | StreamMode::CUSTOM | StreamMode::VALUES);
    let run = || block_on(graph.stream_async(GreetInput { name: "ada".into(), title: None }, modes).transcript());
    insta::assert_snapshot!(format!("{}---\n{}", run(), run()));
}

#[entrypoint]
fn odd_names(r#type: u8, _unused: u8, file: &Path) {
    assert_eq!((r#type, file), (1, Path::new("f")));
}

#[test]
fn inputs_can_have_any_name_and_the_result_can_be_nothing() -> Result<(), Error> {
    let thread = stored(OddNames::new());
    thread.invoke(OddNamesInput { r#type: 1, _unused: 2, file: "f".into() })?.finished()?;
    assert_eq!(thread.get_state()?.values.output, Some(()));
    Ok(())
}

graph! {
    Outer {
        channels { #[input] line: String, #[output] lines: Vec<String> }
        nodes { #[subscribe(line)] #[memory(per_thread)] talk: Chat(output = lines) }
    }
}

#[test]
fn an_entrypoint_can_be_a_node_of_another_graph() {
    let outer = stored(Outer::new());
    assert!(outer.invoke(OuterInput { line: "a".into() }).is_ok());
    assert_eq!(outer.invoke(OuterInput { line: "b".into() }).unwrap().finished().unwrap().lines, ["a", "b"]);
}
