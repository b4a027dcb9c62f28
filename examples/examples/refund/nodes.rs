//! The steps of a refund. The look-ups stand in for calls to other services.

use pregel_runtime::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    cents: u32,
    opened: bool,
}

#[node(write = "items")]
pub fn find_items(order: u32) -> Result<Vec<Item>, BoxError> {
    match order {
        17 => Ok(vec![Item { cents: 2_500, opened: false }, Item { cents: 800, opened: true }]),
        18 => Ok(vec![Item { cents: 400, opened: false }]),
        19 => Ok(vec![]),
        _ => Err(format!("there is no order {order}").into()),
    }
}

/// An opened item is worth half.
#[node(write = "total")]
pub fn assess(#[payload] item: &Item) -> u32 {
    if item.opened { item.cents / 2 } else { item.cents }
}

#[node(write = "customer")]
pub fn find_customer(order: u32) -> String {
    format!("customer{order}@example.com")
}

#[node(write = "past_refunds")]
pub fn find_history(customer: &str) -> u32 {
    u32::from(customer.starts_with("customer17@"))
}

#[node(write = "limit")]
pub fn find_limit(past_refunds: u32) -> u32 {
    2_000 / (past_refunds + 1)
}

#[node(write = "approved")]
pub fn approve(total: u32, limit: u32, ctx: &Ctx) -> Result<bool, Interrupted> {
    Ok(total <= limit || ctx.interrupt(format!("Refund {total} cents? The limit is {limit}."))?)
}

// A node runs again from its first statement after a question, so the side effect has a node of its own.
#[node]
pub fn notify(customer: &str, total: u32, approved: bool) {
    println!("To {customer}: your refund of {total} cents is {}.", if approved { "on its way" } else { "declined" });
}
