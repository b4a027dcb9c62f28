//! The store, as nodes reach it.

use pregel_runtime::Error;
use pregel_runtime::prelude::*;
use pregel_runtime::store::{Item, Search};

use crate::support::*;

fn visit(user: &str, ctx: &Ctx) -> Result<u32, BoxError> {
    let store = ctx.store()?;
    let visits = store.get(["visits"], user)?.unwrap_or(0) + 1;
    store.put(["visits"], user, &visits)?;
    Ok(visits)
}

#[node(subscribe = "user", write = "visits")]
fn greet(user: &str, ctx: &Ctx) -> Result<u32, BoxError> {
    visit(user, ctx)
}

graph! { Door { channels { #[input] user: String, #[output] visits: u32 } nodes { greet } } }
graph! { House { channels { #[input] user: String, #[output] visits: u32 } nodes { #[subscribe(user)] door: Door } } }

#[task]
fn knock(user: &str, ctx: &Ctx) -> Result<u32, BoxError> {
    visit(user, ctx)
}

#[entrypoint]
fn tour(user: String, ctx: &Ctx) -> Result<[u32; 3], Error> {
    let within = |door: Door| door.within(ctx).invoke(DoorInput { user: user.clone() })?.finished();
    Ok([
        knock::call(ctx, &user).wait()?,
        within(Door::new())?.visits,
        within(Door::new().store(Store::memory()))?.visits,
    ])
}

#[test]
fn threads_and_subgraphs_share_the_store() {
    on_both(|driver| {
        let folder = tempfile::tempdir().unwrap();
        for store in [Store::memory(), Store::sqlite(folder.path().join("db")).unwrap()] {
            let door = Door::new().store(store.clone()).saver(MemorySaver::new());
            for (thread, visits) in [("a", 1), ("b", 2)] {
                let output = driver.run(&door.thread(thread), DoorInput { user: "ada".into() });
                assert_eq!(output.unwrap().finished().unwrap().visits, visits);
            }
            assert!(driver.run(&House::new().store(store.clone()), HouseInput { user: "ada".into() }).is_ok());
            assert_eq!(store.get(["visits"], "ada").unwrap(), Some(3));
        }
    });
}

#[test]
fn tasks_and_nested_runs_have_it_unless_they_bring_their_own() {
    on_both(|driver| {
        let output = driver.run(&Tour::new().store(Store::memory()), TourInput { user: "ada".into() });
        assert_eq!(output.unwrap().finished().unwrap().output, [1, 2, 1]);
    });
}

#[test]
fn a_graph_without_a_store_says_how_to_give_it_one() {
    let error = Door::new().invoke(DoorInput { user: "ada".into() }).unwrap_err().to_string();
    assert!(error.contains("node `greet` uses the store; give the graph one with `store(..)`"), "{error}");
}

#[entrypoint]
async fn remember(fact: &str, ctx: &AsyncCtx) -> Result<Vec<String>, BoxError> {
    let store = ctx.store()?;
    store.put(["facts"], fact, &fact.len()).await?;
    let items: Vec<Item<usize>> = store.search(Search::under(["facts"])).await?;
    Ok(items.into_iter().map(|item| format!("{} {}", item.key, item.value)).collect())
}

#[test]
fn an_async_node_awaits_the_same_store() {
    let folder = tempfile::tempdir().unwrap();
    for store in [Store::memory(), Store::sqlite(folder.path().join("db")).unwrap()] {
        store.put(["facts"], "old", &0).unwrap();
        let output = block_on(Remember::new().store(store).invoke_async(RememberInput { fact: "tea".into() }));
        assert_eq!(output.unwrap().finished().unwrap().output, ["old 0", "tea 3"]);
    }
}
