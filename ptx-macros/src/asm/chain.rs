//! Carry chains. A compiler does not know of the carry flag, and may put anything between two
//! `asm!`s, so all from the instruction that sets the flag to the last that reads it is one.
//!
//! That `asm!` reads its inputs before it writes any output. A place that it writes and then reads
//! is one register if both have the same text. Any other way to read it that the text shows is
//! refused.

use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use ptx_table::Traits;
use quote::ToTokens;
use syn::{Error, Expr};

use super::instruction::Instruction;

/// Divides the instructions into those that share an `asm!`.
pub fn blocks(instructions: &[Instruction]) -> syn::Result<Vec<Range<usize>>> {
    let mut blocks: Vec<Range<usize>> = Vec::new();
    let mut chain_start = None;
    for (at, Instruction { form, statement, .. }) in instructions.iter().enumerate() {
        let mut start = at;
        if form.traits().contains(Traits::READS_CARRY) {
            start = chain_start.ok_or_else(|| {
                let message = format!(
                    "`{form}` reads the carry flag, which lasts only within one `ptx!`; \
                     put the instruction that sets it in the same one"
                );
                Error::new(statement.opcode.span, message)
            })?;
            blocks.retain(|block| block.start < start);
        } else if form.traits().contains(Traits::WRITES_CARRY) {
            // Where its guard is false, an earlier carry remains.
            chain_start = chain_start.filter(|_| statement.guard.is_some()).or(Some(at));
        }
        blocks.push(start..at + 1);
    }
    Ok(blocks)
}

pub fn is_same(one: &TokenStream, other: &TokenStream) -> bool {
    one.to_string() == other.to_string()
}

/// Refuses an expression whose value may depend on a place that the chain has written.
pub fn check_independent(expression: &TokenStream, written: &TokenStream) -> syn::Result<()> {
    let path = |tokens: &TokenStream| path(&syn::parse2(tokens.clone()).ok()?);
    let Some(place) = path(written) else { return Ok(()) };
    let is_apart = path(expression).is_some_and(|own| {
        let mut steps = own.steps.iter().zip(&place.steps);
        own.root == place.root && steps.any(|(a, b)| a.is_some() && b.is_some() && a != b)
    });
    if is_apart || !mentions(expression.clone(), &place.root) {
        return Ok(());
    }
    let written = written.to_string().replace(' ', "");
    let message = format!(
        "this may depend on `{written}`, which the same carry chain writes; \
         in a chain, write a place the same way each time, and index it by literals"
    );
    Err(Error::new_spanned(expression, message))
}

/// A variable, and the fields and indices that follow it. An index that is no literal is `None`.
struct Path {
    root: String,
    steps: Vec<Option<String>>,
}

fn path(expression: &Expr) -> Option<Path> {
    let then = |base: &Expr, step: Option<String>| {
        let mut path = path(base)?;
        path.steps.push(step);
        Some(path)
    };
    match expression {
        Expr::Path(name) => {
            Some(Path { root: name.path.get_ident()?.to_string(), steps: Vec::new() })
        }
        Expr::Field(field) => then(&field.base, Some(field.member.to_token_stream().to_string())),
        Expr::Index(index) => {
            let literal = syn::parse2::<syn::LitInt>(index.index.to_token_stream()).ok();
            then(&index.expr, literal.map(|it| it.base10_digits().to_owned()))
        }
        Expr::Paren(inner) => path(&inner.expr),
        Expr::Group(inner) => path(&inner.expr),
        Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => path(&unary.expr),
        _ => None,
    }
}

/// Whether the variable `name` is among the tokens. A field of that name is not it.
fn mentions(tokens: TokenStream, name: &str) -> bool {
    let mut follows_dot = false;
    tokens.into_iter().any(|token| {
        let is_dot = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.');
        let is_field = std::mem::replace(&mut follows_dot, is_dot);
        match token {
            TokenTree::Ident(ident) => ident == name && !is_field,
            TokenTree::Group(group) => mentions(group.stream(), name),
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        }
    })
}
