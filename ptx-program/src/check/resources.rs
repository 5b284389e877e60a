//! The limits on shared memory, constant memory and kernel parameters.

use ptx_table::limits::{
    CONSTANT_BYTES, LARGE_PARAMETERS, PARAMETER_BYTES, SMALL_PARAMETER_BYTES, laid_out,
};
use ptx_table::{Availability, Space, Target, Version};

use crate::{CallGraph, Diagnostic, Function, FunctionKind, Linkage, Module, Parameter};
use crate::{Rule, Variable, VariableId};

/// The most calls and uses of variables that are followed, over all kernels, to total their shared
/// memory. Only a kernel that could be past the target's limit counts.
pub const SHARED_MEMORY_STEPS: usize = 1 << 24;

/// Where the module's kernels can have parameters as large as theirs.
pub(super) fn parameter_availability(module: &Module) -> Availability {
    let is_large = |(_, kernel)| parameter_bytes(module, kernel) > SMALL_PARAMETER_BYTES;
    if module.kernels().any(is_large) { LARGE_PARAMETERS } else { Availability::EVERYWHERE }
}

pub(super) fn availability(module: &Module, graph: &CallGraph) -> Availability {
    let large = shared_above(module, graph, |_| Target::MAX_STATIC_SHARED_BYTES.into());
    let most = large.unwrap_or_default().iter().map(|(_, shared)| shared.fixed).max().unwrap_or(0);
    let has_room = |target: &Target| u64::from(target.max_static_shared_bytes()) >= most;
    let roomy = Target::ALL.iter().copied().filter(has_room);
    Availability::on(roomy.collect()).and(parameter_availability(module))
}

pub(super) fn shared_memory(
    module: &Module,
    graph: &CallGraph,
    target: Target,
    found: &mut Vec<Diagnostic>,
) {
    let most_fixed = u64::from(target.max_static_shared_bytes());
    let most = u64::from(target.max_shared_bytes());
    let dynamic = |kernel: &Function| u64::from(kernel.launch.dynamic_shared_bytes.unwrap_or(0));
    // This is negative where the dynamic memory alone is too much.
    let room = |kernel: &Function| {
        i128::from(most_fixed).min(i128::from(most) - i128::from(dynamic(kernel)))
    };
    let large = shared_above(module, graph, room).unwrap_or_else(|kernel| {
        let message = format!(
            "to total shared memory takes more than the limit of {SHARED_MEMORY_STEPS} steps"
        );
        let error = Diagnostic::of(Rule::Limit, kernel.place(), message);
        found.push(error.with_help("split the module"));
        Vec::new()
    });
    for (kernel, Shared { fixed, dynamic_start }) in large {
        let total = dynamic_start.saturating_add(dynamic(kernel));
        if fixed > most_fixed {
            let message = format!(
                "the kernel has {fixed} bytes of static shared memory, but {target} allows {most_fixed}"
            );
            let help = "a larger array must be `.extern .shared`, with its size given at launch";
            found.push(Diagnostic::of(Rule::StaticShared, kernel.place(), message).with_help(help));
        } else if total > most && kernel.launch.dynamic_shared_bytes.is_some() {
            let message = format!(
                "the kernel has {total} bytes of shared memory, static and dynamic, but {target} allows {most}"
            );
            found.push(Diagnostic::of(Rule::Limit, kernel.place(), message));
        }
    }
}

pub(super) fn parameters(module: &Module, found: &mut Vec<Diagnostic>) {
    let since = LARGE_PARAMETERS.lowest_version().unwrap_or(Version::OLDEST);
    for (_, kernel) in module.kernels() {
        let bytes = parameter_bytes(module, kernel);
        let limit = match bytes {
            _ if bytes > PARAMETER_BYTES => PARAMETER_BYTES.to_string(),
            _ if bytes > SMALL_PARAMETER_BYTES && module.version < since => {
                format!("{SMALL_PARAMETER_BYTES} before PTX {since}")
            }
            _ => continue,
        };
        let message = format!(
            "the kernel `{}` has {bytes} bytes of parameters; the limit is {limit}",
            kernel.name
        );
        found.push(Diagnostic::of(Rule::Limit, kernel.place(), message));
    }
}

pub(super) fn constant_memory(module: &Module, found: &mut Vec<Diagnostic>) {
    let mut total = 0;
    let mut constants =
        module.variables.iter().filter(|variable| is_static(variable, Space::Const));
    if let Some(last) = constants.find(|variable| {
        total += variable.size;
        total > CONSTANT_BYTES
    }) {
        let message = format!(
            "`{}` brings constant memory to {total} bytes; the limit is {CONSTANT_BYTES}",
            last.name
        );
        found.push(Diagnostic::of(Rule::Limit, last.place(), message));
    }
}

fn is_static(variable: &Variable, space: Space) -> bool {
    variable.space == space && variable.linkage != Linkage::Extern
}

fn parameter_bytes(module: &Module, kernel: &Function) -> u64 {
    laid_out(kernel.parameters.iter().filter_map(|parameter| match *parameter {
        Parameter::Variable(id) => Some((module[id].size, module[id].align)),
        Parameter::Register(_) => None,
    }))
}

/// How a kernel's shared memory is laid out.
struct Shared {
    /// The bytes that the static variables take.
    fixed: u64,
    /// Where the dynamic memory starts, which is after them.
    dynamic_start: u64,
}

/// The kernels whose dynamic shared memory would start after the byte that `limit` gives for each.
/// The error is the kernel at which the steps ran out.
fn shared_above<'m>(
    module: &'m Module,
    graph: &CallGraph,
    limit: impl Fn(&Function) -> i128,
) -> Result<Vec<(&'m Function, Shared)>, &'m Function> {
    let is_shared = |id: &VariableId| module[*id].space == Space::Shared;
    // No order of variables takes more than their sizes, each with the most padding before it.
    let at_most = |sum: i128, id: VariableId| {
        sum + i128::from(module[id].size) + i128::from(module[id].align)
    };
    let all = module.variable_ids().filter(is_shared).fold(0, at_most);
    if module.kernels().all(|(_, kernel)| all <= limit(kernel)) {
        return Ok(Vec::new());
    }
    let mut uses = vec![Vec::new(); graph.node_count()];
    for (uses, function) in uses.iter_mut().zip(&module.functions) {
        let named = function.operands.iter().filter_map(|operand| operand.term.variable());
        uses.extend(named.chain(function.variables.iter().copied()).filter(is_shared));
        uses.sort_unstable();
        uses.dedup();
    }
    let distinct = |mut ids: Vec<VariableId>| {
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter()
    };

    // Two bounds spare nearly every kernel a walk of its own: all that any `.func` uses, and
    // whether a callee leads to shared memory at all.
    let callable = uses
        .iter()
        .zip(&module.functions)
        .filter(|(_, function)| function.kind == FunctionKind::Func);
    let through_calls =
        distinct(callable.flat_map(|(uses, _)| uses).copied().collect()).fold(0, at_most);
    let mut leads: Vec<_> = uses.iter().map(|uses| (!uses.is_empty()).then_some(())).collect();
    graph.spread_to_callers(&mut leads);

    let mut visitor = vec![None; uses.len()];
    let mut steps = 0;
    let mut large = Vec::new();
    for (start, kernel) in module.kernels() {
        let start = start.index();
        if uses[start].iter().copied().fold(through_calls, at_most) <= limit(kernel) {
            continue;
        }
        let mut reached = Vec::new();
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if leads[node].is_some() && visitor[node].replace(start) != Some(start) {
                reached.extend(&uses[node]);
                pending.extend(graph.callees(node));
                steps += uses[node].len() + graph.callees(node).count();
            }
        }
        if steps > SHARED_MEMORY_STEPS {
            return Err(kernel);
        }
        let (fixed, dynamic): (Vec<_>, Vec<_>) =
            distinct(reached).map(|id| &module[id]).partition(|it| is_static(it, Space::Shared));
        let fixed = laid_out(fixed.iter().map(|variable| (variable.size, variable.align)));
        let align = dynamic.iter().map(|variable| variable.align).max().unwrap_or(1);
        let dynamic_start = laid_out([(fixed, 1), (0, align)]);
        if i128::from(dynamic_start) > limit(kernel) {
            large.push((kernel, Shared { fixed, dynamic_start }));
        }
    }
    Ok(large)
}
