//! Holds everything in a module against a target and the module's `.version`.

use std::fmt::Display;

use ptx_table::{Availability, Target, Version};

use crate::{Diagnostic, Module, Place, Rule, Term};

/// Calls `visit` with each thing that may be missing somewhere: its place, its name and where it is.
fn for_each_need(module: &Module, mut visit: impl FnMut(Place, &dyn Display, &Availability)) {
    for requirement in &module.requirements {
        visit(requirement.place, &requirement.what, &requirement.availability);
    }
    for function in &module.functions {
        for statement in &function.statements {
            let Some((form, signature)) = statement.operation.instruction() else { continue };
            let place = statement.place();
            visit(place, &format_args!("`{form}`"), form.availability());
            visit(place, &format_args!("`{form}` with these operands"), &signature.availability);
            for operand in function.operands(statement) {
                if let Term::Special(special) = operand.term {
                    visit(place, &format_args!("`{special}`"), &special.availability());
                }
            }
        }
    }
}

pub(super) fn of(module: &Module) -> Availability {
    let mut all = Availability::EVERYWHERE;
    for_each_need(module, |_, _, availability| all = all.and(*availability));
    all
}

/// Also returns the lowest version that has all that the module needs and the target has.
pub(super) fn check(module: &Module, target: Target, found: &mut Vec<Diagnostic>) -> Version {
    check_header(module, found);
    let stated = module.version;
    let version = stated.max(Version::OLDEST);
    let mut lowest = target.since();
    let mut last_error = None;
    for_each_need(module, |place, what, availability| {
        let needed = availability.version_on(target);
        lowest = lowest.max(needed.unwrap_or(lowest));
        let error = match needed {
            Some(needed) if needed <= version => return,
            // The statement has an error already.
            _ if last_error == Some(place) => return,
            None => {
                let targets = availability.targets();
                let message = format!("{what} is not on {target}; it is on {targets}");
                Diagnostic::of(Rule::Target, place, message)
            }
            // Text older than the target can still be compiled for it.
            Some(_)
                if target.since() > version && availability.lowest_version() <= Some(version) =>
            {
                return;
            }
            Some(needed) => {
                let message =
                    format!("{what} needs PTX {needed} on {target}, but `.version` is {stated}");
                Diagnostic::of(Rule::Target, place, message)
                    .with_help(format!("write `.version {needed}` or later"))
            }
        };
        last_error = Some(place);
        found.push(error);
    });
    lowest
}

fn check_header(module: &Module, found: &mut Vec<Diagnostic>) {
    let version = module.version;
    if let Some(span) = module.version_span.filter(|_| version > Version::LATEST) {
        let message = format!("PTX {version} is unknown; the latest is {}", Version::LATEST);
        found.push(Diagnostic::of(Rule::Target, span.into(), message));
    }
    if let Some((span, since)) = module.target_directive.filter(|(_, since)| *since > version) {
        let message = format!("{} needs PTX {since}, but `.version` is {version}", module.target);
        let error = Diagnostic::of(Rule::Target, span.into(), message);
        found.push(error.with_help(format!("write `.version {since}` or later")));
    }
}
