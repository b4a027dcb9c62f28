//! A plan is made, and then worked off a step at a time.

use pregel_runtime::prelude::*;

#[node(write = "plan")]
fn planner(goal: &str) -> Vec<String> {
    goal.split(' ').map(String::from).collect()
}

#[node(write = "done")]
fn execute(plan: &[String]) -> Vec<String> {
    plan.iter().take(1).map(|step| step.to_uppercase()).collect()
}

#[node(write = "plan")]
fn replan(plan: &[String]) -> Vec<String> {
    plan.iter().skip(1).cloned().collect()
}

#[router(goto = "execute, END")]
fn more(plan: &[String]) -> Goto {
    if plan.is_empty() { Goto::END } else { Goto::execute }
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] goal: String,
            plan: Vec<String>,
            #[output] #[reduce(append)] done: Vec<String>,
        }
        nodes { planner, execute, replan }
        edges { START -> planner -> execute -> replan -> route(more); }
    }
}

#[test]
fn works_off_the_plan() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { goal: "wash dry".into() })?.finished()?.done, ["WASH", "DRY"]);
    Ok(())
}
