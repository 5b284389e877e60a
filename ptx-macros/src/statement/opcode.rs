//! An opcode, put back together from the tokens that Rust's lexer made of it.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use ptx_render::rust::{builder_name, has_builder, method_name, slot_method_name};
use ptx_table::{
    Entry, Form, Modifier, Slot, Spelling, SpellingError, nearest_spelling, prose_list, table,
};
use quote::{quote, quote_spanned};
use syn::Error;

use super::{group, is_punct};

enum Word {
    Text(String),
    /// `.{slot}` or `.{slot = expression}`.
    Chosen(Ident, TokenStream),
}

pub struct Opcode {
    words: Vec<(Word, Span)>,
    pub span: Span,
}

impl Opcode {
    /// Reads the opcode that starts `tokens`, and returns what follows it.
    pub fn parse(mut tokens: &[TokenTree]) -> syn::Result<(Self, &[TokenTree])> {
        let span = tokens.first().map_or_else(Span::call_site, TokenTree::span);
        let mut words: Vec<(Word, Span)> = Vec::new();
        let mut text = String::new();
        let mut start = span;
        let mut expects_word = true;
        while let [token, rest @ ..] = tokens {
            match token {
                TokenTree::Punct(punct) if matches!(punct.as_char(), '.' | ':') => {
                    text.push(punct.as_char());
                    expects_word = true;
                }
                TokenTree::Ident(_) | TokenTree::Literal(_) if expects_word => {
                    text.push_str(&token.to_string());
                    expects_word = text.ends_with('.');
                }
                TokenTree::Group(_) if expects_word && text.is_empty() && !words.is_empty() => {
                    words.push((chosen(token)?, token.span()));
                    expects_word = false;
                }
                _ => break,
            }
            // A literal such as `1.128x256b` holds the end of one word and all of the next.
            while let Some((word, rest)) = text.split_once('.') {
                words.extend((!word.is_empty()).then(|| (Word::Text(word.to_owned()), start)));
                text = rest.to_owned();
            }
            tokens = rest;
            if text.is_empty() {
                start = tokens.first().map_or(span, TokenTree::span);
            }
        }
        words.extend((!text.is_empty()).then_some((Word::Text(text), start)));
        match words.is_empty() {
            true => Err(Error::new(span, "expected an instruction, such as `add.s32 d, a, b`")),
            false => Ok((Self { words, span }, tokens)),
        }
    }

    /// The entry and its builder chain, as far as the words are known, and what is wrong.
    pub fn chain(
        &self,
        root: &TokenStream,
    ) -> syn::Result<(&'static Entry, TokenStream, Option<Error>)> {
        let texts = self.words.iter().map_while(|(word, _)| match word {
            Word::Text(text) => Some(text.as_str()),
            Word::Chosen(..) => None,
        });
        let texts: Vec<&str> = texts.collect();
        let opcode = texts.join(".");
        let explain = |span, error: SpellingError| match nearest_spelling(&opcode) {
            Some(nearest) => {
                Error::new(span, format!("{error}; the nearest legal spelling is `{nearest}`"))
            }
            None => Error::new(span, error),
        };
        let Some((index, _)) = table().split_name(&opcode) else {
            return Err(explain(self.span, SpellingError::UnknownInstruction(opcode.clone())));
        };
        let entry = table().entry(index);
        if !has_builder(entry) {
            let message = format!(
                "a kernel has no `{}`; use its `if_`, `while_`, `for_` and `return_`",
                entry.name
            );
            return Err(Error::new(self.span, message));
        }
        let function = Ident::new(&builder_name(entry), self.span);
        let mut chain = quote_spanned!(self.span=> #root::instructions::#function());
        let mut calls = TokenStream::new();
        for (word, span) in &self.words[entry.name.split('.').count()..] {
            match call(entry, word, *span) {
                Ok(call) => calls.extend(call),
                Err(Fault::Spelling(error)) => {
                    return Ok((entry, chain, Some(explain(*span, error))));
                }
                Err(Fault::Slot(error)) => return Ok((entry, chain, Some(error))),
            }
        }
        // With a slot chosen at run time, the builder's own bounds check the rest.
        let whole = texts.len() == self.words.len();
        let error = whole.then(|| Form::parse(&opcode).err()).flatten();
        if error.as_ref().is_none_or(|error| matches!(error, SpellingError::Rule(_))) {
            chain.extend(calls);
        }
        Ok((entry, chain, error.map(|error| explain(self.span, error))))
    }

    /// Every form that the opcode may stand for, whatever is chosen at run time.
    pub fn forms(&self, entry: &'static Entry) -> Vec<&'static Form> {
        let mut spellings = Vec::from_iter(Spelling::parse(entry.name));
        for (word, _) in &self.words[entry.name.split('.').count()..] {
            match word {
                Word::Text(text) => spellings.retain_mut(|spelling| {
                    Modifier::from_text(text).is_some_and(|it| spelling.place(it).is_ok())
                }),
                Word::Chosen(name, _) => {
                    let Some(slot) = slot_named(entry, name) else { return Vec::new() };
                    for mut spelling in spellings.clone() {
                        for &value in slot.values {
                            spelling.set(slot.index, Some(value));
                            spellings.push(spelling);
                        }
                    }
                }
            }
        }
        spellings.into_iter().filter_map(|spelling| Form::get(spelling).ok()).collect()
    }
}

enum Fault {
    Spelling(SpellingError),
    Slot(Error),
}

fn call(entry: &'static Entry, word: &Word, span: Span) -> Result<TokenStream, Fault> {
    match word {
        Word::Text(text) => {
            let known = Modifier::from_text(text)
                .filter(|&modifier| entry.places(modifier).next().is_some());
            let unknown =
                || Fault::Spelling(SpellingError::UnknownModifier(entry.name, text.clone()));
            let method = Ident::new(&method_name(known.ok_or_else(unknown)?), span);
            Ok(quote_spanned!(span=> .#method()))
        }
        Word::Chosen(name, value) => {
            let Some(slot) = slot_named(entry, name) else {
                let slots =
                    prose_list(entry.slots.iter().map(|slot| format!("`{}`", slot.name)), "and");
                let message =
                    format!("`{}` has no slot `{name}`; its slots are {slots}", entry.name);
                return Err(Fault::Slot(Error::new(name.span(), message)));
            };
            let method = Ident::new(&slot_method_name(slot), span);
            Ok(quote_spanned!(span=> .#method(#value)))
        }
    }
}

fn slot_named(entry: &'static Entry, name: &Ident) -> Option<&'static Slot> {
    let method = format!("with_{}", name.to_string().trim_matches('_'));
    entry.slots.iter().find(|slot| slot_method_name(slot) == method)
}

fn chosen(token: &TokenTree) -> syn::Result<Word> {
    match group(token, Delimiter::Brace).as_deref() {
        Some([TokenTree::Ident(name)]) => Ok(Word::Chosen(name.clone(), quote!(#name))),
        Some([TokenTree::Ident(name), equals, value @ ..]) if is_punct(equals, '=') => {
            Ok(Word::Chosen(name.clone(), quote!(#(#value)*)))
        }
        _ => Err(Error::new(
            token.span(),
            "write `.{slot}` or `.{slot = modifier}` to choose at run time",
        )),
    }
}
