//! An entry's operand shapes, as types.

use proc_macro2::TokenStream;
use ptx_table::{Allows, By, Condition, Entry, Operand, Role, Scalar, Structure, prose_list};
use quote::{format_ident, quote};

use crate::term::{any, condition, decision, list};
use crate::wants;

pub fn shapes(entry: &Entry) -> TokenStream {
    list(entry.shapes.iter().map(|shape| {
        let when = condition(entry, &shape.when);
        let operands = operand_list(entry, &shape.operands);
        quote!(When<#when, #operands>)
    }))
}

fn operand_list(entry: &Entry, operands: &[Operand]) -> TokenStream {
    // A pair is just its first part in the forms that lack the second.
    let cases = operands.iter().flat_map(|operand| match &operand.structure {
        Structure::Pair(parts) if parts[1].when != Condition::ALWAYS => vec![
            (operand.when & parts[1].when, &operand.structure),
            (operand.when & !parts[1].when, &parts[0].structure),
        ],
        whole => vec![(operand.when, whole)],
    });
    list(cases.map(|(when, own)| {
        let when = condition(entry, &when);
        let own = structure(entry, own);
        quote!(When<#when, #own>)
    }))
}

fn want(entry: &Entry, wants: By<usize>) -> TokenStream {
    decision(entry, &wants, &|index| {
        let name = format_ident!("{}", wants::name(index));
        quote!(Leaf<want::#name>)
    })
}

fn structure(entry: &Entry, structure: &Structure) -> TokenStream {
    let scalar = |scalar: &Scalar| want(entry, wants::of_scalar(scalar));
    match structure {
        Structure::Scalar(only) => {
            let only = scalar(only);
            quote!(WantScalar<#only>)
        }
        Structure::Vector { first, element, length, bare_single } => {
            let first = scalar(first.as_deref().unwrap_or(element));
            let element = scalar(element);
            let length = want(entry, wants::of_length(*length, *bare_single));
            quote!(WantVector<#first, #element, #length>)
        }
        Structure::Bracket(parts) => {
            let parts = operand_list(entry, parts);
            quote!(WantBracket<#parts>)
        }
        Structure::Pair(parts) => {
            let parts = operand_list(entry, &parts[..]);
            quote!(WantPair<#parts>)
        }
    }
}

/// What the instruction writes, which decides whether it takes `preserve_dst`.
pub fn writes(entry: &Entry) -> TokenStream {
    let has = |role| {
        let plays = |scalar: &&Scalar| {
            scalar.role == role
                && scalar.allows.values().iter().any(|allows| allows.contains(Allows::REGISTER))
        };
        let mut cases: Vec<(Condition, Condition)> = Vec::new();
        for shape in &entry.shapes {
            let playing =
                shape.operands.iter().filter(|operand| operand.scalars().iter().any(plays));
            cases.extend(playing.map(|operand| (shape.when, operand.when)));
        }
        cases.dedup();
        any(cases.iter().map(|&(shape, operand)| condition(entry, &(shape & operand))))
    };
    let destination = has(Role::Destination);
    let accumulator = has(Role::Accumulator);
    quote!(If<#destination, Leaf<WritesDestination>, If<#accumulator, Leaf<WritesAccumulator>, Leaf<WritesNothing>>>)
}

/// The sentence for a wrong number of operands.
pub fn usage(entry: &Entry) -> String {
    const SHOWN: usize = 4;
    let mut lists: Vec<String> = Vec::new();
    for shape in &entry.shapes {
        let operands = shape.operands.iter().map(|operand| match operand.when {
            Condition::ALWAYS => operand.to_string(),
            _ => format!("({operand})"),
        });
        let list = match shape.operands.is_empty() {
            true => "no operands".to_owned(),
            false => format!("`{}`", operands.collect::<Vec<_>>().join(", ")),
        };
        if !lists.contains(&list) {
            lists.push(list);
        }
    }
    let conditional = lists.iter().take(SHOWN).any(|list| list.contains('('));
    let note = if conditional { "; the modifiers decide on those in parentheses" } else { "" };
    if lists.len() > SHOWN {
        lists.splice(SHOWN.., ["another list in its documentation".to_owned()]);
    }
    format!("wrong number of operands: `{}` takes {}{note}", entry.name, prose_list(lists, "or"))
}
