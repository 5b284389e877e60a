//! Operands in PTX's notation. What is not PTX's notation is a Rust expression.

use std::fmt::Display;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use ptx_table::{
    Allows, Decoration, Punctuation, Scalar, Selector, Selectors, SpecialRegister, Structure, Type,
    Value,
};
use quote::{ToTokens, quote, quote_spanned};
use syn::{BinOp, Error, Expr};

use super::constant::{self, Expression};
use super::opcode::Opcode;
use super::{is_punct, split};

pub struct Operand {
    pub kind: Kind,
    /// Its `-`, selector or `.unified`. A `!` is Rust's operator.
    pub decoration: Decoration,
    pub extent: Extent,
}

pub enum Kind {
    Rust(Expression),
    /// `_`.
    Sink,
    Special(SpecialRegister),
    /// `[base + a - b]`.
    Address {
        base: Expression,
        offset: Vec<(BinOp, Expression)>,
    },
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `[a, b]`.
    Bracket(Vec<Operand>),
    /// `d|p`.
    Pair(Box<[Operand; 2]>),
}

/// The first and last tokens of some text. Stable Rust cannot join spans, but it underlines an
/// expression from its first token to its last.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: Span,
    pub last: Span,
}

impl Extent {
    pub fn at(span: Span) -> Self {
        Self { first: span, last: span }
    }

    pub fn of(tokens: &TokenStream) -> Self {
        let mut spans = tokens.clone().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        Self { first, last: spans.last().unwrap_or(first) }
    }

    /// `&value`, which rustc underlines as it would the text if `value` ends where that does.
    pub fn borrow(self, value: impl ToTokens) -> TokenStream {
        quote_spanned!(self.first=> &#value)
    }

    /// `value`, as an argument that starts where the text does.
    #[cfg(feature = "asm")]
    pub fn enclose(self, value: TokenStream) -> TokenStream {
        let mut tokens = value.into_iter();
        let first = tokens.next().map(|mut token| {
            token.set_span(self.first);
            token
        });
        first.into_iter().chain(tokens).collect()
    }

    pub fn error(self, message: impl Display) -> Error {
        Error::new_spanned(self.borrow(quote_spanned!(self.last=> ())), message)
    }
}

/// Reads one of an instruction's operands.
struct Reader<'a> {
    opcode: &'a Opcode,
    scalars: &'a [&'a Scalar],
    /// Which operand it is, from 0.
    position: usize,
}

pub fn list(opcode: &Opcode, tokens: &[TokenTree]) -> syn::Result<Vec<Operand>> {
    let operands = opcode.entry.shapes.iter().flat_map(|shape| &shape.operands);
    let scalars: Vec<&Scalar> = operands.flat_map(|operand| operand.scalars()).collect();
    let operands = split::at_commas(tokens).into_iter().enumerate();
    operands
        .map(|(position, tokens)| Reader { opcode, scalars: &scalars, position }.whole(tokens))
        .collect()
}

impl Reader<'_> {
    /// Where the instruction takes no pair, `|` is Rust's operator.
    fn whole(&self, tokens: &[TokenTree]) -> syn::Result<Operand> {
        let shapes = self.opcode.entry.shapes.iter();
        let mut places = shapes.filter_map(|shape| shape.operands.get(self.position));
        let takes_pair = places.any(|place| matches!(place.structure, Structure::Pair(_)));
        let Some((first, second)) = split::at_bar(tokens).filter(|_| takes_pair) else {
            return self.operand(tokens);
        };
        let parts = [self.operand(first)?, self.operand(second)?];
        let extent = Extent { first: parts[0].extent.first, last: parts[1].extent.last };
        Ok(Operand { kind: Kind::Pair(Box::new(parts)), decoration: Decoration::NONE, extent })
    }

    fn each(&self, tokens: &[TokenTree]) -> syn::Result<Vec<Operand>> {
        split::at_commas(tokens).into_iter().map(|part| self.operand(part)).collect()
    }

    fn operand(&self, mut tokens: &[TokenTree]) -> syn::Result<Operand> {
        let missing = || Error::new(self.opcode.span, "an operand is missing");
        let (first, last) = tokens.first().zip(tokens.last()).ok_or_else(missing)?;
        let extent = Extent { first: first.span(), last: last.span() };
        let mut decoration = Decoration::NONE;
        if let [minus, rest @ ..] = tokens
            && is_punct(minus, '-')
            && !matches!(rest, [] | [TokenTree::Literal(_)])
            && self.allows(Allows::MINUS)
        {
            decoration.minus = true;
            tokens = rest;
        }
        if let [rest @ .., dot, TokenTree::Ident(suffix)] = tokens
            && is_punct(dot, '.')
            && rest.first().is_some_and(|first| !is_punct(first, '%'))
        {
            let selects = self.scalars.iter().any(|scalar| scalar.selectors != Selectors::None);
            decoration.unified = suffix == "unified";
            decoration.selector = Selector::from_text(&suffix.to_string()).filter(|_| selects);
            if decoration.unified || decoration.selector.is_some() {
                tokens = rest;
            }
        }
        Ok(Operand { kind: self.kind(tokens)?, decoration, extent })
    }

    fn allows(&self, what: Allows) -> bool {
        self.scalars.iter().any(|it| it.allows.values().iter().any(|own| own.contains(what)))
    }

    fn kind(&self, tokens: &[TokenTree]) -> syn::Result<Kind> {
        Ok(match tokens {
            [TokenTree::Ident(sink)] if sink == "_" => Kind::Sink,
            [percent, rest @ ..] if is_punct(percent, '%') => {
                let text: String = tokens.iter().map(ToString::to_string).collect();
                let unknown = || {
                    let message = format!("`{text}` is not a special register");
                    Error::new_spanned(quote!(#(#rest)*), message)
                };
                Kind::Special(SpecialRegister::from_text(&text).ok_or_else(unknown)?)
            }
            [TokenTree::Group(braces)] if braces.delimiter() == Delimiter::Brace => {
                Kind::Vector(self.each(&Vec::from_iter(braces.stream()))?)
            }
            [TokenTree::Group(brackets)] if brackets.delimiter() == Delimiter::Bracket => {
                let inside = Vec::from_iter(brackets.stream());
                let has_address = self.scalars.iter().any(|scalar| scalar.is_address);
                match has_address && split::at_comma(&inside).is_none() {
                    true => address(syn::parse2(brackets.stream())?)?,
                    false => Kind::Bracket(self.each(&inside)?),
                }
            }
            _ => {
                let expression = syn::parse2(tokens.iter().cloned().collect())?;
                Kind::Rust(constant::resolve(expression, || self.float_types())?)
            }
        })
    }

    /// The types that a decimal float here has, in all the forms that the opcode may stand for.
    fn float_types(&self) -> Vec<Type> {
        let mut types = Vec::new();
        for signature in self.opcode.forms().iter().flat_map(|form| form.signatures()) {
            let operands = Punctuation::operands(signature.leaves.iter().map(|it| it.punctuation));
            let leaves = &signature.leaves[operands.get(self.position).cloned().unwrap_or(0..0)];
            let fitting = leaves.iter().filter(|leaf| leaf.takes(Value::Float(Type::F64)));
            types.extend(fitting.map(|leaf| leaf.ty));
        }
        types
    }
}

/// Splits `base + a - b` into the base and the terms of the offset.
fn address(mut base: Expr) -> syn::Result<Kind> {
    let mut offset = Vec::new();
    loop {
        match base {
            Expr::Binary(sum) if matches!(sum.op, BinOp::Add(_) | BinOp::Sub(_)) => {
                offset.insert(0, (sum.op, constant::resolve(*sum.right, Vec::new)?));
                base = *sum.left;
            }
            base => return Ok(Kind::Address { base: constant::resolve(base, Vec::new)?, offset }),
        }
    }
}
