//! One PTX statement.

use std::fmt::Write;

use ptx_table::{Decoration, Form, Leaf, Punctuation};

/// Appends `opcode operands;`, with no guard and no newline, to a buffer that cannot fail.
///
/// `decoration` gives the sign and selector of the element at an index, and `element` appends its
/// register or constant, with any offset.
#[inline]
pub fn write_statement<Out: Write>(
    out: &mut Out,
    form: &Form,
    leaves: &[Leaf],
    decoration: impl Fn(usize) -> Decoration,
    mut element: impl FnMut(&mut Out, usize),
) {
    _ = out.write_str(form.opcode());
    for (at, leaf) in leaves.iter().enumerate() {
        let Decoration { not, minus, unified, offset: _, selector } = decoration(at);
        // Literals append fastest, so the commonest case is spelt out.
        if leaf.punctuation.is_empty() && !(not | minus | unified | selector.is_some()) {
            _ = if at == 0 { out.write_str(" ") } else { out.write_str(", ") };
            element(out, at);
            continue;
        }
        _ = match (leaf.punctuation, at) {
            (Punctuation::BRACKETS, 0) => out.write_str(" ["),
            (Punctuation::BRACKETS, _) => out.write_str(", ["),
            (marks, _) => out.write_str(marks.before(at == 0)),
        };
        if not || minus {
            _ = out.write_str(if not { "!" } else { "-" });
        }
        element(out, at);
        if let Some(selector) = selector {
            _ = write!(out, "{selector}");
        }
        _ = match leaf.punctuation {
            Punctuation::BRACKETS => out.write_str("]"),
            marks => out.write_str(marks.after()),
        };
        if unified {
            _ = out.write_str(".unified");
        }
    }
    _ = out.write_str(";");
}
