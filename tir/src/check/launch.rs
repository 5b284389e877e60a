//! Whether a kernel, with all that it calls, agrees with how it is launched.

use ptx_table::Traits;

use super::Report;
use super::calls::CallGraph;
use crate::FindingKind;
use crate::ir::*;

pub(super) fn launches(report: &mut Report, graph: &CallGraph) {
    let functions = &report.module.functions;
    for (index, kernel) in functions.iter().enumerate() {
        let Some(attributes) = kernel.kernel else { continue };
        let reached = || graph.reach([index]).into_iter().map(|(index, _)| &functions[index]);
        if attributes.programmatic {
            early_start(report, kernel, reached());
        }
        if kernel.arrays.iter().any(|array| array.part.is_some()) {
            pool(report, kernel, reached());
        }
    }
}

fn early_start<'a>(
    report: &mut Report,
    kernel: &Function,
    reached: impl Iterator<Item = &'a Function>,
) {
    let mut statements = reached.flat_map(|function| &function.statements);
    if !statements.any(|statement| statement.op.traits().contains(Traits::AWAITS_GRIDS)) {
        let message =
            "this kernel may start before the previous one has ended, and never waits for it";
        let finding = report.finding(FindingKind::Synchronization, kernel.site, message);
        let help = "put `griddepcontrol.wait` before its first use of that kernel's data, or drop `programmatic()`";
        report.findings.push(finding.help(help).into_warning());
    }
}

/// A pool that starts at byte 0 leaves nothing for a `dynamic_shared` beside it.
fn pool<'a>(report: &mut Report, kernel: &Function, reached: impl Iterator<Item = &'a Function>) {
    // Beside a pool that starts later, the kernel's own `dynamic_shared` is a part too. A called
    // function's is not, and may then share that part.
    let is_first_of_pool = |array: &Array| {
        array.name == Array::POOL
            && array.part.as_ref().is_some_and(|it| it.start == 0 && it.end > 0)
    };
    let Some(pool) = kernel.declarations().find(|(_, array)| is_first_of_pool(array)) else {
        return;
    };
    for (site, array) in reached.flat_map(Function::declarations) {
        if array.length.is_none() && array.part.is_none() {
            let message = "this dynamic shared memory starts at the same byte as the pool's";
            let finding = report.finding(FindingKind::Overlap, site, message);
            report.findings.push(
                finding
                    .related(report.module.locate(pool.0), "the pool hands out that byte here")
                    .help("take this array from the pool too")
                    .help(
                        "or give its size to `Launch::shared_bytes`, after which the pool starts",
                    ),
            );
        }
    }
}
