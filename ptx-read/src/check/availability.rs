//! Holds everything in a module against a target and the module's `.version`.

use std::fmt::Display;

use ptx_table::{Availability, Target, Version};

use crate::{Diagnostic, Module, Span, Term};

/// Calls `visit` with each thing that may be missing somewhere: its place, its name and where it is.
fn for_each_need(module: &Module, mut visit: impl FnMut(Span, &dyn Display, &Availability)) {
    for requirement in &module.requirements {
        visit(requirement.span, &requirement.what, &requirement.availability);
    }
    for function in &module.functions {
        for statement in &function.statements {
            let Some((form, signature)) = statement.operation.instruction() else { continue };
            let span = statement.span;
            visit(span, &format_args!("`{form}`"), form.availability());
            if signature.availability != *form.availability() {
                visit(span, &format_args!("`{form}` with these operands"), &signature.availability);
            }
            for operand in function.operands(statement) {
                if let Term::Special(special) = operand.term {
                    visit(span, &format_args!("`{special}`"), &special.availability());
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

pub(super) fn check(module: &Module, target: Target, found: &mut Vec<Diagnostic>) {
    check_header(module, found);
    let (stated, mut last) = (module.version, None);
    let version = stated.max(Version::OLDEST);
    for_each_need(module, |span, what, availability| {
        let error = match availability.version_on(target) {
            Some(needed) if needed <= version => return,
            // The statement has an error already.
            _ if last == Some(span) => return,
            None => {
                let targets = availability.targets();
                Diagnostic::new(
                    span,
                    format!("{what} is not available on {target}, only on {targets}"),
                )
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
                Diagnostic::new(span, message)
                    .with_help(format!("write `.version {needed}` or later"))
            }
        };
        last = Some(span);
        found.push(error);
    });
}

fn check_header(module: &Module, found: &mut Vec<Diagnostic>) {
    let (version, latest) = (module.version, Version::LATEST);
    if let Some(span) = module.version_span.filter(|_| version > latest) {
        found.push(Diagnostic::new(
            span,
            format!("PTX {version} is unknown; the latest is {latest}"),
        ));
    }
    if let Some((span, since)) = module.target_directive.filter(|(_, since)| *since > version) {
        let message = format!("{} needs PTX {since}, but `.version` is {version}", module.target);
        found.push(
            Diagnostic::new(span, message).with_help(format!("write `.version {since}` or later")),
        );
    }
}
