//! Ordinary graphs, each of which must compile without a warning, and run.

pub mod all_or_nothing_writes;
pub mod allowed_hazards;
pub mod barrier;
pub mod branches_that_merge;
pub mod deferred_merge;
pub mod durable_tasks;
pub mod error_handler;
pub mod fan_out_in_one_branch;
pub mod handoff;
pub mod join_inside_a_loop;
pub mod loop_beside_other_work;
pub mod map_beside_other_work;
pub mod map_reduce;
pub mod map_reduce_by_hand;
pub mod plan_and_execute;
pub mod react_loop;
pub mod read_of_a_sibling;
pub mod reflection;
pub mod subgraph;
pub mod subgraph_output;
pub mod subscription_loop;
pub mod subscriptions;
pub mod supervisor;
pub mod supervisor_of_many;
