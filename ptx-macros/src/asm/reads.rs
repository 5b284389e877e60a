//! The variables that stand for operands while an `asm!` runs.

use proc_macro2::{Ident, Span, TokenStream};
use ptx_table::Role;
use quote::{format_ident, quote, quote_spanned};

use super::chain::{check_independent, is_same};
use super::instruction::{Candidate, Instruction, is_constant};
use crate::root::Root;
use crate::statement::{Guard, Kind};

/// The macro's variables for one instruction.
pub struct Variables {
    pub guard: Option<Ident>,
    /// One for each piece that is in registers.
    pub pieces: Vec<Option<Ident>>,
}

/// Copies operands to variables, in the order in which they are written.
pub struct Reads<'a> {
    root: &'a Root,
    pub code: TokenStream,
    count: usize,
    /// The places that earlier instructions write, and the variables that stand for them.
    pub written: Vec<(&'a TokenStream, Ident)>,
}

impl<'a> Reads<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self { root, code: TokenStream::new(), count: 0, written: Vec::new() }
    }

    fn declare(&mut self, span: Span, ty: TokenStream, value: TokenStream) -> Ident {
        self.count += 1;
        // With the author's span and not a hygienic one, no note blames the macro.
        let name = format_ident!("__ptx_value_{}", self.count, span = span);
        self.code.extend(quote!(#[allow(unused_mut)] let mut #name #ty = #value;));
        name
    }

    fn check(&self, expression: &TokenStream) -> syn::Result<()> {
        self.written.iter().try_for_each(|(place, _)| check_independent(expression, place))
    }

    /// The variable of a place that an earlier instruction writes. It must still be that place, as
    /// `x[i]` is not once `i` has been written.
    fn known(&self, expression: &TokenStream) -> syn::Result<Option<Ident>> {
        let mut known = None;
        for (place, variable) in &self.written {
            match is_same(place, expression) {
                true => known = Some(variable.clone()),
                false => check_independent(expression, place)?,
            }
        }
        Ok(known)
    }

    pub fn add(&mut self, instruction: &Instruction<'a>) -> syn::Result<Variables> {
        let mut guard = None;
        if let Some(Guard { span, condition }) = &instruction.statement.guard {
            self.check(condition)?;
            guard = Some(self.declare(*span, quote!(: bool), condition.clone()));
        }
        let Candidate { leaves, pieces, .. } = &instruction.candidates[0];
        let mut variables = Vec::new();
        let mut written = Vec::new();
        for piece in pieces {
            let expression = piece.operand.expression().filter(|_| !is_constant(piece, leaves));
            let Some(expression) = expression else {
                variables.push(None);
                continue;
            };
            if let Some(known) = self.known(expression)? {
                variables.push(Some(known));
                continue;
            }
            let role = leaves[piece.leaves.start].role;
            let is_read = role != Role::Destination || instruction.statement.preserve_dst.is_some();
            let span = piece.operand.extent.first;
            let value = match piece.operand.kind {
                Kind::Address { .. } => {
                    self.root.call(quote!(typing::AsBase<_>), "base", expression, None)
                }
                _ if is_read => expression.clone(),
                // Its type is inferred from the place, which need not be initialised yet.
                _ => {
                    let number = proc_macro2::Literal::usize_unsuffixed(piece.number);
                    let path = self.root.at(span);
                    quote_spanned!(span=> <_ as #path::typing::Operand<#number>>::BLANK)
                }
            };
            let variable = self.declare(span, quote!(), value);
            written.extend((role != Role::Source).then(|| (expression, variable.clone())));
            variables.push(Some(variable));
        }
        self.written.append(&mut written);
        Ok(Variables { guard, pieces: variables })
    }
}
