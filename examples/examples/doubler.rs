//! The smallest graph: one node between two channels.

use pregel_runtime::prelude::*;

#[node(subscribe = "a", write = "b")]
fn double(a: &str) -> String {
    a.repeat(2)
}

graph! {
    /// Doubles a string.
    pub Doubler {
        channels {
            #[input] a: String,
            #[output] b: String,
        }
        nodes { double }
    }
}

fn main() -> Result<(), BoxError> {
    let output = Doubler::new().invoke(DoublerInput { a: "foo".into() })?.finished()?;
    println!("{}", output.b);
    Ok(())
}
