//! The rules about whole programs.
//!
//! [`Module::check`] finds what ptxas or the driver would refuse. [`Module::warnings`] finds what
//! they accept, and what then goes wrong as the kernel runs.

mod availability;
mod divergence;
mod kernel_wide;
mod parameters;
mod resources;
mod values;

pub use divergence::BlockShape;
use ptx_table::{Availability, Target, Version};
pub use resources::SHARED_MEMORY_STEPS;

use crate::{Diagnostic, Errors, Module};

/// What [`Module::examine`] finds for one target.
pub struct Examination {
    /// What ptxas or the driver would refuse.
    pub errors: Vec<Diagnostic>,
    /// The lowest `.version` that the module could state, if all that the target lacks were left out.
    pub lowest_version: Version,
}

impl Module {
    /// Checks the module for `target`, which takes the place of its `.target`.
    ///
    /// Each statement and directive must exist there and in the module's `.version`, and each
    /// kernel must keep the rules that hold across the functions that it calls.
    pub fn check(&self, target: Target) -> Result<(), Errors> {
        Errors::unless_empty(self.examine(target).errors)
    }

    /// Does what [`check`](Self::check) does, and also says what `.version` the module needs.
    #[doc(hidden)]
    pub fn examine(&self, target: Target) -> Examination {
        let mut found = Vec::new();
        let graph = self.call_graph();
        let version = availability::check(self, target, &mut found);
        parameters::check(self, &mut found);
        kernel_wide::modifiers(self, &graph, &mut found);
        kernel_wide::directives(self, &graph, &mut found);
        resources::shared_memory(self, &graph, target, &mut found);
        resources::parameters(self, &mut found);
        resources::constant_memory(self, &mut found);
        let for_parameters = resources::parameter_availability(self).version_on(target);
        Examination {
            errors: found,
            lowest_version: version.max(for_parameters.unwrap_or(version)),
        }
    }

    /// The likely mistakes in a module with no error, in the order of the text: values that are
    /// undefined or in flight, warps that diverge, and constants out of range.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut found = self.divergence(BlockShape::Guessed);
        values::check(self, &mut found);
        Diagnostic::sort(&mut found);
        found
    }

    /// The targets that the module could name, each with the lowest `.version` that it could state.
    pub fn availability(&self) -> Availability {
        availability::of(self).and(resources::availability(self, &self.call_graph()))
    }
}
