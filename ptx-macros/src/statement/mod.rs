//! `ptx!`: statements in the manual's spelling, expanded to builder chains.

mod constant;
mod opcode;
mod operand;
mod split;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::Error;

use opcode::Opcode;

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

/// The input is `$crate, kernel, statements`, where the statements may be in braces.
pub fn expand(input: TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let parts =
        split::at_comma(&tokens).and_then(|(root, rest)| Some((root, split::at_comma(rest)?)));
    let Some((root, (kernel @ [_, ..], body))) = parts else {
        let usage = "write `ptx!(kernel, add.s32 d, a, b)` or `ptx!(kernel, { statement; ... })`";
        return Error::new(Span::call_site(), usage).into_compile_error();
    };
    let body = match body {
        [only] => group(only, Delimiter::Brace).unwrap_or_else(|| body.to_vec()),
        _ => body.to_vec(),
    };
    let root = quote!(#(#root)*);
    let variable = syn::Ident::new("kernel", Span::mixed_site());
    let statements = body.split(|token| is_punct(token, ';')).filter(|tokens| !tokens.is_empty());
    let statements = statements.map(|tokens| {
        statement(&root, &variable, tokens).unwrap_or_else(Error::into_compile_error)
    });
    quote!({ let #variable = &(#(#kernel)*); #(#statements)* })
}

fn statement(
    root: &TokenStream,
    kernel: &syn::Ident,
    mut tokens: &[TokenTree],
) -> syn::Result<TokenStream> {
    let mut flag = TokenStream::new();
    if let [hash, attribute, rest @ ..] = tokens
        && is_punct(hash, '#')
    {
        match group(attribute, Delimiter::Bracket).as_deref() {
            Some([TokenTree::Ident(name)]) if name == "preserve_dst" => {
                flag = quote_spanned!(name.span()=> .#name())
            }
            _ => return Err(Error::new(attribute.span(), "the only flag is `#[preserve_dst]`")),
        }
        tokens = rest;
    }
    let mut emitter = quote!(#kernel.unguarded());
    if let [at, rest @ ..] = tokens
        && is_punct(at, '@')
    {
        let length = 1 + usize::from(rest.first().is_some_and(|token| is_punct(token, '!')));
        let missing =
            || Error::new(at.span(), "write `@p`, `@!p` or `@(expression)` before the instruction");
        let (guard, rest) = rest.split_at_checked(length).ok_or_else(missing)?;
        let guard = operand::guard(guard);
        emitter = quote_spanned!(at.span()=> #kernel.when(#guard));
        tokens = rest;
    }
    let (opcode, operands) = Opcode::parse(tokens)?;
    let (entry, chain, error) = opcode.chain(root)?;
    let span = opcode.span;
    match error.map_or_else(|| operand::list(root, &opcode, entry, operands), Err) {
        Ok(operands) => Ok(quote_spanned!(span=> #chain.emit(#emitter #flag, #operands);)),
        // The partial chain keeps completion working in an editor.
        Err(error) => {
            let error = error.into_compile_error();
            Ok(quote!(let _ = #chain; #error))
        }
    }
}
