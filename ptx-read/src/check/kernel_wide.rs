//! Modifiers on which a kernel and all that it calls must agree, such as `.cta_group`.

use ptx_table::Modifier;

use super::CallGraph;
use crate::{Diagnostic, FunctionKind, Module, Span};

/// One modifier, and for each node of the call graph a statement that has it.
struct Uses {
    slot: &'static str,
    modifier: Modifier,
    witnesses: Vec<Option<Span>>,
}

pub(super) fn check(module: &Module, graph: &CallGraph, found: &mut Vec<Diagnostic>) {
    let mut all = direct_uses(module, graph.node_count());
    all.iter_mut().for_each(|uses| graph.spread_to_callers(&mut uses.witnesses));
    for (node, kernel) in module.functions.iter().enumerate() {
        if kernel.kind != FunctionKind::Entry {
            continue;
        }
        let mut used: Vec<_> =
            all.iter().filter_map(|uses| Some((uses, uses.witnesses[node]?))).collect();
        used.sort_by_key(|(uses, span)| (uses.slot, span.start));
        for pair in used.windows(2).filter(|pair| pair[0].0.slot == pair[1].0.slot) {
            let (first, second) = (pair[0].0.modifier, pair[1].0.modifier);
            let message = format!("the kernel `{}` mixes `{first}` and `{second}`", kernel.name);
            let error = Diagnostic::new(pair[1].1, message)
                .with_related(pair[0].1, format!("`{first}` is used here"))
                .with_help("use one of them throughout the kernel and the functions that it calls");
            found.push(error);
        }
    }
}

fn direct_uses(module: &Module, nodes: usize) -> Vec<Uses> {
    let mut all: Vec<Uses> = Vec::new();
    for (node, function) in module.functions.iter().enumerate() {
        for statement in &function.statements {
            let Some((form, _)) = statement.operation.instruction() else { continue };
            let Some(modifier) = form.kernel_wide_modifier() else { continue };
            let at = all.iter().position(|uses| uses.modifier == modifier).unwrap_or_else(|| {
                let slot = form.entry().kernel_wide.map_or("", |slot| slot.name);
                all.push(Uses { slot, modifier, witnesses: vec![None; nodes] });
                all.len() - 1
            });
            all[at].witnesses[node].get_or_insert(statement.span);
        }
    }
    all
}
