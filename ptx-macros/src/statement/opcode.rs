//! An opcode, put back together from the tokens that Rust's lexer made of it.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use ptx_render::rust::slot_method_name;
use ptx_table::{
    Entry, Form, Modifier, Slot, Spelling, SpellingError, nearest_spelling, prose_list, table,
};
use quote::quote;
use syn::Error;

use super::{group, is_punct};

enum Word {
    Text(String),
    /// `.{slot}` or `.{slot = expression}`.
    Chosen(Ident, TokenStream),
}

type Words = Vec<(Word, Span)>;

/// A word after the entry's name.
pub enum Choice {
    Fixed(Modifier),
    /// This expression fills the slot when the kernel is built.
    AtRunTime(&'static Slot, TokenStream),
}

pub struct Opcode {
    pub entry: &'static Entry,
    pub choices: Vec<(Choice, Span)>,
    /// What it spells, if it is legal and leaves nothing to run time.
    pub form: Option<&'static Form>,
    /// What is wrong with its modifiers. The `choices` are then those that are worth completing.
    pub error: Option<Error>,
    pub span: Span,
}

impl Opcode {
    /// Reads the opcode that starts `tokens`, and returns what follows it.
    pub fn parse(tokens: &[TokenTree]) -> syn::Result<(Self, &[TokenTree])> {
        let (words, rest) = words(tokens)?;
        let span = tokens[0].span();
        let texts = words.iter().map_while(|(word, _)| match word {
            Word::Text(text) => Some(text.as_str()),
            Word::Chosen(..) => None,
        });
        let texts: Vec<&str> = texts.collect();
        let is_whole = texts.len() == words.len();
        let text = texts.join(".");
        let Some((index, _)) = table().split_name(&text) else {
            return Err(explain(&text, span, &SpellingError::UnknownInstruction(text.clone())));
        };
        let entry = table().entry(index);
        let mut opcode = Self { entry, choices: Vec::new(), form: None, error: None, span };
        let modifiers = words.into_iter().skip(entry.name.split('.').count());
        match modifiers.map(|(word, span)| Ok((choice(entry, &text, word, span)?, span))).collect()
        {
            Ok(choices) => opcode.choices = choices,
            Err(error) => return Ok((Self { error: Some(error), ..opcode }, rest)),
        }
        if !is_whole {
            opcode.error = opcode.broken_rule(index).map(|message| Error::new(span, message));
            return Ok((opcode, rest));
        }
        match Form::parse(&text) {
            Ok(form) => opcode.form = Some(form),
            Err(error) => {
                if !matches!(error, SpellingError::Rule(_)) {
                    opcode.choices.clear();
                }
                opcode.error = Some(explain(&text, span, &error));
            }
        }
        Ok((opcode, rest))
    }

    /// The sentence of a rule that it breaks, whatever is chosen at run time.
    fn broken_rule(&self, index: u16) -> Option<&'static str> {
        let mut spelling = Spelling::new(index);
        let mut taken = 0_u32;
        let mut unknown = 0_u32;
        for (choice, _) in &self.choices {
            match *choice {
                Choice::Fixed(modifier) => {
                    // Where it has no room, the builder's method says so.
                    let slot = self.entry.places(modifier).find_map(|(slot, mut empty)| {
                        empty.all(|other| taken >> other & 1 == 0).then_some(slot)
                    })?;
                    spelling.set(slot.index, Some(modifier));
                    taken |= 1 << slot.index;
                }
                Choice::AtRunTime(slot, _) => {
                    taken |= 1 << slot.index;
                    unknown |= 1 << slot.index;
                }
            }
        }
        let mut rules = self.entry.rules.iter();
        let broken = rules.find(|it| it.forbidden.holds_so_far(&spelling, !unknown) == Ok(true))?;
        Some(&broken.message)
    }

    /// Every form that the opcode may stand for, whatever is chosen at run time.
    pub fn forms(&self) -> Vec<&'static Form> {
        if let Some(form) = self.form {
            return vec![form];
        }
        let mut spellings = Vec::from_iter(Spelling::parse(self.entry.name));
        for (choice, _) in &self.choices {
            match *choice {
                Choice::Fixed(modifier) => spellings.retain_mut(|it| it.place(modifier).is_ok()),
                Choice::AtRunTime(slot, _) => {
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

fn explain(opcode: &str, span: Span, error: &SpellingError) -> Error {
    match nearest_spelling(opcode) {
        Some(nearest) => {
            Error::new(span, format!("{error}; the nearest legal spelling is `{nearest}`"))
        }
        None => Error::new(span, error),
    }
}

fn choice(entry: &'static Entry, opcode: &str, word: Word, span: Span) -> syn::Result<Choice> {
    match word {
        Word::Text(text) => {
            let known = Modifier::from_text(&text).filter(|&it| entry.places(it).next().is_some());
            let unknown = || SpellingError::UnknownModifier(entry.name, text);
            known.map(Choice::Fixed).ok_or_else(|| explain(opcode, span, &unknown()))
        }
        Word::Chosen(name, value) => {
            let method = format!("with_{}", name.to_string().trim_matches('_'));
            let Some(slot) = entry.slots.iter().find(|it| slot_method_name(it) == method) else {
                let slots =
                    prose_list(entry.slots.iter().map(|slot| format!("`{}`", slot.name)), "and");
                let message =
                    format!("`{}` has no slot `{name}`; its slots are {slots}", entry.name);
                return Err(Error::new(name.span(), message));
            };
            Ok(Choice::AtRunTime(slot, value))
        }
    }
}

/// The words that start `tokens`, and what follows them.
fn words(mut tokens: &[TokenTree]) -> syn::Result<(Words, &[TokenTree])> {
    let span = tokens.first().map_or_else(Span::call_site, TokenTree::span);
    let mut words = Words::new();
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
        false => Ok((words, tokens)),
    }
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
