//! The `ptx!` of `ptx-asm`: statements become `asm!`.
//!
//! A macro sees no types, and an `asm!` template must be one literal. So:
//!
//! - Each operand is copied to a variable of the macro's, which rustc judges (`judge`). Bits move
//!   between that variable and the carriers of [`ptx_render::Plan`] through a trait that every
//!   operand has, so the `asm!` itself (`block`) adds no error to a wrong type's.
//! - Where only types can tell two signatures apart, there is an `asm!` for each, under a constant
//!   condition.
//! - A statement is one `asm!`, except that a carry chain is one as a whole (`chain`).
//! - The compiler takes an output to be ready at once, so fences and waits tie the registers that
//!   are in flight (`tie`).

mod block;
mod chain;
mod constant;
pub mod facts;
mod instruction;
mod judge;
mod reads;
mod target;
mod tie;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::Error;

use crate::root::Root;
use crate::statement::{self, Host, at_comma};
use instruction::Instruction;

const HOST: Host = Host { control_flow: "Rust's `if`, `loop` and `return`", takes_tie: true };

/// The input is `$crate, statements`.
pub fn expand(input: TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let Some((root, body)) = at_comma(&tokens) else {
        return Error::new(Span::call_site(), "use `ptx_asm::ptx!`").into_compile_error();
    };
    let code = statements(&Root::new(root), body).unwrap_or_else(Error::into_compile_error);
    quote!({ #code })
}

fn statements(root: &Root, body: &[TokenTree]) -> syn::Result<TokenStream> {
    let statements = statement::parse_all(body, &HOST).into_iter();
    let statements = all(statements.map(|it| it.map_err(|refusal| refusal.error)))?;
    let instructions = all(statements.iter().map(Instruction::new))?;
    let blocks = chain::blocks(&instructions)?.into_iter().map(|range| {
        let (before, after) = tie::around(root, &instructions, range.clone())?;
        let members = &instructions[range];
        let targets = members.iter().map(target::check);
        let code = block::expand(root, members)?;
        Ok(quote!(#(#targets)* #before #code #after))
    });
    Ok(all(blocks)?.into_iter().collect())
}

/// Every value, or every error.
fn all<T>(results: impl Iterator<Item = syn::Result<T>>) -> syn::Result<Vec<T>> {
    let mut values = Vec::new();
    let mut errors: Option<Error> = None;
    for result in results {
        match (result, &mut errors) {
            (Ok(value), _) => values.push(value),
            (Err(error), Some(earlier)) => earlier.combine(error),
            (Err(error), None) => errors = Some(error),
        }
    }
    errors.map_or(Ok(values), Err)
}
