//! Optional writes trigger the nodes that subscribe to them and read them.

use pregel_runtime::prelude::*;

#[node(subscribe = "question", write = "city, topic")]
fn classify(question: &str) -> (Option<String>, Option<String>) {
    (question.contains("rain").then(|| "Oslo".into()), question.contains("news").then(|| "sport".into()))
}

#[node(subscribe = "city", write = "weather")]
fn fetch_weather(city: &str) -> String {
    format!("wet {city}")
}

#[node(subscribe = "topic", write = "news")]
fn fetch_news(topic: &str) -> String {
    format!("no {topic}")
}

#[node(subscribe = "weather, news", write = "answer")]
fn respond(weather: Option<&str>, news: Option<&str>) -> String {
    weather.into_iter().chain(news).collect::<Vec<_>>().join(", ")
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] question: String,
            city: String,
            topic: String,
            weather: String,
            news: String,
            #[output] answer: String,
        }
        nodes { classify, fetch_weather, fetch_news, respond }
    }
}

#[test]
fn responds_to_what_was_fetched() -> Result<(), pregel_runtime::Error> {
    assert_eq!(
        Flow::new().invoke(FlowInput { question: "rain, news".into() })?.finished()?.answer,
        "wet Oslo, no sport"
    );
    assert_eq!(Flow::new().invoke(FlowInput { question: "news".into() })?.finished()?.answer, "no sport");
    Ok(())
}
