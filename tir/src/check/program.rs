//! Holds the device functions, as a PTX program, to the rules about whole programs.
//!
//! The program is lowered from the IR as the author wrote it, since that is what the CUDA back end
//! prints, and since the optimiser could hide a mistake.

use ptx_program::{BlockShape, Diagnostic, Examination, Rule};
use ptx_table::{Target, Version};

use crate::backend::{self, Purpose, Unit};
use crate::{Finding, Location, Module};

/// The mistakes in a split module, and the lowest PTX version that it needs.
pub(super) fn check(module: &Module, target: Target) -> (Vec<Finding>, Version) {
    let unit = Unit { module, symbols: &backend::symbols(module), line_info: true };
    let program = backend::lower(unit, target, Version::LATEST, Purpose::Checking);
    let Examination { errors, lowest_version } = program.examine(target);
    let mistakes = errors.into_iter().chain(program.divergence(BlockShape::Stated));
    (mistakes.map(|mistake| finding(&program, mistake)).collect(), lowest_version)
}

fn finding(program: &ptx_program::Module, mistake: Diagnostic) -> Finding {
    let locate = |location| {
        let position = program.source_positions(location).next()?;
        Some(Location {
            file: position.file.to_owned(),
            line: position.line,
            column: position.column,
        })
    };
    let kind = super::kind_of(mistake.rule);
    let mut finding = Finding::new(kind, locate(mistake.location), mistake.message);
    let notes = mistake.notes.into_iter();
    finding.related.extend(notes.filter_map(|(place, why)| Some((locate(place.location)?, why))));
    // The mistake's own help is about PTX text.
    if mistake.rule == Rule::StaticShared {
        let most = program.target.max_shared_bytes();
        finding =
            finding.help(format!("with `dynamic_shared`, a block can have {most} bytes in all"));
    } else if mistake.rule == Rule::Directive {
        finding = finding.help("a `Launch` cannot set that directive");
    }
    finding
}
