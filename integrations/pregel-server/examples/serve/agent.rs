//! An agent on the scripted model, which needs no key and no network.

use pregel_agent::prelude::*;

/// Gives the weather in a city.
#[tool]
fn weather(city: &str) -> String {
    format!("It is 18 °C and sunny in {city}.")
}

/// It looks up the weather in the last word of the question, and reports it.
pub fn graph() -> React {
    let model = Scripted::from_fn(|request| match request.messages().last() {
        Some(result) if result.call_id().is_some() => Message::assistant(format!("I looked it up. {}", result.text())),
        question => {
            let text = question.map(Message::text).unwrap_or_default();
            let city = text.split(|c: char| !c.is_alphabetic()).rfind(|word| !word.is_empty()).unwrap_or("Oslo");
            Message::calls([ToolCall::new("weather", json!({"city": city}))])
        }
    });
    Agent::new(model).tool(weather::tool()).graph()
}
