//! Constant expressions, evaluated as they are read.

use std::cmp::Ordering;

use super::lexer::{Kind, Token};
use super::{Parsed, Parser, fail};
use crate::{Constant, limits};

const EXACT: &str = "cannot take a constant written `0f...`";
const WARP_SIZE: &str = "WARP_SZ";

/// Whether `token` is a name that is not a constant.
#[inline]
pub(super) fn is_name(token: Token<'_>) -> bool {
    token.kind == Kind::Name && token.text != WARP_SIZE
}

#[derive(Clone, Copy)]
enum Number {
    Integer {
        bits: u64,
        signed: bool,
    },
    Double(f64),
    /// An exact `0f...`, which no operator takes.
    Single(u32),
}

impl Number {
    fn truth(holds: bool) -> Self {
        Self::Integer { bits: holds.into(), signed: true }
    }
}

fn precedence(token: Token<'_>) -> Option<u8> {
    Some(match token.text.as_bytes() {
        b"*" | b"/" | b"%" => 10,
        b"+" | b"-" => 9,
        b"<<" | b">>" => 8,
        b"<" | b">" | b"<=" | b">=" => 7,
        b"==" | b"!=" => 6,
        b"&" => 5,
        b"^" => 4,
        b"|" => 3,
        b"&&" => 2,
        b"||" => 1,
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Parsed<Constant> {
        let is_lone = self.token.kind == Kind::Number && self.lexer.at_separator();
        Ok(match if is_lone { self.number()? } else { self.conditional(0)? } {
            Number::Integer { bits, .. } => Constant::Integer(bits as i64),
            Number::Double(value) => Constant::F64(value.to_bits()),
            Number::Single(bits) => Constant::F32(bits),
        })
    }

    pub(super) fn integer(&mut self) -> Parsed<i64> {
        let start = self.token.span;
        match self.constant()? {
            Constant::Integer(value) => Ok(value),
            Constant::F32(_) | Constant::F64(_) => {
                fail(start.to(self.previous), "expected an integer, found a float")
            }
        }
    }

    /// Reads the `+ 16` that may follow an address.
    #[inline]
    pub(super) fn offset(&mut self) -> Parsed<Option<i64>> {
        if self.token.is(b'-') {
            return fail(self.token.span, "a negative offset is written `+-`, as in `[a+-4]`");
        }
        if self.eat(b'+') { self.integer().map(Some) } else { Ok(None) }
    }

    /// Reads an integer with no operators, as directives take.
    pub(super) fn literal<T: TryFrom<u64>>(&mut self, what: &str) -> Parsed<T> {
        if self.token.text != WARP_SIZE && self.token.kind != Kind::Number {
            return self.expected(what);
        }
        let Token { text, span, .. } = self.advance();
        match number(text) {
            Some(Number::Integer { bits, .. }) => T::try_from(bits).ok(),
            Some(Number::Double(_) | Number::Single(_)) | None => None,
        }
        .map_or_else(|| fail(span, format!("`{text}` is not possible as {what}")), Ok)
    }

    #[inline]
    fn number(&mut self) -> Parsed<Number> {
        let Token { text, span, .. } = self.advance();
        let invalid = || fail(span, format!("`{text}` is not a number of at most 64 bits"));
        number(text).map_or_else(invalid, Ok)
    }

    fn conditional(&mut self, depth: usize) -> Parsed<Number> {
        let condition = self.binary(1, depth)?;
        if !self.token.is(b'?') {
            return Ok(condition);
        }
        let mark = self.advance();
        let first = self.conditional(depth + 1)?;
        self.expect(b':')?;
        let second = self.conditional(depth + 1)?;
        use Number::{Double, Integer};
        match (condition, first, second) {
            (
                Integer { bits, .. },
                Integer { bits: a, signed },
                Integer { bits: b, signed: too },
            ) => Ok(Integer { bits: if bits != 0 { a } else { b }, signed: signed && too }),
            (Integer { bits, .. }, Double(a), Double(b)) => {
                Ok(Double(if bits != 0 { a } else { b }))
            }
            _ => fail(mark.span, "`?` takes an integer, then two integers or two floats"),
        }
    }

    fn binary(&mut self, lowest: u8, depth: usize) -> Parsed<Number> {
        let mut left = self.unary(depth)?;
        while let Some(level) = precedence(self.token).filter(|&level| level >= lowest) {
            let operator = self.advance();
            let right = self.binary(level + 1, depth + 1)?;
            left = apply(operator.text, left, right)
                .or_else(|why| fail(operator.span, format!("`{}` {why}", operator.text)))?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Parsed<Number> {
        let limit = limits::EXPRESSION_NESTING;
        if depth > limit {
            let message = format!("this expression is nested deeper than the limit of {limit}");
            return fail(self.token.span, message);
        }
        if let [b'.', b'0'..=b'9', ..] = self.token.text.as_bytes() {
            self.token = self.lexer.reread_as_number(self.token);
        }
        let Token { kind, text, span, .. } = self.token;
        if kind == Kind::Number || text == WARP_SIZE {
            return self.number();
        }
        if !matches!(text, "+" | "-" | "!" | "~" | "(") {
            return self.expected("a constant");
        }
        self.advance();
        let operator = match (text, self.token.text) {
            ("(", ".s64" | ".u64") => {
                let cast = self.advance().text;
                self.expect(b')').map(|()| cast)?
            }
            ("(", _) => {
                let inner = self.conditional(depth + 1)?;
                return self.expect(b')').map(|()| inner);
            }
            _ => text,
        };
        use Number::{Double, Integer, Single};
        Ok(match (operator, self.unary(depth + 1)?) {
            ("+", any) => any,
            ("-", Double(value)) => Double(-value),
            ("-", Single(_)) => return fail(span, format!("`-` {EXACT}")),
            ("-", Integer { bits, signed }) => Integer { bits: bits.wrapping_neg(), signed },
            ("!", Integer { bits, .. }) => Number::truth(bits == 0),
            ("~", Integer { bits, .. }) => Integer { bits: !bits, signed: false },
            (cast, Integer { bits, .. }) => Integer { bits, signed: cast == ".s64" },
            (_, Double(_) | Single(_)) => {
                return fail(span, format!("`{operator}` takes an integer"));
            }
        })
    }
}

#[inline]
fn small_decimal(text: &str) -> Option<u32> {
    let digit =
        |value, byte: u8| byte.is_ascii_digit().then(|| value * 10 + u32::from(byte - b'0'));
    (text.len() <= 9).then(|| text.bytes().try_fold(0, digit))?
}

fn number(text: &str) -> Option<Number> {
    if let Some(value) = small_decimal(text).filter(|_| !text.starts_with('0')) {
        return Some(Number::Integer { bits: value.into(), signed: true });
    }
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'f' | b'F', rest @ ..] if rest.len() == 8 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Number::Single);
        }
        [b'0', b'd' | b'D', rest @ ..] if rest.len() == 16 => {
            return u64::from_str_radix(&text[2..], 16)
                .ok()
                .map(f64::from_bits)
                .map(Number::Double);
        }
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        _ if text == WARP_SIZE => ("32", 10),
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            return text.parse().ok().map(Number::Double);
        }
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let unsigned = digits.strip_suffix('U');
    let bits = u64::from_str_radix(unsigned.unwrap_or(digits), radix).ok()?;
    Some(Number::Integer { bits, signed: unsigned.is_none() && i64::try_from(bits).is_ok() })
}

fn compare(operator: &str, order: Option<Ordering>) -> Option<Number> {
    Some(Number::truth(match operator {
        "<" => order.is_some_and(Ordering::is_lt),
        ">" => order.is_some_and(Ordering::is_gt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">=" => order.is_some_and(Ordering::is_ge),
        "==" => order == Some(Ordering::Equal),
        "!=" => order != Some(Ordering::Equal),
        _ => return None,
    }))
}

fn apply(operator: &str, left: Number, right: Number) -> Result<Number, &'static str> {
    use Number::{Double, Integer, Single};
    match (left, right) {
        (Integer { bits: a, signed: a_signed }, Integer { bits: b, signed: b_signed }) => {
            let both = a_signed && b_signed;
            let (bits, signed) = match operator {
                "/" | "%" if b == 0 => return Err("divides by zero"),
                "+" => (a.wrapping_add(b), both),
                "-" => (a.wrapping_sub(b), both),
                "*" => (a.wrapping_mul(b), both),
                "/" if both => ((a as i64).wrapping_div(b as i64) as u64, true),
                "/" => (a / b, false),
                "%" => (a % b, true),
                "<<" => (a.wrapping_shl(b as u32), a_signed),
                ">>" if a_signed => ((a as i64).wrapping_shr(b as u32) as u64, true),
                ">>" => (a.wrapping_shr(b as u32), false),
                "&" => (a & b, both),
                "|" => (a | b, both),
                "^" => (a ^ b, both),
                "&&" => ((a != 0 && b != 0).into(), true),
                "||" => ((a != 0 || b != 0).into(), true),
                _ => {
                    let order = if both { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) };
                    return compare(operator, Some(order)).ok_or("is not an operator");
                }
            };
            Ok(Integer { bits, signed })
        }
        (Double(a), Double(b)) => match operator {
            "+" => Ok(Double(a + b)),
            "-" => Ok(Double(a - b)),
            "*" => Ok(Double(a * b)),
            "/" if b == 0.0 => Err("divides by zero"),
            "/" => Ok(Double(a / b)),
            _ => compare(operator, a.partial_cmp(&b)).ok_or("takes integers"),
        },
        (Single(_), _) | (_, Single(_)) => Err(EXACT),
        (Integer { .. }, Double(_)) | (Double(_), Integer { .. }) => {
            Err("cannot mix an integer and a float")
        }
    }
}
