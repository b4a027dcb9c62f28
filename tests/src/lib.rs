//! Compiles and runs the code in the manual.

pub mod elsewhere;

macro_rules! pages {
    ($($(#[$needs:meta])* $name:ident = $path:literal;)*) => {$(
        $(#[$needs])*
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme = "README.md";
    concurrency = "docs/concurrency.md";
    control_flow = "docs/control-flow.md";
    checks = "docs/checks.md";
    changing_a_graph = "docs/changing-a-graph.md";
    from_langgraph = "docs/from-langgraph.md";
    hazards = "docs/hazards.md";
    interrupts = "docs/interrupts.md";
    persistence = "docs/persistence.md";
    macros = "docs/macros.md";
    observability = "docs/observability.md";
    #[cfg(feature = "postgres")]
    postgres = "docs/postgres.md";
    savers = "docs/savers.md";
    schemas = "docs/schemas.md";
    policies = "docs/policies.md";
    store = "docs/store.md";
    streaming = "docs/streaming.md";
    subgraphs = "docs/subgraphs.md";
    tasks = "docs/tasks.md";
    testing = "docs/testing.md";
    tutorial = "docs/tutorial.md";
}
