//! Calls into the crate behind a `ptx!`, placed so that an error underlines just the operand.
//!
//! rustc adds lines about the call wherever the function's span is not exactly its argument's.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};

use crate::statement::{Extent, MAX_OPERANDS};

/// The `$crate` of the macro that users call.
pub struct Root(Vec<TokenTree>);

impl Root {
    pub fn new(tokens: &[TokenTree]) -> Self {
        Self(tokens.to_vec())
    }

    /// The crate's path, as if it were written at `span`.
    pub fn at(&self, span: Span) -> TokenStream {
        let tokens = self.0.iter().cloned().map(|mut token| {
            token.set_span(token.span().located_at(span));
            token
        });
        tokens.collect()
    }

    /// Calls a method of the trait at `path` in the crate, on `receiver`.
    pub fn call(
        &self,
        path: TokenStream,
        method: &str,
        receiver: &TokenStream,
        argument: Option<TokenStream>,
    ) -> TokenStream {
        let Extent { first, last } = Extent::of(receiver);
        let root = self.at(first);
        let path = path.into_iter().map(|mut token| {
            // A number keeps the macro's span, or clippy would read its digits in the author's text.
            if !matches!(token, TokenTree::Literal(_)) {
                token.set_span(first);
            }
            token
        });
        let method = Ident::new(method, last);
        let function = quote_spanned!(first=> <_ as #root::#(#path)*>::#method);
        quote_spanned!(last=> #function(#receiver, #argument))
    }

    /// A pattern for the tuple of verdicts, and statements that report each that has an extent.
    pub fn reports(
        &self,
        extents: impl Iterator<Item = Option<Extent>>,
    ) -> (TokenStream, TokenStream) {
        let mut names = Vec::new();
        let mut reports = TokenStream::new();
        for (at, extent) in extents.enumerate() {
            let Some(extent) = extent else {
                names.push(quote!(_));
                continue;
            };
            // With the author's span and not a hygienic one, no note blames the macro.
            let name = format_ident!("__ptx_verdict_{at}", span = extent.last);
            let report = self.call(quote!(typing::Report), "report", &extent.borrow(&name), None);
            reports.extend(quote!(#report;));
            names.push(quote!(#name));
        }
        // A `..` would need the tuple's type at once, before an integer's has fallen back to `i32`.
        names.resize(1 + MAX_OPERANDS, quote!(_));
        (quote!((#(#names,)*)), reports)
    }
}
