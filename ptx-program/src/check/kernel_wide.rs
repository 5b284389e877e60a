//! What a kernel and all that it calls must agree on: modifiers such as `.cta_group`, and the
//! directives that special registers need.

use ptx_table::{Modifier, SpecialRegister};

use crate::{CallGraph, Diagnostic, Module, Place, Rule, Term};

/// A statement, as the index of its function and its index there.
type Position = (usize, usize);

fn place(module: &Module, (function, statement): Position) -> Place {
    module.functions[function].statements[statement].place()
}

/// One modifier, and for each node of the call graph a statement that it reaches and that has it.
struct Uses {
    slot: &'static str,
    modifier: Modifier,
    witnesses: Vec<Option<Position>>,
}

pub(super) fn modifiers(module: &Module, graph: &CallGraph, found: &mut Vec<Diagnostic>) {
    let mut all = direct_uses(module, graph.node_count());
    all.iter_mut().for_each(|uses| graph.spread_to_callers(&mut uses.witnesses));
    for (kernel, _) in module.kernels() {
        let kernel = kernel.index();
        let mut used: Vec<_> =
            all.iter().filter_map(|uses| Some((uses, uses.witnesses[kernel]?))).collect();
        // The later in the text is what disagrees. With no text, it is the callee.
        used.sort_by_key(|&(uses, position)| {
            (uses.slot, place(module, position).span.start, position.0 != kernel, position)
        });
        for pair in used.windows(2).filter(|pair| pair[0].0.slot == pair[1].0.slot) {
            let [first, other] = [0, 1].map(|at| pair[at].0.modifier);
            let message = format!("`{other}` and `{first}` cannot be mixed in one kernel");
            let error = Diagnostic::of(Rule::Mixed, place(module, pair[1].1), message)
                .with_related(place(module, pair[0].1), format!("`{first}` is used here"))
                .with_help("use one of them throughout the kernel and the functions that it calls");
            found.push(error);
        }
    }
}

fn direct_uses(module: &Module, nodes: usize) -> Vec<Uses> {
    let mut all: Vec<Uses> = Vec::new();
    for (node, function) in module.functions.iter().enumerate() {
        for (index, statement) in function.statements.iter().enumerate() {
            let Some((form, _)) = statement.operation.instruction() else { continue };
            let Some(modifier) = form.kernel_wide_modifier() else { continue };
            let at = all.iter().position(|uses| uses.modifier == modifier).unwrap_or_else(|| {
                let slot = form.entry().kernel_wide.map_or("", |slot| slot.name);
                all.push(Uses { slot, modifier, witnesses: vec![None; nodes] });
                all.len() - 1
            });
            all[at].witnesses[node].get_or_insert((node, index));
        }
    }
    all
}

pub(super) fn directives(module: &Module, graph: &CallGraph, found: &mut Vec<Diagnostic>) {
    let mut reads: Vec<Option<(SpecialRegister, &str, Place)>> = vec![None; graph.node_count()];
    for (read, function) in reads.iter_mut().zip(&module.functions) {
        *read = function.statements.iter().find_map(|statement| {
            let Term::Special(special) = function.operands(statement).last()?.term else {
                return None;
            };
            Some((special, special.kernel_directive()?, statement.place()))
        });
    }
    graph.spread_to_callers(&mut reads);
    for (id, kernel) in module.kernels() {
        if let Some((special, directive, place)) = reads[id.index()]
            && kernel.tuning.min_block_memory.is_none()
        {
            let message = format!("a kernel that reads `{special}` needs `{directive}`");
            found.push(Diagnostic::of(Rule::Directive, place, message));
        }
    }
}
