//! Where an operand ends. A `,` or `|` inside a Rust expression, as in `f::<A, B>()`, is in no
//! brackets that the lexer knows, so only Rust's grammar can tell it from a separator.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Expr;
use syn::parse::{ParseStream, Parser};

use super::{group, is_punct};

/// How many of the first tokens are one Rust expression; 0 if none starts here.
fn expression_length(tokens: &[TokenTree]) -> usize {
    let rest =
        |input: ParseStream| input.parse::<Expr>().and_then(|_| input.parse::<TokenStream>());
    let rest = rest.parse2(tokens.iter().cloned().collect());
    rest.map_or(0, |rest| tokens.len().saturating_sub(rest.into_iter().count()))
}

/// The length of a vector that stands before a `|`, with the `|`. It is no Rust.
fn vector_and_bar(tokens: &[TokenTree]) -> usize {
    match tokens {
        [vector, bar, ..] if group(vector, Delimiter::Brace).is_some() && is_punct(bar, '|') => 2,
        _ => 0,
    }
}

/// What stands before and after the first comma that separates.
pub fn at_comma(tokens: &[TokenTree]) -> Option<(&[TokenTree], &[TokenTree])> {
    let is_comma = |token: &TokenTree| is_punct(token, ',');
    let mut at = tokens.iter().position(is_comma)?;
    // Most operands have neither generics nor a closure, and need not be parsed twice.
    if tokens[..at].iter().any(|token| is_punct(token, '<') || is_punct(token, '|')) {
        let start = vector_and_bar(tokens);
        let end = start + expression_length(&tokens[start..]);
        at = end + tokens[end..].iter().position(is_comma)?;
    }
    Some((&tokens[..at], &tokens[at + 1..]))
}

/// The parts of a list with commas.
pub fn at_commas(mut tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let mut parts = Vec::new();
    while let Some((part, rest)) = at_comma(tokens) {
        parts.push(part);
        tokens = rest;
    }
    if !(parts.is_empty() && tokens.is_empty()) {
        parts.push(tokens);
    }
    parts
}

/// The two destinations of `d|p`.
pub fn at_bar(tokens: &[TokenTree]) -> Option<(&[TokenTree], &[TokenTree])> {
    let is_whole = |part: &[TokenTree]| part.len() <= 1 || expression_length(part) == part.len();
    let at = (0..tokens.len()).find(|&at| is_punct(&tokens[at], '|') && is_whole(&tokens[..at]))?;
    Some((&tokens[..at], &tokens[at + 1..]))
}
