//! Holds everything in a module against a target and the module's `.version`.

use std::fmt;

use ptx_table::{Availability, Form, SpecialRegister, Target, Version};

use crate::{Diagnostic, Module, Place, Rule, Term};

/// Something that may be missing somewhere.
#[derive(Clone, Copy)]
enum Need {
    Directive(&'static str),
    Form(&'static Form),
    /// The operands of this form, which fewer targets or versions may take.
    Operands(&'static Form),
    Special(SpecialRegister),
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directive(what) => f.write_str(what),
            Self::Form(form) => write!(f, "`{form}`"),
            Self::Operands(form) => write!(f, "`{form}` with these operands"),
            Self::Special(special) => write!(f, "`{special}`"),
        }
    }
}

/// Calls `visit` with each need of a module, with its place and where it is met.
#[inline]
fn for_each_need(module: &Module, mut visit: impl FnMut(&dyn Fn() -> Place, Need, &Availability)) {
    for requirement in &module.requirements {
        visit(&|| requirement.place, Need::Directive(requirement.what), &requirement.availability);
    }
    for function in &module.functions {
        for statement in &function.statements {
            let Some((form, signature)) = statement.operation.instruction() else { continue };
            let place = || statement.place();
            visit(&place, Need::Form(form), form.availability());
            visit(&place, Need::Operands(form), &signature.availability);
            for operand in function.operands(statement) {
                if let Term::Special(special) = operand.term {
                    visit(&place, Need::Special(special), &special.availability());
                }
            }
        }
    }
}

pub(super) fn of(module: &Module) -> Availability {
    let mut all = Availability::EVERYWHERE;
    for_each_need(module, |_, _, availability| {
        if *availability != Availability::EVERYWHERE {
            all = all.and(*availability);
        }
    });
    all
}

/// Also returns the lowest version that has all that the module needs and the target has.
pub(super) fn check(module: &Module, target: Target, found: &mut Vec<Diagnostic>) -> Version {
    check_header(module, found);
    let version = module.version.max(Version::OLDEST);
    let mut lowest = target.since();
    let mut unmet = Vec::new();
    for_each_need(module, |place, what, availability| {
        let needed = availability.version_on(target);
        lowest = lowest.max(needed.unwrap_or(lowest));
        if needed.is_none_or(|needed| needed > version) {
            unmet.push((place(), what, *availability));
        }
    });
    // Text older than the target can still be compiled for it.
    unmet.retain(|(_, _, availability)| {
        let is_old_text =
            target.since() > version && availability.lowest_version() <= Some(version);
        !is_old_text || availability.version_on(target).is_none()
    });
    // One error is enough for a statement.
    unmet.dedup_by_key(|(place, ..)| *place);
    found.extend(unmet.into_iter().map(|(place, what, availability)| {
        let Some(needed) = availability.version_on(target) else {
            let message = format!("{what} is not on {target}; it is on {}", availability.targets());
            return Diagnostic::of(Rule::Target, place, message);
        };
        let stated = module.version;
        let message = format!("{what} needs PTX {needed} on {target}, but `.version` is {stated}");
        Diagnostic::of(Rule::Target, place, message)
            .with_help(format!("write `.version {needed}` or later"))
    }));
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
