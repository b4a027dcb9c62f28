//! A provider on loopback that plays back responses, in either wire format.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pregel_agent::ChatModel;
use serde_json::{Value, json};

pub const KEY: &str = "sk-secret-123";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    OpenAi,
    Anthropic,
}

pub const FORMATS: [Format; 2] = [Format::OpenAi, Format::Anthropic];

/// A piece of a streamed reply.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Text(&'a str),
    Thought(&'a str),
    /// A call of `note`, with its id and the fragments of its arguments.
    Call(&'a str, &'a [&'a str]),
}

impl Format {
    /// A whole response that streams these pieces.
    pub fn reply(self, pieces: &[Piece<'_>]) -> String {
        let events = if self == Self::OpenAi { openai(pieces) } else { anthropic(pieces) };
        format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{}", events.concat())
    }
}

fn openai(pieces: &[Piece<'_>]) -> Vec<String> {
    let (mut deltas, mut index) = (Vec::new(), 0);
    for piece in pieces {
        match piece {
            Piece::Text(text) => deltas.push(json!({"content": text})),
            Piece::Thought(text) => deltas.push(json!({"reasoning_content": text})),
            Piece::Call(id, fragments) => {
                deltas.push(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": "note"}}]}));
                let more = |text| json!({"tool_calls": [{"index": index, "function": {"arguments": text}}]});
                deltas.extend(fragments.iter().map(more));
                index += 1;
            }
        }
    }
    let mut events: Vec<_> = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect();
    events.push(json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}));
    events.push(json!({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 7}}));
    events.iter().map(|event| format!("data: {event}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
}

fn anthropic(pieces: &[Piece<'_>]) -> Vec<String> {
    let mut events = vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 5}}})];
    for (index, piece) in pieces.iter().enumerate() {
        let (block, deltas) = match piece {
            Piece::Text(text) => {
                (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": text})])
            }
            Piece::Thought(text) => (
                json!({"type": "thinking", "thinking": ""}),
                vec![
                    json!({"type": "thinking_delta", "thinking": text}),
                    json!({"type": "signature_delta", "signature": "sig"}),
                ],
            ),
            Piece::Call(id, fragments) => (
                json!({"type": "tool_use", "id": id, "name": "note", "input": {}}),
                fragments.iter().map(|text| json!({"type": "input_json_delta", "partial_json": text})).collect(),
            ),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": "stop"}, "usage": {"output_tokens": 7}}));
    events.push(json!({"type": "message_stop"}));
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

/// A response with an error. Each of `headers` ends in CRLF.
pub fn status(code: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {code} X\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
}

/// At the end of a response, it keeps the connection open and silent.
pub const HANG: &str = "<hang>";

#[derive(Clone)]
pub struct Received {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    pub at: Instant,
}

pub struct Mock {
    pub model: ChatModel,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Mock {
    /// Gives each response to one request, and then stops listening.
    pub fn new(format: Format, responses: impl Into<Vec<String>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (received, responses) = (Arc::<Mutex<Vec<_>>>::default(), responses.into());
        let log = received.clone();
        std::thread::spawn(move || {
            for response in responses {
                let mut connection = listener.accept().unwrap().0;
                let request = receive(&connection);
                log.lock().unwrap().push(request);
                // The client may have hung up already.
                let _ = connection.write_all(response.trim_end_matches(HANG).as_bytes());
                if response.ends_with(HANG) {
                    let _ = connection.read(&mut [0]);
                }
            }
        });
        let model = if format == Format::OpenAi { ChatModel::openai("m-max") } else { ChatModel::anthropic("m-max") };
        Mock { model: model.base_url(url).api_key(KEY).retries(2, Duration::from_millis(1)), received }
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

fn receive(connection: &TcpStream) -> Received {
    let (mut reader, mut head) = (BufReader::new(connection), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let body = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    Received { head, body, at: Instant::now() }
}
