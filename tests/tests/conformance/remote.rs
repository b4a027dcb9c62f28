//! A scheduler for remote runs that does all that it may: tasks in reverse, every call twice, and old calls again.

use pregel_runtime::prelude::*;
use pregel_runtime::remote::{End, Next};
use pregel_runtime::{Error, Graph, GraphOutput, Untyped};

/// The output, or the message of a run that failed. `workers` is the graph without the call's options.
pub async fn invoke(
    caller: &Graph<Untyped>,
    workers: &Graph<Untyped>,
    command: Command<Untyped>,
) -> Result<Result<GraphOutput<Untyped>, String>, Error> {
    let (caller, workers, control) = (caller.remote()?, [workers.remote()?, workers.remote()?], RunControl::new());
    let (mut round, mut past) = (caller.begin(command).await?, Vec::new());
    loop {
        let next = workers[0].advance(&round).await?;
        past.push((round.clone(), next.clone()));
        for (old, answer) in past.iter().rev().take(3) {
            assert_eq!(&workers[1].advance(old).await?, answer);
            if let Next::Tasks(stale, tickets) = answer
                && *old != round
            {
                workers[1].run_task(stale, &tickets.get(0).unwrap(), &control).await?;
            }
        }
        match next {
            Next::Tasks(next, tickets) => {
                for index in (0..tickets.len()).rev().chain(0..tickets.len()) {
                    workers[index % 2].run_task(&next, &tickets.get(index).unwrap(), &control).await?;
                }
                round = next;
            }
            Next::End(End::Failed { message, .. }) => return Ok(Err(message)),
            Next::End(_) => return caller.output(&round).await.map(Ok),
        }
    }
}

/// The scenarios' name for the failure with this message.
pub fn kind(message: &str) -> String {
    let kinds = [
        ("` failed: ", "node_failed"),
        ("both set channel", "invalid_update"),
        ("refused a write", "invalid_update"),
        ("supersteps; end the loop", "recursion_limit"),
    ];
    let known = kinds.iter().find(|(words, _)| message.contains(words));
    known.map_or_else(|| format!("unexpected: {message}"), |(_, kind)| (*kind).to_owned())
}
