//! The IR: functions whose bodies are flat lists of statements over typed registers.
//!
//! Control flow is structured but not nested in memory: a statement that opens a block is closed by
//! a later [`Op::End`]. So no pass recurses, however deep the kernel.

mod function;
mod instruction;
mod precedent;
mod scalar;
mod statement;
mod text;

pub use function::Binding;
pub(crate) use function::*;
pub(crate) use instruction::Request;
pub(crate) use precedent::Precedent;
pub(crate) use scalar::*;
pub(crate) use statement::*;
pub use statement::{Axis, Unroll};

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

    pub(crate) fn locate(&self, site: Site) -> Location {
        site.locate(&self.origin)
    }

    /// `wanted`, or the first of `wanted_1`, `wanted_2`... that no function has.
    pub(crate) fn fresh_name(&self, wanted: &str) -> String {
        let taken = |name: &String| self.functions.iter().any(|function| function.name == *name);
        let numbered = (1..).map(|number| format!("{wanted}_{number}"));
        [wanted.to_owned()]
            .into_iter()
            .chain(numbered)
            .find(|name| !taken(name))
            .unwrap_or_default()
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
