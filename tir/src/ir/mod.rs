//! The IR: functions whose bodies are flat lists of statements over typed registers.
//!
//! Control flow is structured but not nested in memory: a statement that opens a block is closed by
//! a later [`Op::End`]. So no pass recurses, however deep the kernel.

mod analysis;
mod declaration;
mod function;
mod instruction;
mod statement;
mod text;

pub(crate) use analysis::{Constants, Uses};
pub use declaration::Binding;
pub(crate) use declaration::*;
pub(crate) use function::*;
pub(crate) use instruction::Request;
pub(crate) use ptx_program::{Guard, RegisterId as Register};
pub(crate) use ptx_table::scalar::*;
pub(crate) use statement::*;
pub use statement::{Axis, Unroll};

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::Location;

/// Functions that may call each other. Build one with [`Module::build`] or a
/// [`ModuleBuilder`](crate::ModuleBuilder); `Display` and [`Module::parse`] give and take its text.
#[derive(Clone, Default)]
pub struct Module {
    pub(crate) functions: Vec<Function>,
    /// The name of the text that it was parsed from.
    pub(crate) origin: String,
}

impl Module {
    /// The name and binding of each function.
    pub fn bindings(&self) -> impl Iterator<Item = (&str, Binding)> {
        self.functions.iter().map(|function| (function.name.as_str(), function.binding))
    }

    /// Each table, by its name.
    pub(crate) fn tables(&self) -> BTreeMap<&str, &Array> {
        let arrays = self.functions.iter().flat_map(|function| &function.arrays);
        arrays.filter(|array| array.is_table()).map(|table| (table.name.as_str(), table)).collect()
    }

    pub(crate) fn locate(&self, site: Site) -> Location {
        site.locate(&self.origin)
    }
}

/// Makes names that no function of a module has.
pub(crate) struct FreshNames {
    /// Each name, with the last number that was put after it.
    taken: FxHashMap<String, u32>,
}

impl FreshNames {
    pub fn new(module: &Module) -> Self {
        Self { taken: module.functions.iter().map(|function| (function.name.clone(), 0)).collect() }
    }

    /// `wanted`, or the first of `wanted_1`, `wanted_2`... that is free.
    pub fn take(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.taken.contains_key(&name) {
            let number = self.taken.entry(wanted.to_owned()).or_default();
            *number += 1;
            name = format!("{wanted}_{number}");
        }
        self.taken.insert(name.clone(), 0);
        name
    }
}

/// Where statements were written does not count.
impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.functions == other.functions
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
