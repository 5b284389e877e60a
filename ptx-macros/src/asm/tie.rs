//! Ties registers to the fence before an asynchronous instruction, and to the wait after it.
//!
//! A tie is an empty `asm!` that claims to change a register. The compiler keeps it in order with
//! the fence or the wait, and cannot move the register's arithmetic past it.

use std::ops::Range;

use proc_macro2::TokenStream;
use ptx_table::{Asynchrony, Value};
use quote::quote;
use syn::Error;

use super::chain::is_same;
use super::instruction::Instruction;
use crate::root::Root;
use crate::statement::{Extent, Statement};

/// Whether a wait may leave the latest groups in flight. It is then for earlier ones, which need not
/// be in the same `ptx!`.
fn spares_groups(wait: &Statement) -> bool {
    wait.operands.iter().any(|groups| groups.value() != Some(Value::Integer(0)))
}

/// The ties that go before the instructions in `block`, and those that go after.
pub fn around(
    root: &Root,
    all: &[Instruction],
    block: Range<usize>,
) -> syn::Result<(TokenStream, TokenStream)> {
    let mut before = TokenStream::new();
    let mut after = TokenStream::new();
    for at in block {
        let Instruction { statement, form, .. } = &all[at];
        let span = statement.opcode.span;
        let (queue, others, code, role) = match form.asynchrony() {
            Some(Asynchrony::Fences(queue)) => (queue, &all[at..], &mut before, "fences"),
            Some(Asynchrony::Waits(queue)) => (queue, &all[..at], &mut after, "waits for"),
            _ if statement.tie.is_some() => {
                let message = format!(
                    "`{form}` neither fences registers nor waits for them, so it takes no `tie`"
                );
                return Err(Error::new(span, message));
            }
            Some(Asynchrony::Issues(_) | Asynchrony::Commits(_)) | None => continue,
        };
        let issues =
            others.iter().filter(|it| it.form.asynchrony() == Some(Asynchrony::Issues(queue)));
        let mut places: Vec<&TokenStream> = Vec::new();
        for place in issues.flat_map(Instruction::places).chain(statement.tie.iter().flatten()) {
            if !places.iter().any(|known| is_same(known, place)) {
                places.push(place);
            }
        }
        if statement.tie.is_none() && (places.is_empty() || spares_groups(statement)) {
            let message = format!(
                "rustc must be told which registers `{form}` {role}, or it may move their \
                 arithmetic past it; name them before it, as in `#[tie(sums)]`"
            );
            return Err(Error::new(span, message));
        }
        for place in places {
            let place = Extent::of(place).enclose(quote!(&mut (#place)));
            let tie = root.call(quote!(typing::Tie), "tie", &place, None);
            code.extend(quote!(#tie;));
        }
    }
    Ok((before, after))
}
