//! Two fetchers run in one superstep because one step wrote both of their channels. There are no edges.

use pregel_runtime::prelude::*;

/// `None` skips a write, so that fetcher is not triggered. A question about neither topic gets both.
#[node(subscribe = "question", write = "needs_weather, needs_news")]
fn classify(question: &str) -> (Option<bool>, Option<bool>) {
    let question = question.to_lowercase();
    let mentions = |words: &[&str]| question.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
    let weather = mentions(&["weather", "forecast", "rain", "umbrella", "sunny", "cold", "warm"]);
    let news = mentions(&["news", "headline", "headlines", "happened"]);
    ((weather || !news).then_some(true), (news || !weather).then_some(true))
}

/// A real fetcher would call a service here. It may block: the other one runs on another thread.
#[node(subscribe = "needs_weather", write = "weather_data")]
fn fetch_weather() -> String {
    "It is 18 °C and sunny.".into()
}

#[node(subscribe = "needs_news", write = "news_data")]
fn fetch_news() -> String {
    "The harbour bridge has reopened.".into()
}

/// Runs once, whether one of its channels changed or both.
#[node(subscribe = "weather_data, news_data", write = "answer")]
fn respond(weather_data: Option<&str>, news_data: Option<&str>) -> String {
    weather_data.into_iter().chain(news_data).collect::<Vec<_>>().join(" ")
}

graph! {
    /// Answers a question about the weather, the news or both.
    pub Weather {
        channels {
            #[input] question: String,
            #[ephemeral] needs_weather: bool,
            #[ephemeral] needs_news: bool,
            #[ephemeral] weather_data: String,
            #[ephemeral] news_data: String,
            #[output] answer: String,
        }
        nodes { classify, fetch_weather, fetch_news, respond }
    }
}
