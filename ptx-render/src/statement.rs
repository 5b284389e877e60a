//! One PTX statement.

use std::fmt::Write;

use ptx_table::{Decoration, Form, Leaf};

/// Appends `opcode operands;`, with no guard and no newline.
///
/// `decoration` gives the sign and selector of the element at an index, and `element` appends its
/// register or constant, with any offset.
#[inline]
pub fn write_statement(
    out: &mut String,
    form: &Form,
    leaves: &[Leaf],
    decoration: impl Fn(usize) -> Decoration,
    mut element: impl FnMut(&mut String, usize),
) {
    out.push_str(form.opcode());
    for (at, leaf) in leaves.iter().enumerate() {
        let Decoration { not, minus, unified, offset: _, selector } = decoration(at);
        // Most elements have no bracket, and single characters append fastest.
        if leaf.punctuation.is_empty() {
            if at > 0 {
                out.push(',');
            }
            out.push(' ');
        } else {
            out.push_str(leaf.punctuation.before(at == 0));
        }
        if not || minus {
            out.push(if not { '!' } else { '-' });
        }
        element(out, at);
        if let Some(selector) = selector {
            _ = write!(out, "{selector}");
        }
        if !leaf.punctuation.is_empty() {
            out.push_str(leaf.punctuation.after());
        }
        if unified {
            out.push_str(".unified");
        }
    }
    out.push(';');
}
