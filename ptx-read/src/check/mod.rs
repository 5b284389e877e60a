//! What ptxas enforces beyond single statements: the target, the version, and whole kernels.

mod availability;
mod call_graph;
mod kernel_wide;
mod parameters;
mod resources;

use ptx_table::{Availability, Target};

use call_graph::CallGraph;

use crate::{Diagnostic, Errors, Module};

impl Module {
    /// Checks the module for `target`, which takes the place of its `.target`.
    ///
    /// Each statement and directive must exist there and in the module's `.version`, and each
    /// kernel must keep the rules that hold across the functions that it calls.
    pub fn check(&self, target: Target) -> Result<(), Errors> {
        let mut found = Vec::new();
        module(self, target, &mut found);
        Errors::unless_empty(found)
    }

    /// The targets that the module could name, each with the lowest `.version` that it could state.
    pub fn availability(&self) -> Availability {
        availability::of(self).and(resources::availability(self, &CallGraph::of(self)))
    }
}

pub(crate) fn module(module: &Module, target: Target, found: &mut Vec<Diagnostic>) {
    let graph = CallGraph::of(module);
    availability::check(module, target, found);
    parameters::check(module, found);
    kernel_wide::check(module, &graph, found);
    resources::check(module, &graph, target, found);
}
