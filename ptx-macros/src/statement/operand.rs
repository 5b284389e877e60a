//! Operands in PTX's notation, as Rust expressions. What is not PTX's notation is Rust already.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use ptx_render::rust::special_name;
use ptx_table::{
    Allows, Entry, Punctuation, Scalar, Selector, Selectors, SpecialRegister, Structure, Type,
    Value,
};
use quote::{quote, quote_spanned};
use syn::{BinOp, Error, Expr};

use super::opcode::Opcode;
use super::{constant, group, is_punct, split};

/// The longest vector whose elements may differ in type.
const MAX_MIXED: usize = 8;

/// Translates one of an instruction's operands.
struct Translator<'a> {
    root: &'a TokenStream,
    opcode: &'a Opcode,
    entry: &'static Entry,
    scalars: &'a [&'a Scalar],
    /// Which operand it is, from 0.
    position: usize,
}

/// The tuple of operands.
pub fn list(
    root: &TokenStream,
    opcode: &Opcode,
    entry: &'static Entry,
    tokens: &[TokenTree],
) -> syn::Result<TokenStream> {
    let operands = entry.shapes.iter().flat_map(|shape| &shape.operands);
    let scalars: Vec<&Scalar> = operands.flat_map(|operand| operand.scalars()).collect();
    let mut operands = Vec::new();
    for (position, tokens) in split::at_commas(tokens).into_iter().enumerate() {
        operands
            .push(Translator { root, opcode, entry, scalars: &scalars, position }.whole(tokens)?);
    }
    Ok(quote_spanned!(opcode.span=> (#(#operands,)*)))
}

/// `p`, `!p` or `(expression)`, without parentheses that rustc would warn of.
pub fn guard(tokens: &[TokenTree]) -> TokenStream {
    let inner = match tokens {
        [only] => group(only, Delimiter::Parenthesis),
        _ => None,
    };
    inner.unwrap_or_else(|| tokens.to_vec()).into_iter().collect()
}

impl Translator<'_> {
    /// Where the instruction takes no pair, `|` is Rust's operator.
    fn whole(&self, tokens: &[TokenTree]) -> syn::Result<TokenStream> {
        let root = self.root;
        let mut places = self.entry.shapes.iter().filter_map(|it| it.operands.get(self.position));
        let takes_pair = places.any(|place| matches!(place.structure, Structure::Pair(_)));
        let Some((first, second)) = split::at_bar(tokens).filter(|_| takes_pair) else {
            return self.operand(tokens);
        };
        let [first, second] = [self.operand(first)?, self.operand(second)?];
        Ok(quote_spanned!(tokens[0].span()=> #root::pair(#first, #second)))
    }

    fn each(&self, tokens: &[TokenTree]) -> syn::Result<Vec<TokenStream>> {
        split::at_commas(tokens).into_iter().map(|part| self.operand(part)).collect()
    }

    fn operand(&self, tokens: &[TokenTree]) -> syn::Result<TokenStream> {
        let root = self.root;
        let Some(span) = tokens.first().map(TokenTree::span) else {
            return Err(Error::new(self.opcode.span, "an operand is missing"));
        };
        let allows = |what| {
            self.scalars
                .iter()
                .any(|scalar| scalar.allows.values().iter().any(|own| own.contains(what)))
        };
        let selects = self.scalars.iter().any(|scalar| scalar.selectors != Selectors::None);
        Ok(match tokens {
            [TokenTree::Ident(sink)] if sink == "_" => quote_spanned!(span=> #root::Sink),
            [minus, TokenTree::Literal(_)] if is_punct(minus, '-') => self.rust(tokens)?,
            [minus, rest @ ..] if is_punct(minus, '-') && allows(Allows::MINUS) => {
                let inner = self.operand(rest)?;
                quote_spanned!(span=> #root::minus(#inner))
            }
            [percent, rest @ ..] if is_punct(percent, '%') => {
                let text: String = tokens.iter().map(ToString::to_string).collect();
                let unknown = || {
                    Error::new_spanned(
                        quote!(#(#rest)*),
                        format!("`{text}` is not a special register"),
                    )
                };
                let name = Ident::new(
                    &special_name(SpecialRegister::from_text(&text).ok_or_else(unknown)?),
                    span,
                );
                quote_spanned!(span=> #root::special::#name)
            }
            [rest @ .., dot, TokenTree::Ident(suffix)]
                if is_punct(dot, '.') && suffix == "unified" =>
            {
                let inner = self.operand(rest)?;
                quote_spanned!(span=> #root::unified(#inner))
            }
            [rest @ .., dot, TokenTree::Ident(suffix)]
                if selects
                    && is_punct(dot, '.')
                    && Selector::from_text(&suffix.to_string()).is_some() =>
            {
                let inner = self.operand(rest)?;
                let suffix = suffix.to_string();
                quote_spanned!(span=> #root::selected(#inner, #suffix))
            }
            [TokenTree::Group(braces)] if braces.delimiter() == Delimiter::Brace => {
                match self.each(&Vec::from_iter(braces.stream()))? {
                    elements if elements.len() > MAX_MIXED => {
                        quote_spanned!(span=> [#(#elements),*])
                    }
                    elements => quote_spanned!(span=> #root::vector((#(#elements,)*))),
                }
            }
            [TokenTree::Group(brackets)] if brackets.delimiter() == Delimiter::Bracket => {
                let inside = Vec::from_iter(brackets.stream());
                let has_address = self.scalars.iter().any(|scalar| scalar.is_address);
                if !has_address || split::at_comma(&inside).is_some() {
                    let parts = self.each(&inside)?;
                    return Ok(quote_spanned!(span=> (#(#parts,)*)));
                }
                let (base, offset) = self.address(syn::parse2(brackets.stream())?)?;
                quote_spanned!(span=> #root::address(#base, #offset))
            }
            _ => self.rust(tokens)?,
        })
    }

    fn rust(&self, tokens: &[TokenTree]) -> syn::Result<TokenStream> {
        constant::resolve(syn::parse2(tokens.iter().cloned().collect())?, || self.float_types())
    }

    /// The types that a decimal float here has, in all the forms that the opcode may stand for.
    fn float_types(&self) -> Vec<Type> {
        let mut types = Vec::new();
        for signature in self.opcode.forms(self.entry).iter().flat_map(|form| form.signatures()) {
            let operands = Punctuation::operands(signature.leaves.iter().map(|it| it.punctuation));
            let leaves = &signature.leaves[operands.get(self.position).cloned().unwrap_or(0..0)];
            let fitting = leaves.iter().filter(|leaf| leaf.takes(Value::Float(Type::F64)));
            types.extend(fitting.map(|leaf| leaf.ty));
        }
        types
    }

    /// Splits `base + a - b` into the base and the sum of the rest, in bytes.
    fn address(&self, expression: Expr) -> syn::Result<(TokenStream, TokenStream)> {
        let root = self.root;
        match expression {
            Expr::Binary(sum) if matches!(sum.op, BinOp::Add(_) | BinOp::Sub(_)) => {
                let (base, offset) = self.address(*sum.left)?;
                let sign = sum.op;
                let term = constant::resolve(*sum.right, Vec::new)?;
                Ok((base, quote!(#offset #sign #root::bytes(#term))))
            }
            base => Ok((constant::resolve(base, Vec::new)?, quote!(0_i128))),
        }
    }
}
