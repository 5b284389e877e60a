//! The table's conditions and decision trees, as types.

use proc_macro2::{Ident, TokenStream};
use ptx_table::{By, Condition, Entry};
use quote::{format_ident, quote};

/// The type parameter that holds the state of the slot at `index`.
pub fn state(index: usize) -> Ident {
    format_ident!("S{index}")
}

/// A balanced tree over `items`, in which a run of equal items is one leaf.
pub fn tree<T: PartialEq>(items: &[T], leaf: &dyn Fn(&T) -> TokenStream) -> TokenStream {
    if items.iter().all(|item| *item == items[0]) {
        return leaf(&items[0]);
    }
    let (left, right) = items.split_at(items.len() / 2);
    let left = tree(left, leaf);
    let right = tree(right, leaf);
    quote!(Node<#left, #right>)
}

/// The path to item `index` in a [`tree`] over `length` items.
pub fn path(index: usize, length: usize) -> TokenStream {
    let half = length / 2;
    if length == 1 {
        quote!(Here)
    } else if index < half {
        let rest = path(index, half);
        quote!(L<#rest>)
    } else {
        let rest = path(index - half, length - half);
        quote!(R<#rest>)
    }
}

/// A list of types.
pub fn list(
    items: impl IntoIterator<Item = TokenStream, IntoIter: DoubleEndedIterator>,
) -> TokenStream {
    items.into_iter().rfold(quote!(End), |rest, item| quote!(Cons<#item, #rest>))
}

pub fn boolean(value: &bool) -> TokenStream {
    if *value { quote!(Yes) } else { quote!(No) }
}

/// `Yes` where all of `parts` are.
pub fn all(parts: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    parts.into_iter().reduce(|a, b| quote!(And<#a, #b>)).unwrap_or(quote!(Yes))
}

/// `Yes` where any of `parts` is.
pub fn any(parts: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    parts.into_iter().reduce(|a, b| quote!(Or<#a, #b>)).unwrap_or(quote!(No))
}

/// A type that evaluates to `Yes`, `No`, or `Unknown` if it reads a slot filled at run time.
pub fn condition(entry: &Entry, test: &Condition) -> TokenStream {
    match *test {
        Condition::Is(slot, values) => {
            let members: Vec<bool> =
                entry.slots[slot].values.iter().map(|v| values.contains(v)).collect();
            let state = state(slot);
            let members = tree(&members, &boolean);
            quote!(Pick<#state, Node<No, #members>>)
        }
        Condition::All(parts) => all(parts.iter().map(|part| condition(entry, part))),
        Condition::Any(parts) => any(parts.iter().map(|part| condition(entry, part))),
        Condition::Not(inner) => {
            let inner = condition(entry, inner);
            quote!(Not<#inner>)
        }
    }
}

/// A type that evaluates to `leaf` of the value that the slots select.
pub fn decision<T: Copy + PartialEq>(
    entry: &Entry,
    by: &By<T>,
    leaf: &dyn Fn(T) -> TokenStream,
) -> TokenStream {
    let values = by.values();
    let branch = |branch: &By<T>| decision(entry, branch, leaf);
    match *by {
        By::Fixed(value) => leaf(value),
        _ if values.iter().all(|value| *value == values[0]) => leaf(values[0]),
        By::Slot(slot, branches) => {
            let state = state(slot.index);
            let empty = branch(&branches[0]);
            let filled = tree(&branches[1..], &branch);
            quote!(Pick<#state, Node<#empty, #filled>>)
        }
        By::If(test, [yes, no]) => {
            let test = condition(entry, &test);
            let yes = branch(yes);
            let no = branch(no);
            quote!(If<#test, #yes, #no>)
        }
    }
}

/// An attribute that makes `message` the error when a trait is not implemented.
pub fn diagnostic(message: &str, label: &str) -> TokenStream {
    quote!(#[diagnostic::on_unimplemented(message = #message, label = #label)])
}

/// `text`, safe to put in a diagnostic's format string.
pub fn escape(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}
