//! A refund that waits for a person. The first command pauses and exits, and a later one finishes the run.
//!
//! ```text
//! cargo run -p pregel-examples --features sqlite --example approval -- request order-7 120
//! cargo run -p pregel-examples --features sqlite --example approval -- pending
//! cargo run -p pregel-examples --features sqlite --example approval -- approve order-7
//! ```
//!
//! The threads are in `approval.db`, or in the file that `APPROVAL_DB` names.

use std::process::ExitCode;

use pregel_runtime::prelude::*;

/// A refund up to this amount needs nobody's approval.
const SMALL: u32 = 50;

#[node(write = "approved")]
fn review(order: &str, amount: u32, ctx: &Ctx) -> Result<bool, Interrupted> {
    if amount <= SMALL {
        return Ok(true);
    }
    ctx.interrupt(format!("Refund ${amount} for {order}?"))
}

#[router(goto = "pay, decline")]
fn decide(approved: bool) -> Goto {
    if approved { Goto::pay } else { Goto::decline }
}

// A node runs again from its first statement after a question, so the payment has a node of its own.
#[node(write = "outcome")]
fn pay(order: &str, amount: u32) -> String {
    format!("Refunded ${amount} for {order}.")
}

#[node(write = "outcome")]
fn decline(order: &str) -> String {
    format!("Declined the refund for {order}.")
}

graph! {
    /// Pays a refund, and asks a person first unless it is small.
    pub Refund {
        channels {
            #[input] order: String,
            #[input] amount: u32,
            #[reset] approved: bool,
            #[reset] #[output] outcome: String,
        }
        nodes { review, pay, decline }
        edges { START -> review -> route(decide); }
    }
}

fn run(arguments: &[&str]) -> Result<(), BoxError> {
    let path = std::env::var_os("APPROVAL_DB").unwrap_or_else(|| "approval.db".into());
    let refunds = Refund::new().saver(SqliteSaver::open(path)?);
    let output = match *arguments {
        ["request", order, amount] => {
            let amount = amount.parse().map_err(|_| format!("{amount:?} is not a whole number of dollars"))?;
            refunds.thread(order).invoke(RefundInput { order: order.into(), amount })?
        }
        ["approve", order] => refunds.thread(order).invoke(Command::resume(true))?,
        ["reject", order] => refunds.thread(order).invoke(Command::resume(false))?,
        ["pending"] => {
            for thread in refunds.threads(&ThreadFilter::new().status(ThreadStatus::Paused))? {
                for interrupt in refunds.thread(&thread.id).get_state()?.interrupts {
                    println!("{}", interrupt.question::<String>()?);
                }
            }
            return Ok(());
        }
        _ => return Err("usage: approval request ORDER AMOUNT | pending | approve ORDER | reject ORDER".into()),
    };
    match output.interrupts.first() {
        Some(interrupt) => println!("{} Answer with `approve` or `reject`.", interrupt.question::<String>()?),
        None => println!("{}", output.finished()?.outcome),
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
