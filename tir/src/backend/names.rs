//! The author's names, as identifiers of both C++ and PTX.
//!
//! Every identifier made from an author's name ends in a suffix that says what it names. So none is
//! a keyword, a CUDA built-in, a register or a helper, whatever the author chose.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use crate::ir::{Array, ArrayId, Function, Module, Site};

pub(crate) fn identifier(name: &str) -> String {
    let mut out =
        String::from(if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" });
    for c in name.chars() {
        match c {
            _ if c.is_ascii_alphanumeric() => out.push(c),
            _ if c.is_ascii() => out.push('_'),
            _ => _ = write!(out, "u{:x}", u32::from(c)),
        }
    }
    out
}

/// Each function's symbol: `name_kernel` for a kernel, and `name_fn` for any other.
pub(crate) fn symbols(module: &Module) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let symbol = |function: &Function| {
        let name = identifier(&function.name);
        let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_');
        let mut symbol = match function.kernel {
            Some(_) if unnumbered.ends_with("_kernel") => name,
            Some(_) => name + "_kernel",
            None => name + "_fn",
        };
        while !taken.insert(symbol.clone()) {
            _ = write!(symbol, "_{}", taken.len());
        }
        symbol
    };
    module.functions.iter().map(symbol).collect()
}

pub(super) fn parameter(function: &Function, index: usize) -> String {
    format!("{}_param{index}", identifier(&function.parameters[index].name))
}

/// Dynamic shared memory is declared outside the function, so the name includes its `symbol`.
pub(super) fn array(function: &Function, symbol: &str, id: ArrayId) -> String {
    let array = &function.arrays[id.index()];
    let scope = if array.length.is_none() { format!("{symbol}_") } else { String::new() };
    // From this ending the simulator knows where pointers made from the array must stay.
    let part = array.part.as_ref().map(|part| format!("_bytes_{}_to_{}", part.start, part.end));
    format!("{scope}{}_array{}{}", identifier(&array.name), id.index(), part.unwrap_or_default())
}

/// A table that device code uses.
pub(super) struct Table<'a> {
    pub array: &'a Array,
    pub symbol: String,
    /// Its first declaration.
    pub site: Site,
}

/// Each table, by its name.
pub(super) type Tables<'a> = BTreeMap<&'a str, Table<'a>>;

pub(super) fn tables(module: &Module) -> Tables<'_> {
    let functions = module.functions.iter().filter(|function| function.is_device());
    let functions = functions.filter(|function| function.arrays.iter().any(Array::is_table));
    let mut tables = Tables::new();
    for (site, array) in functions.flat_map(Function::declarations).filter(|it| it.1.is_table()) {
        let symbol = format!("{}_table{}", identifier(&array.name), tables.len());
        tables.entry(&array.name).or_insert(Table { array, symbol, site });
    }
    tables
}
