//! The one parser of statements in the manual's spelling, for every `ptx!`.
//!
//! It refuses whatever can be seen without Rust's types. What it hands on has a legal opcode, a
//! flag that suits it and, if the opcode is whole, operands that [fit](fit) some signature.

pub mod constant;
pub mod fit;
mod opcode;
mod operand;
mod split;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use ptx_render::Predication;
use ptx_render::rust::has_builder;
use ptx_table::{Allows, Signature};
use syn::Error;

pub use opcode::{Choice, Opcode};
pub use operand::{Extent, Kind, Operand};
pub use split::at_comma;

/// The most operands that the judge of types takes. No instruction has more.
pub const MAX_OPERANDS: usize = 12;

/// Where the two `ptx!`s differ in what they read.
pub struct Host {
    /// What to use in place of a branch.
    pub control_flow: &'static str,
    pub takes_tie: bool,
}

pub struct Statement {
    pub preserve_dst: Option<Span>,
    /// The places in `#[tie(...)]`.
    #[cfg_attr(not(feature = "asm"), expect(dead_code, reason = "a kernel ties by itself"))]
    pub tie: Option<Vec<TokenStream>>,
    pub guard: Option<Guard>,
    pub opcode: Opcode,
    pub operands: Vec<Operand>,
}

/// `@p`, `@!p` or `@(expression)`.
pub struct Guard {
    pub span: Span,
    /// A Rust expression.
    pub condition: TokenStream,
}

/// What is wrong with a statement, and its opcode if that much was read.
pub struct Refusal {
    pub error: Error,
    pub opcode: Option<Box<Opcode>>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, opcode: None }
    }
}

fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn group(token: &TokenTree, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => {
            Some(group.stream().into_iter().collect())
        }
        _ => None,
    }
}

/// Reads statements, which may be in braces.
pub fn parse_all(body: &[TokenTree], host: &Host) -> Vec<Result<Statement, Refusal>> {
    let body = match body {
        [only] => group(only, Delimiter::Brace).unwrap_or_else(|| body.to_vec()),
        _ => body.to_vec(),
    };
    let statements = body.split(|token| is_punct(token, ';')).filter(|tokens| !tokens.is_empty());
    statements.map(|tokens| parse(tokens, host)).collect()
}

fn parse(mut tokens: &[TokenTree], host: &Host) -> Result<Statement, Refusal> {
    let mut preserve_dst = None;
    let mut tie = None;
    while let [hash, attribute, rest @ ..] = tokens
        && is_punct(hash, '#')
    {
        match group(attribute, Delimiter::Bracket).as_deref() {
            Some([TokenTree::Ident(name)]) if name == "preserve_dst" => {
                preserve_dst = Some(name.span());
            }
            Some([TokenTree::Ident(name), TokenTree::Group(list)])
                if host.takes_tie && name == "tie" =>
            {
                let list = Vec::from_iter(list.stream());
                let places = split::at_commas(&list).into_iter().filter(|place| !place.is_empty());
                tie = Some(places.map(|place| place.iter().cloned().collect()).collect());
            }
            _ if host.takes_tie => {
                let message = "the flags are `#[preserve_dst]` and `#[tie(registers)]`";
                Err(Error::new(attribute.span(), message))?
            }
            _ => Err(Error::new(attribute.span(), "the only flag is `#[preserve_dst]`"))?,
        }
        tokens = rest;
    }
    let (guard, tokens) = guard(tokens)?;
    let (mut opcode, tokens) = Opcode::parse(tokens)?;
    if !has_builder(opcode.entry) {
        let message = format!("a kernel has no `{}`; use {}", opcode.entry.name, host.control_flow);
        return Err(Error::new(opcode.span, message).into());
    }
    let operands = opcode.error.take().map_or_else(|| operand::list(&opcode, tokens), Err);
    let operands = match operands {
        Ok(operands) => operands,
        Err(error) => return Err(Refusal { error, opcode: Some(Box::new(opcode)) }),
    };
    let statement = Statement { preserve_dst, tie, guard, opcode, operands };
    statement.check_operands()?;
    statement.check_flag()?;
    Ok(statement)
}

/// The guard that starts `tokens`, if one does, and what follows it.
fn guard(tokens: &[TokenTree]) -> syn::Result<(Option<Guard>, &[TokenTree])> {
    let Some((at, rest)) = tokens.split_first().filter(|(at, _)| is_punct(at, '@')) else {
        return Ok((None, tokens));
    };
    let span = at.span();
    let length = 1 + usize::from(rest.first().is_some_and(|token| is_punct(token, '!')));
    let missing =
        || Error::new(span, "write `@p`, `@!p` or `@(expression)` before the instruction");
    let (condition, rest) = rest.split_at_checked(length).ok_or_else(missing)?;
    // rustc would warn of parentheses around an argument.
    let inner = match condition {
        [only] => group(only, Delimiter::Parenthesis),
        _ => None,
    };
    let condition = inner.unwrap_or_else(|| condition.to_vec()).into_iter().collect();
    Ok((Some(Guard { span, condition }), rest))
}

impl Statement {
    fn check_operands(&self) -> syn::Result<()> {
        match (self.opcode.form, self.operands.get(MAX_OPERANDS)) {
            (Some(form), _) => fit::fits(form, self, fit::Rigor::Kinds).map(drop),
            (None, Some(extra)) => Err(extra.extent.error("no instruction has this many operands")),
            (None, None) => Ok(()),
        }
    }

    /// Refuses a `preserve_dst` that suits none of the forms that the opcode may stand for.
    fn check_flag(&self) -> syn::Result<()> {
        let Some(span) = self.preserve_dst else { return Ok(()) };
        let refusal = |signature: &Signature| {
            let registers =
                signature.leaves.iter().filter(|it| it.allows.contains(Allows::REGISTER));
            Predication::new(registers.map(|leaf| leaf.role), self.guard.is_some(), true).err()
        };
        let forms = self.opcode.forms();
        let signatures = forms.iter().flat_map(|form| form.signatures());
        match signatures.map(refusal).collect::<Option<Vec<_>>>().as_deref() {
            Some([first, ..]) => Err(Error::new(span, first)),
            Some([]) | None => Ok(()),
        }
    }
}
