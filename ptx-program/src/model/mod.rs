//! A module in memory: every name resolved, every statement a form of the table.

mod function;
mod place;
mod statement;
mod variable;

use std::ops::Index;

pub use function::{Function, FunctionKind, KnownLaunch, Parameter, Register, Tuning};
pub use place::{Location, Place, SourcePosition, Span};
use ptx_table::{Availability, Target, Version};
use rustc_hash::FxHashMap;
pub use statement::{Call, Callee, Constant, Guard, Operand, Operation, Statement, Term};
pub use variable::{Opaque, Relocation, Symbol, Variable};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident in $owner:ident.$list:ident: $item:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The index in its list.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        #[doc(hidden)]
        impl Index<$name> for $owner {
            type Output = $item;

            #[inline]
            fn index(&self, id: $name) -> &$item {
                &self.$list[id.index()]
            }
        }
    )*};
}

handles! {
    /// One of [`Module::functions`].
    FunctionId in Module.functions: Function;
    /// One of [`Module::variables`].
    VariableId in Module.variables: Variable;
    /// One of [`Function::registers`].
    RegisterId in Function.registers: Register;
}

/// Who else can see a function or variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Only this module.
    #[default]
    Internal,
    /// `.extern`: it is defined elsewhere. In shared memory, this is the dynamic array.
    Extern,
    /// `.visible`.
    Visible,
    /// `.weak`.
    Weak,
    /// `.common`.
    Common,
}

/// A PTX module.
///
/// Its methods `check`, `availability` and `warnings` are kept working from release to release.
/// What it holds is not.
#[derive(Clone, Debug)]
pub struct Module {
    /// Its `.version`.
    #[doc(hidden)]
    pub version: Version,
    /// Its `.target`. An architecture older than the table's is read as the oldest there.
    #[doc(hidden)]
    pub target: Target,
    /// The paths that `.file` directives give, by their numbers.
    #[doc(hidden)]
    pub files: FxHashMap<u32, String>,
    /// The places that code was inlined at. Each may have been inlined at an earlier one.
    #[doc(hidden)]
    pub call_sites: Vec<Location>,
    /// Everything that lives in memory, whatever its scope, parameters included.
    #[doc(hidden)]
    pub variables: Vec<Variable>,
    /// Kernels and functions, each once, in the order of their first declarations.
    #[doc(hidden)]
    pub functions: Vec<Function>,
    /// Where the number of `.version` stands, if it could be read.
    #[doc(hidden)]
    pub version_span: Option<Span>,
    /// Where the architecture of `.target` stands, and the version that introduced that name.
    #[doc(hidden)]
    pub target_directive: Option<(Span, Version)>,
    /// What its directives and declarations need.
    #[doc(hidden)]
    pub requirements: Vec<Requirement>,
}

/// Something other than a statement that not every target or version has.
#[derive(Clone, Debug)]
pub struct Requirement {
    /// Where it stands.
    pub place: Place,
    /// What a message calls it.
    pub what: &'static str,
    /// Where it exists.
    pub availability: Availability,
}

#[doc(hidden)]
impl Module {
    /// A module with nothing in it.
    pub fn new(target: Target, version: Version) -> Self {
        Self {
            version,
            target,
            files: FxHashMap::default(),
            call_sites: Vec::new(),
            variables: Vec::new(),
            functions: Vec::new(),
            version_span: None,
            target_directive: None,
            requirements: Vec::new(),
        }
    }

    /// Adds a variable, and lists it in no function.
    pub fn add_variable(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable);
        VariableId(self.variables.len() as u32 - 1)
    }

    /// The kernels, in order.
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        let all = self.function_ids().zip(&self.functions);
        all.filter(|(_, function)| function.kind == FunctionKind::Entry)
    }

    /// The handles of [`functions`](Self::functions), in order.
    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    /// The handles of [`variables`](Self::variables), in order.
    pub fn variable_ids(&self) -> impl Iterator<Item = VariableId> + use<> {
        (0..self.variables.len() as u32).map(VariableId)
    }

    /// The kernel or function of this name.
    pub fn function_named(&self, name: &str) -> Option<FunctionId> {
        self.function_ids().find(|&id| self[id].name == name)
    }

    /// The function whose body runs when `id` is called: itself, unless it is an `.alias`.
    pub fn definition(&self, id: FunctionId) -> FunctionId {
        self[id].alias_of.unwrap_or(id)
    }
}
