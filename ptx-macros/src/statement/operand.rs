//! Operands in PTX's notation, as Rust expressions. What is not PTX's notation is Rust already.

use proc_macro2::{Delimiter, Ident, Literal, Span, TokenStream, TokenTree};
use ptx_render::rust::special_name;
use ptx_table::{Allows, Entry, Scalar, Selector, Selectors, SpecialRegister};
use quote::{ToTokens, quote, quote_spanned};
use syn::{BinOp, Error, Expr};

use super::{group, is_punct};

/// The longest vector whose elements may differ in type.
const MAX_MIXED: usize = 8;

struct Translator<'a> {
    root: &'a TokenStream,
    scalars: Vec<&'a Scalar>,
    span: Span,
}

/// The tuple of operands.
pub fn list(
    root: &TokenStream,
    entry: &Entry,
    tokens: &[TokenTree],
    span: Span,
) -> syn::Result<TokenStream> {
    let operands = entry.shapes.iter().flat_map(|shape| &shape.operands);
    let translator = Translator {
        root,
        scalars: operands.flat_map(|operand| operand.scalars()).collect(),
        span,
    };
    let operands = translator.each(tokens)?;
    Ok(quote_spanned!(span=> (#(#operands,)*)))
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
    fn each(&self, tokens: &[TokenTree]) -> syn::Result<Vec<TokenStream>> {
        if tokens.is_empty() {
            return Ok(Vec::new());
        }
        tokens.split(|token| is_punct(token, ',')).map(|operand| self.operand(operand)).collect()
    }

    fn operand(&self, tokens: &[TokenTree]) -> syn::Result<TokenStream> {
        let root = self.root;
        let Some(span) = tokens.first().map(TokenTree::span) else {
            return Err(Error::new(self.span, "an operand is missing"));
        };
        let takes_pair =
            self.scalars.iter().filter(|scalar| scalar.role != ptx_table::Role::Source).count() > 1;
        if let Some(bar) = tokens.iter().position(|token| takes_pair && is_punct(token, '|')) {
            let (first, second) =
                (self.operand(&tokens[..bar])?, self.operand(&tokens[bar + 1..])?);
            return Ok(quote_spanned!(span=> #root::pair(#first, #second)));
        }
        let allows = |what| {
            self.scalars
                .iter()
                .any(|scalar| scalar.allows.values().iter().any(|own| own.contains(what)))
        };
        let selects = self.scalars.iter().any(|scalar| scalar.selectors != Selectors::None);
        Ok(match tokens {
            [TokenTree::Ident(sink)] if sink == "_" => quote_spanned!(span=> #root::Sink),
            [TokenTree::Literal(literal)] => constant(literal, false)?,
            [minus, TokenTree::Literal(literal)] if is_punct(minus, '-') => {
                constant(literal, true)?
            }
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
                let (inner, suffix) = (self.operand(rest)?, suffix.to_string());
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
                if !has_address || inside.iter().any(|token| is_punct(token, ',')) {
                    let parts = self.each(&inside)?;
                    return Ok(quote_spanned!(span=> (#(#parts,)*)));
                }
                let (base, offset) = self.address(syn::parse2(brackets.stream())?);
                quote_spanned!(span=> #root::address(#base, #offset))
            }
            _ => syn::parse2::<Expr>(guard(tokens))?.into_token_stream(),
        })
    }

    /// Splits `base + a - b` into the base and the sum of the rest, in bytes.
    fn address(&self, expression: Expr) -> (TokenStream, TokenStream) {
        let root = self.root;
        match expression {
            Expr::Binary(sum) if matches!(sum.op, BinOp::Add(_) | BinOp::Sub(_)) => {
                let (base, offset) = self.address(*sum.left);
                let (sign, term) = (sum.op, bare(*sum.right));
                (base, quote!(#offset #sign #root::bytes(#term)))
            }
            base => (bare(base), quote!(0_i128)),
        }
    }
}

/// `expression` without parentheses around it, which rustc would warn of in an argument.
fn bare(expression: Expr) -> TokenStream {
    match expression {
        Expr::Paren(inner) => inner.expr.into_token_stream(),
        other => other.into_token_stream(),
    }
}

/// A literal with a definite type, so that `0xffffffff` is in range and `0f3F800000` is a float.
fn constant(literal: &Literal, negative: bool) -> syn::Result<TokenStream> {
    let (text, span) = (literal.to_string(), literal.span());
    let sign = negative.then(|| quote!(-));
    let hex = |prefixes: [&str; 2], digits: usize| {
        let bits = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix))?;
        u64::from_str_radix(bits, 16).ok().filter(|_| bits.len() == digits)
    };
    if let Some(bits) = hex(["0f", "0F"], 8) {
        let bits = bits as u32;
        return Ok(quote_spanned!(span=> #sign f32::from_bits(#bits)));
    }
    if let Some(bits) = hex(["0d", "0D"], 16) {
        return Ok(quote_spanned!(span=> #sign f64::from_bits(#bits)));
    }
    let mut typed = match syn::Lit::new(literal.clone()) {
        syn::Lit::Int(integer) if matches!(integer.suffix(), "" | "U") => match negative {
            true => Literal::i64_suffixed(integer.base10_parse()?),
            false => Literal::u64_suffixed(integer.base10_parse()?),
        },
        syn::Lit::Float(float) if float.suffix().is_empty() => {
            let value = Some(float.base10_parse::<f64>()?).filter(|value| value.is_finite());
            Literal::f64_suffixed(
                value.ok_or_else(|| Error::new(span, "this constant is too large"))?,
            )
        }
        _ => literal.clone(),
    };
    // Marked as ours, so that lints do not read the suffix into the author's text.
    typed.set_span(Span::mixed_site().located_at(span));
    Ok(quote!(#sign #typed))
}
