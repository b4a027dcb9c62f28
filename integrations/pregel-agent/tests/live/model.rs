//! llama.cpp with a very small model, in both wire formats. It proves the wire, not the model's wit: the server's
//! grammar forces the call, so that no assertion hangs on which token wins.

use pregel_agent::prelude::*;
use pregel_agent::{ModelError, Reply, Request};

use crate::setting;

/// One model in each format, with that format's `tool_choice` for "call a tool" and for "call none".
fn models() -> [(ChatModel, serde_json::Value, serde_json::Value); 2] {
    let local = |model: ChatModel| {
        model.base_url(setting("PREGEL_TEST_BASE_URL")).api_key(setting("PREGEL_TEST_API_KEY")).temperature(0.0)
    };
    [
        (local(ChatModel::openai("smol")), json!("required"), json!("none")),
        (local(ChatModel::anthropic("smol")), json!({"type": "any"}), json!({"type": "none"})),
    ]
}

/// It must call a tool for each question, and answers its result in words.
struct Directed {
    calling: ChatModel,
    answering: ChatModel,
}

impl Model for Directed {
    async fn write(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<(), ModelError> {
        let is_asked = request.messages().last().is_some_and(|last| last.role == Role::User);
        if is_asked { &self.calling } else { &self.answering }.write(request, reply).await
    }
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
enum City {
    Oslo,
    Paris,
    Rome,
}

/// Gives the weather in a city.
#[tool]
fn weather(city: City) -> String {
    format!("Sunny in {city:?}")
}

fn example(city: &str) -> [Message; 4] {
    let call = ToolCall::new("weather", json!({"city": city}));
    let result = Message::tool_result(&call, format!("Rain in {city}"));
    let answer = Message::assistant(format!("It is raining in {city}."));
    [Message::user(format!("What is the weather in {city}?")), Message::calls([call]), result, answer]
}

/// The chunks of a run, and the conversation after it.
async fn run(agent: Agent, input: ReactInput) -> (Vec<pregel_agent::Chunk>, Messages) {
    let (mut stream, mut chunks) = (agent.graph().stream_async(input, StreamMode::MESSAGES), Vec::new());
    while let Some(part) = stream.next().await {
        if let Some(MessageEvent::Chunk(chunk)) = MessageEvent::of(&part.unwrap()) {
            chunks.push(chunk.clone());
        }
    }
    (chunks, stream.output().await.unwrap().finished().unwrap().messages)
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn tokens_stream_and_add_up_to_the_message() {
    for (model, ..) in models() {
        let (chunks, messages) = run(Agent::new(model.max_tokens(12)), ReactInput::new("Describe the sea.")).await;
        let tokens: Vec<_> = chunks.iter().map(|chunk| &*chunk.text).filter(|text| !text.is_empty()).collect();
        assert!(tokens.len() > 3 && chunks.iter().all(|chunk| chunk.id == messages[1].id), "{chunks:?}");
        assert_eq!(tokens.concat(), messages[1].text());
        assert!(messages.usage().input_tokens > 0 && messages.usage().output_tokens >= tokens.len() as u64);
    }
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn a_tool_call_makes_the_round_trip() {
    for (model, must_call, must_not) in models() {
        let calling = model.clone().max_tokens(80).parameter("tool_choice", must_call);
        let answering = model.max_tokens(12).parameter("tool_choice", must_not);
        let history = example("Oslo").into_iter().chain(example("Rome"));
        let input = ReactInput::new(Edits::from_iter(history.chain([Message::user("What is the weather in Paris?")])));
        let (chunks, messages) = run(Agent::new(Directed { calling, answering }).tool(weather::tool()), input).await;
        println!("{:#}", json!(messages[9..]));

        let [reply, result, .., answer] = &messages[9..] else { panic!("{messages:?}") };
        let call = &reply.tool_calls[0];
        let fragments = chunks.iter().filter_map(|chunk| chunk.call.as_ref()).filter(|fragment| fragment.index == 0);
        let args: Vec<_> = fragments.map(|fragment| &*fragment.args).collect();
        assert!(args.len() > 2, "{args:?}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&args.concat()).unwrap(), call.args);
        assert_eq!(result.call_id(), Some(&*call.id));
        assert_eq!(result.text(), format!("Sunny in {}", call.args["city"].as_str().unwrap()));
        assert!(answer.role == Role::Assistant && !answer.text().is_empty(), "{answer:?}");
        // The server's count shows that it read the call and the result.
        assert!(answer.usage.unwrap().input_tokens > reply.usage.unwrap().input_tokens + 20);
    }
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn a_wrong_key_is_refused() {
    for (model, ..) in models() {
        let error = model.api_key("wrong").reply("Hi", &AsyncCtx::detached()).await;
        assert!(matches!(error, Err(ModelError::Status { code: 401, .. })), "{error:?}");
    }
}
