//! Operands that are part of the instruction's text.

use proc_macro2::{Span, TokenStream};
use ptx_table::{Form, Leaf, Range, Type};
use quote::{quote, quote_spanned};

use super::instruction::{literal_offset, width};
use crate::root::Root;
use crate::statement::constant::{Constant, Expression};
use crate::statement::{Kind, Operand};

/// How a constant reaches the template.
pub enum Spelt {
    Text(String),
    /// An expression for a `const` operand of `asm!`.
    Evaluated(TokenStream),
}

pub fn operand(root: &Root, form: &Form, leaf: &Leaf, operand: &Operand) -> Spelt {
    let Kind::Rust(Expression { tokens, constant }) = &operand.kind else {
        unreachable!("only a Rust expression is bound as a constant")
    };
    match (*constant, leaf.ty) {
        (Some(Constant::Integer(value)), _) => Spelt::Text(value.to_string()),
        (Some(Constant::Single(value)), Type::F64) => double(value.into()),
        (Some(Constant::Single(value)), _) => single(value),
        (Some(Constant::Double(value)), Type::F32) => single(value as f32),
        (Some(Constant::Double(value)), _) => double(value),
        (None, _) => Spelt::Evaluated(checked(root, form, leaf, operand, tokens)),
    }
}

fn single(value: f32) -> Spelt {
    Spelt::Text(format!("0f{:08X}", value.to_bits()))
}

fn double(value: f64) -> Spelt {
    Spelt::Text(format!("0d{:016X}", value.to_bits()))
}

/// The value of `tokens`, which rustc refuses unless it is in the leaf's range.
///
/// `cargo check` evaluates a `const` item, but an item cannot name a generic parameter. A `const`
/// block can, and is evaluated only when the kernel is built. So the author's spelling decides.
fn checked(
    root: &Root,
    form: &Form,
    leaf: &Leaf,
    operand: &Operand,
    tokens: &TokenStream,
) -> TokenStream {
    let span = operand.extent.first;
    let value = syn::Ident::new("value", Span::mixed_site());
    let name = leaf.name;
    let ranges = [leaf.range, leaf.sensible].into_iter().filter(|range| *range != Range::Any);
    let mut tests: Vec<(TokenStream, String)> = ranges
        .map(|range| {
            (holds(&value, range), format!("operand `{name}` of `{form}` must be {range}"))
        })
        .collect();
    if tests.is_empty() {
        let (low, high) = width(leaf.ty).into_inner();
        let message =
            format!("operand `{name}` of `{form}` is a `.{}`, in which this does not fit", leaf.ty);
        tests.push((quote!(::core::matches!(#value, #low..=#high)), message));
    }
    let tests = tests
        .iter()
        .map(|(holds, message)| quote_spanned!(span=> ::core::assert!(#holds, #message);));
    let integer = integer(root, tokens);
    let body = quote!({ let #value = #integer; #(#tests)* #value });
    match operand.is_const_block() {
        true => body,
        false => quote!({ const PTX_OPERAND: i128 = #body; PTX_OPERAND }),
    }
}

fn holds(value: &syn::Ident, range: Range) -> TokenStream {
    match range {
        Range::Any => quote!(true),
        Range::Stepped { low, high, step } => {
            let [low, high, step] = [low, high, step].map(i128::from);
            quote!(::core::matches!(#value, #low..=#high) && #value.rem_euclid(#step) == 0)
        }
        Range::OneOf(values) => {
            let values = values.iter().map(|&it| i128::from(it));
            quote!(::core::matches!(#value, #(#values)|*))
        }
    }
}

/// An integer or a `bool`, as an `i128`. A bare `as` would take a float too.
fn integer(root: &Root, tokens: &TokenStream) -> TokenStream {
    let span = crate::statement::Extent::of(tokens).first;
    let path = root.at(span);
    let checked = quote_spanned!(span=> #path::typing::integer(#tokens));
    quote!((#checked as i128))
}

/// The offset of an address. A pointer with no brackets has none.
pub fn offset(root: &Root, operand: &Operand) -> Spelt {
    let Kind::Address { offset, .. } = &operand.kind else { return Spelt::Text("0".to_owned()) };
    if let Some(sum) = literal_offset(offset) {
        return Spelt::Text(sum.to_string());
    }
    let path = root.at(operand.extent.first);
    let terms = offset.iter().map(|(sign, term)| {
        let term = integer(root, &term.tokens);
        quote!(#sign #term)
    });
    let sum = quote!(0_i128 #(#terms)*);
    Spelt::Evaluated(quote_spanned!(operand.extent.first=> #path::typing::offset(#sum)))
}
