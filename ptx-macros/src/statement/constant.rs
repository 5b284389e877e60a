//! Constants, where PTX and Rust could read the same text differently.
//!
//! A literal that stands alone, with any signs and parentheses, may have any of PTX's spellings.
//! One with a Rust suffix, or inside a call, an index or a cast, is Rust's and is left as it is.

use proc_macro2::{Literal, Span, TokenStream};
use ptx_table::Type;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Lit, LitFloat, LitInt, UnOp};

/// A value that the macro knows.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "asm"), expect(dead_code, reason = "only `ptx-asm` prints a float"))]
pub enum Constant {
    Integer(i128),
    Single(f32),
    Double(f64),
}

/// A Rust expression, with its constants given their values.
pub struct Expression {
    pub tokens: TokenStream,
    /// Its value, if it has only literals.
    pub constant: Option<Constant>,
}

/// Reads `expression`. `types` lists the types that its place may have.
pub fn resolve(expression: Expr, types: impl FnOnce() -> Vec<Type>) -> syn::Result<Expression> {
    refuse_octal(&expression)?;
    let resolved = match lone(&expression) {
        Some((Lit::Int(literal), negative)) => integer(literal, negative)?,
        Some((Lit::Float(literal), negative)) if literal.suffix().is_empty() => {
            Some(decimal(literal, negative, types)?)
        }
        _ => None,
    };
    if let Some(resolved) = resolved {
        return Ok(resolved);
    }
    let is_wide = is_integer_arithmetic(&expression);
    let constant = match lone(&expression) {
        Some((Lit::Bool(literal), false)) => Some(literal.value.into()),
        Some((Lit::Int(literal), negative)) if literal.suffix().starts_with(['i', 'u']) => {
            let value = literal.base10_parse::<u64>().ok().map(i128::from);
            value.map(|value| if negative { -value } else { value })
        }
        _ => evaluate(&expression).map(i128::from),
    };
    let span = Span::mixed_site().located_at(expression.span());
    // rustc would warn of parentheses around an argument.
    let bare = match expression {
        Expr::Paren(inner) => inner.expr.into_token_stream(),
        other => other.into_token_stream(),
    };
    let tokens = match is_wide {
        // PTX works in 64 bits. In Rust's `i32`, `1 << 31` would be negative.
        true => quote_spanned!(span=> ::core::convert::identity::<i64>(#bare)),
        false => bare,
    };
    Ok(Expression { tokens, constant: constant.map(Constant::Integer) })
}

/// The value of arithmetic on untyped integers. Where it overflows, rustc says so.
fn evaluate(expression: &Expr) -> Option<i64> {
    match expression {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) if literal.suffix().is_empty() => {
            literal.base10_parse().ok()
        }
        Expr::Paren(inner) => evaluate(&inner.expr),
        Expr::Group(inner) => evaluate(&inner.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            evaluate(&unary.expr)?.checked_neg()
        }
        Expr::Binary(binary) => {
            operator(binary.op)?(evaluate(&binary.left)?, evaluate(&binary.right)?)
        }
        _ => None,
    }
}

/// The meaning of an operator that both languages have.
fn operator(op: BinOp) -> Option<fn(i64, i64) -> Option<i64>> {
    Some(match op {
        BinOp::Add(_) => i64::checked_add,
        BinOp::Sub(_) => i64::checked_sub,
        BinOp::Mul(_) => i64::checked_mul,
        BinOp::Div(_) => i64::checked_div,
        BinOp::Rem(_) => i64::checked_rem,
        BinOp::BitAnd(_) => |a, b| Some(a & b),
        BinOp::BitOr(_) => |a, b| Some(a | b),
        BinOp::BitXor(_) => |a, b| Some(a ^ b),
        BinOp::Shl(_) => |a, b| a.checked_shl(b.try_into().ok()?),
        BinOp::Shr(_) => |a, b| a.checked_shr(b.try_into().ok()?),
        _ => return None,
    })
}

/// The literal that is all of `expression`, and whether it is negated.
fn lone(expression: &Expr) -> Option<(&Lit, bool)> {
    match expression {
        Expr::Lit(literal) => Some((&literal.lit, false)),
        Expr::Paren(inner) => lone(&inner.expr),
        Expr::Group(inner) => lone(&inner.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            lone(&unary.expr).map(|(literal, negative)| (literal, !negative))
        }
        _ => None,
    }
}

/// Whether it has only untyped integers, and operators that both languages have.
fn is_integer_arithmetic(expression: &Expr) -> bool {
    match expression {
        Expr::Lit(literal) => matches!(&literal.lit, Lit::Int(it) if it.suffix().is_empty()),
        Expr::Paren(inner) => is_integer_arithmetic(&inner.expr),
        Expr::Group(inner) => is_integer_arithmetic(&inner.expr),
        Expr::Unary(unary) => {
            matches!(unary.op, UnOp::Neg(_)) && is_integer_arithmetic(&unary.expr)
        }
        Expr::Binary(binary) => {
            operator(binary.op).is_some()
                && is_integer_arithmetic(&binary.left)
                && is_integer_arithmetic(&binary.right)
        }
        _ => false,
    }
}

/// Either value of `010` would surprise someone, so it gets neither.
fn refuse_octal(expression: &Expr) -> syn::Result<()> {
    match expression {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) => {
            let text = literal.to_string();
            let digits = text.trim_start_matches('-').trim_end_matches('U');
            let in_ptx = u64::from_str_radix(digits, 8).ok().filter(|_| digits.starts_with('0'));
            match in_ptx.zip(digits.parse::<u128>().ok()) {
                Some((octal, decimal)) if u128::from(octal) != decimal => {
                    let message = format!(
                        "`{digits}` is octal in PTX and decimal in Rust; \
                         write `{octal}` for PTX's value, or `{decimal}` for Rust's"
                    );
                    Err(Error::new(literal.span(), message))
                }
                _ => Ok(()),
            }
        }
        Expr::Paren(inner) => refuse_octal(&inner.expr),
        Expr::Group(inner) => refuse_octal(&inner.expr),
        Expr::Unary(unary) => refuse_octal(&unary.expr),
        Expr::Binary(binary) => refuse_octal(&binary.left).and(refuse_octal(&binary.right)),
        _ => Ok(()),
    }
}

/// What Rust's lexer takes for an integer, with a definite type so that `0xffffffff` is in range.
/// To that lexer, `0f3F800000` and `0X1F` are a zero with a suffix.
fn integer(literal: &LitInt, negative: bool) -> syn::Result<Option<Expression>> {
    let span = literal.span();
    let too_large = || Error::new(span, "this constant does not fit in 64 bits");
    let sign = negative.then(|| quote!(-));
    let text = literal.to_string();
    let value = match text.split_at_checked(2) {
        _ if matches!(literal.suffix(), "" | "U") => literal.base10_parse().ok(),
        Some(("0f" | "0F", digits)) if digits.len() == 8 => {
            let bits = u32::from_str_radix(digits, 16).ok();
            return Ok(bits.map(|bits| Expression {
                tokens: quote_spanned!(span=> #sign f32::from_bits(#bits)),
                constant: Some(Constant::Single(f32::from_bits(bits ^ u32::from(negative) << 31))),
            }));
        }
        Some(("0d" | "0D", digits)) if digits.len() == 16 => {
            let bits = u64::from_str_radix(digits, 16).ok();
            return Ok(bits.map(|bits| Expression {
                tokens: quote_spanned!(span=> #sign f64::from_bits(#bits)),
                constant: Some(Constant::Double(f64::from_bits(bits ^ u64::from(negative) << 63))),
            }));
        }
        Some((prefix @ ("0X" | "0B"), digits)) => {
            let radix = if prefix == "0X" { 16 } else { 2 };
            let value = i128::from_str_radix(digits.trim_end_matches('U'), radix);
            Some(value.map_err(|error| Error::new(span, error))?)
        }
        _ => return Ok(None),
    };
    let value: i128 = value.ok_or_else(too_large)?;
    let value = if negative { -value } else { value };
    let typed = match value {
        0.. => u64::try_from(value).map(Literal::u64_suffixed),
        _ => i64::try_from(value).map(Literal::i64_suffixed),
    };
    Ok(Some(ours(typed.map_err(|_| too_large())?, Constant::Integer(value), span)))
}

/// A decimal float, as an `f64`. The builder narrows that for an `f32` place, and rounding twice
/// misses the nearest `f32` for a few literals; those are rounded here instead.
fn decimal(
    literal: &LitFloat,
    negative: bool,
    types: impl FnOnce() -> Vec<Type>,
) -> syn::Result<Expression> {
    let span = literal.span();
    let single: f32 = literal.base10_parse()?;
    let mut value: f64 = literal.base10_parse()?;
    if value as f32 != single {
        let types = types();
        if types.iter().all(|&ty| ty == Type::F32) {
            value = single.into();
        } else if types.contains(&Type::F32) {
            let message = "this constant must be rounded for its type, which is chosen at run time; \
                           give it the suffix `f32` or `f64`";
            return Err(Error::new(span, message));
        }
    }
    if !value.is_finite() {
        return Err(Error::new(span, "this constant is too large"));
    }
    let value = if negative { -value } else { value };
    Ok(ours(Literal::f64_suffixed(value), Constant::Double(value), span))
}

/// Marks the literal as the macro's, so that lints do not read its suffix into the author's text.
fn ours(mut literal: Literal, value: Constant, span: Span) -> Expression {
    literal.set_span(Span::mixed_site().located_at(span));
    Expression { tokens: literal.into_token_stream(), constant: Some(value) }
}
