//! Opcodes given on the command line.

use ptx_table::{Form, nearest_spelling};

use crate::report::Failure;

/// The opcode in `text`, which may be a whole statement pasted from a file.
pub fn opcode(text: &str) -> &str {
    let mut words = text.split(|it: char| it.is_whitespace() || it == ';');
    words.find(|word| !word.is_empty() && !word.starts_with('@')).unwrap_or_default()
}

pub fn form(opcode: &str) -> Result<&'static Form, Failure> {
    Form::parse(opcode).map_err(|why| {
        let help = match nearest_spelling(opcode) {
            Some(nearest) => format!("the nearest legal spelling is `{nearest}`"),
            None => {
                "`tir explain` lists the instructions, and `tir explain NAME` the modifiers of one"
                    .to_owned()
            }
        };
        Failure::finding(why, Some(help))
    })
}
