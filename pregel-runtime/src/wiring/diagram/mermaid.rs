//! A sketch as a Mermaid flowchart. Ids are numbers and names are quoted labels, so no name is read as syntax.

use std::fmt::{self, Display, Formatter, Write};

use super::sketch::{Line, Role, Sketch};

pub(super) struct Flowchart<'a>(pub(super) &'a Sketch<'a>);

/// A name inside a label.
struct Text<'a>(&'a str);

impl Display for Flowchart<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "flowchart TD")?;
        // The last shape is the root's end, so every subgraph is closed.
        let mut open: &[&str] = &[];
        for (id, shape) in self.0.shapes.iter().enumerate() {
            let common = open.iter().zip(&shape.path).take_while(|(a, b)| a == b).count();
            for depth in (common..open.len()).rev() {
                writeln!(f, "{}end", indent(depth))?;
            }
            for (depth, name) in shape.path.iter().enumerate().skip(common) {
                writeln!(f, "{}subgraph s{id}_{depth} [\"{}\"]", indent(depth), Text(name))?;
            }
            open = &shape.path;
            write!(f, "{}n{id}", indent(open.len()))?;
            label(f, shape.role)?;
        }
        for ((source, target), arrow) in &self.0.arrows {
            let line = match arrow.line {
                Line::Conditional => "-.->",
                Line::Join => "==>",
                Line::Plain => "-->",
            };
            write!(f, "{}n{source} {line}", indent(0))?;
            if !arrow.labels.is_empty() {
                let labels: Vec<_> = arrow.labels.iter().map(|label| Text(label).to_string()).collect();
                write!(f, "|\"{}\"|", labels.join(", "))?;
            }
            writeln!(f, " n{target}")?;
        }
        Ok(())
    }
}

fn indent(depth: usize) -> String {
    "    ".repeat(depth + 1)
}

fn label(f: &mut Formatter<'_>, role: Role<'_>) -> fmt::Result {
    match role {
        Role::Start => writeln!(f, "([\"START\"])"),
        Role::End => writeln!(f, "([\"END\"])"),
        Role::Handler(_, body) => writeln!(f, "{{{{\"{}\"}}}}", Text(body.name)),
        Role::Node(node) => {
            let (left, right) = if node.subgraph.is_some() { ("[[", "]]") } else { ("[", "]") };
            write!(f, "{left}\"{}", Text(node.name))?;
            let notes = [
                (node.deferred, "deferred"),
                (node.interrupt_before, "pauses before"),
                (node.interrupt_after, "pauses after"),
            ];
            notes.iter().filter(|(applies, _)| *applies).try_for_each(|(_, note)| write!(f, " ({note})"))?;
            writeln!(f, "\"{right}")
        }
    }
}

impl Display for Text<'_> {
    /// Labels are Markdown and HTML, so all but letters and digits become entity codes. An underscore that follows a
    /// letter or digit cannot open an emphasis, and stays.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut in_word = false;
        for c in self.0.chars() {
            in_word = c.is_alphanumeric() || c == '_' && in_word;
            if in_word { f.write_char(c)? } else { write!(f, "#{};", u32::from(c))? }
        }
        Ok(())
    }
}
