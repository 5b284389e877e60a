//! The limits on shared memory, constant memory and kernel parameters.

use ptx_table::limits::{
    CONSTANT_BYTES, LARGE_PARAMETERS, PARAMETER_BYTES, SMALL_PARAMETER_BYTES, laid_out,
};
use ptx_table::{Availability, Space, Target, Version};

use super::CallGraph;
use crate::limits::SHARED_MEMORY_STEPS;
use crate::{Diagnostic, Function, FunctionKind, Linkage, Module, Parameter, Variable, VariableId};

pub(super) fn availability(module: &Module, graph: &CallGraph) -> Availability {
    let large = shared_above(module, graph, Target::MAX_STATIC_SHARED_BYTES.into());
    let most = large.unwrap_or_default().iter().map(|(_, bytes)| *bytes).max().unwrap_or(0);
    let roomy = Target::ALL
        .iter()
        .copied()
        .filter(|&target| u64::from(target.max_static_shared_bytes()) >= most);
    let availability = Availability::on(roomy.collect());
    match kernels(module).any(|(_, kernel)| parameter_bytes(module, kernel) > SMALL_PARAMETER_BYTES)
    {
        true => availability.and(LARGE_PARAMETERS),
        false => availability,
    }
}

pub(super) fn check(
    module: &Module,
    graph: &CallGraph,
    target: Target,
    found: &mut Vec<Diagnostic>,
) {
    let limit = target.max_static_shared_bytes().into();
    let large = shared_above(module, graph, limit).unwrap_or_else(|kernel| {
        let message = format!(
            "to total shared memory takes more than the limit of {SHARED_MEMORY_STEPS} steps"
        );
        found.push(Diagnostic::new(kernel.span, message).with_help("split the module"));
        Vec::new()
    });
    for (Function { name, span, .. }, bytes) in large {
        let message = format!(
            "the kernel `{name}` has {bytes} bytes of static shared memory; the limit on {target} is {limit}"
        );
        let help = "a larger array must be `.extern .shared`, with its size given at launch";
        found.push(Diagnostic::new(*span, message).with_help(help));
    }

    let since = LARGE_PARAMETERS.lowest_version().unwrap_or(Version::OLDEST);
    for (_, kernel) in kernels(module) {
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
        found.push(Diagnostic::new(kernel.span, message));
    }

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
        found.push(Diagnostic::new(last.span, message));
    }
}

fn kernels(module: &Module) -> impl Iterator<Item = (usize, &Function)> {
    module.functions.iter().enumerate().filter(|(_, function)| function.kind == FunctionKind::Entry)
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

/// The kernels with more than `limit` bytes of static shared memory; or
/// the kernel at which the steps ran out.
fn shared_above<'m>(
    module: &'m Module,
    graph: &CallGraph,
    limit: u64,
) -> Result<Vec<(&'m Function, u64)>, &'m Function> {
    let is_shared = |id: &VariableId| is_static(&module[*id], Space::Shared);
    // No order of variables takes more than their sizes, each with the most padding before it.
    let at_most = |sum: u64, id: VariableId| {
        sum.saturating_add(module[id].size).saturating_add(module[id].align.into())
    };
    if module.variable_ids().filter(is_shared).fold(0, at_most) <= limit {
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

    let (mut visitor, mut steps, mut large) = (vec![None; uses.len()], 0, Vec::new());
    for (start, kernel) in kernels(module) {
        if uses[start].iter().copied().fold(through_calls, at_most) <= limit {
            continue;
        }
        let (mut reached, mut pending) = (Vec::new(), vec![start]);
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
        let bytes = laid_out(distinct(reached).map(|id| (module[id].size, module[id].align)));
        large.extend((bytes > limit).then_some((kernel, bytes)));
    }
    Ok(large)
}
