//! The print mode.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use pregel_runtime::prelude::*;

use crate::desk::{desk, tea};
use crate::support::{every_mode, on_both};

#[derive(Clone, Default)]
pub struct Paper(Arc<Mutex<Vec<u8>>>);

impl Paper {
    pub fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl Write for Paper {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn invoke_prints_a_line_for_each_part() {
    on_both(|driver| {
        let paper = Paper::default();
        let output = driver.run(&desk().print_to(every_mode() | StreamMode::LIFECYCLE, paper.clone()), tea());
        assert!(output.unwrap().is_paused());
        insta::assert_snapshot!("printed", paper.text());
    });
}

#[test]
fn the_printed_modes_and_the_streams_are_independent() {
    let nested = StreamMode::CUSTOM | StreamMode::SUBGRAPHS;
    let cases = [
        (nested, StreamMode::UPDATES, "[custom] draft: {\"progress\":1}\n[custom review] check: \"checking\"\n"),
        (StreamMode::CUSTOM, nested, "[custom] draft: {\"progress\":1}\n"),
    ];
    on_both(|driver| {
        for (printed, streamed, text) in cases {
            let paper = Paper::default();
            let transcript = driver.transcript(&desk().print_to(printed, paper.clone()), tea(), streamed);
            assert_eq!(transcript, driver.transcript(&desk(), tea(), streamed));
            assert_eq!(paper.text(), text);
        }
    });
}

#[node(subscribe = "text")]
fn echo(text: &str, #[context] paper: &Paper, ctx: &Ctx) -> Result<(), String> {
    ctx.emit_message(MessageChunk::new("m", text));
    assert!(paper.text().starts_with("[tasks] echo started") && paper.text().contains("[messages] echo: "));
    ctx.emit(text.to_owned());
    Err(text.to_owned())
}

graph! { Echo { context: Paper, channels { #[input] text: String } nodes { echo } } }

#[test]
fn it_prints_while_a_node_runs_and_text_stays_text() {
    on_both(|driver| {
        let paper = Paper::default();
        let graph = Echo::with_context(paper.clone()).print_to(every_mode(), paper.clone());
        let error = driver.run(&graph, EchoInput { text: "é\u{1b}[2J\r\n[x]\u{9b}\u{7f}\u{202e}".into() }).unwrap_err();
        assert!(matches!(error, pregel_runtime::Error::NodeFailed { .. }), "{error}");
        let text = paper.text();
        assert!(text.contains("[messages] echo: é\\u{1b}[2J\\r\\n[x]\\u{9b}\\u{7f}\\u{202e}\n"), "{text}");
        assert_eq!(text.lines().count(), 6, "{text}");
        assert!(text.lines().flat_map(str::chars).all(|letter| letter == 'é' || matches!(letter, ' '..='~')), "{text}");
    });
}

#[test]
fn a_writer_that_fails_leaves_the_run_as_it_is() {
    on_both(|driver| {
        let full = io::Cursor::new([0; 10]);
        let output = driver.run(&desk().print_to(every_mode(), full), tea()).unwrap();
        assert_eq!(output.value.verdict.as_deref(), Some("tea is fine"));
    });
}

#[test]
fn a_part_displays_as_its_printed_line() {
    let (paper, modes) = (Paper::default(), StreamMode::UPDATES | StreamMode::CUSTOM | StreamMode::SUBGRAPHS);
    let graph = Displayed::new().print_to(modes, paper.clone());
    let lines: Vec<_> = graph.stream(DisplayedInput {}, modes).map(|part| part.unwrap().to_string()).collect();
    assert_eq!(lines, [r#"[updates child] say: {"said":"a\nb"}"#, r#"[updates] child: {"said":"a\nb"}"#]);
    assert_eq!(paper.text().lines().collect::<Vec<_>>(), lines);
}

#[node(write = "said")]
fn say() -> String {
    "a\nb".into()
}

graph! { Speaker { channels { #[output] said: String } nodes { say } edges { START -> say; } } }
graph! { Displayed { channels { #[output] said: String } nodes { child: Speaker } edges { START -> child; } } }
