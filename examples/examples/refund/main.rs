//! A refund with parallel look-ups of uneven length, a map-reduce, an approval and one notification. The first command
//! pauses and exits, and the second finishes the run from `refunds.db`.
//!
//! ```text
//! cargo run -p pregel-examples --features sqlite --example refund -- request 17
//! cargo run -p pregel-examples --features sqlite --example refund -- approve 17
//! ```

mod nodes;

use nodes::*;
use pregel_runtime::prelude::*;

graph! {
    Refund {
        channels {
            #[input] order: u32,
            items: Vec<Item>,
            #[reset] #[reduce(add)] total: u32,
            customer: String,
            past_refunds: u32,
            limit: u32,
            approved: bool,
        }
        nodes {
            find_items, assess, find_customer, find_history, find_limit, notify,
            // Threads that paused while this node had its first name still resume.
            #[was("review")] approve,
        }
        edges {
            START -> find_items -> each(assess in items);
            START -> find_customer -> find_history -> find_limit;
            [assess, find_limit] -> approve -> notify;
        }
    }
}

fn main() -> Result<(), BoxError> {
    let usage = "usage: refund (request | approve | decline) ORDER";
    let [_, verb, order] = &std::env::args().collect::<Vec<_>>()[..] else { return Err(usage.into()) };
    let refund = Refund::new().saver(SqliteSaver::open("refunds.db")?).thread(order);
    let output = match verb.as_str() {
        "request" => refund.invoke(RefundInput { order: order.parse()? })?,
        "approve" | "decline" => refund.invoke(Command::resume(verb == "approve"))?,
        _ => return Err(usage.into()),
    };
    for interrupt in output.interrupts {
        println!("{}", interrupt.question::<String>()?);
    }
    Ok(())
}
