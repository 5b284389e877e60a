//! What only the IR says of a target: bindings, local arrays, and the numbers in a `Launch`.

use ptx_table::{Space, Target, limits};

use super::Report;
use crate::FindingKind;
use crate::ir::*;

pub(super) fn target(report: &mut Report, target: Target) {
    for function in &report.module.functions {
        let Binding::Device(bound) = function.binding else { continue };
        let mut refuse = |message| report.add(FindingKind::Target, function.site, message);
        if bound != target {
            let name = &function.name;
            refuse(format!(
                "`{name}` is bound to {bound}, but the module is compiled for {target}"
            ));
        }
        let most = limits::LOCAL_BYTES;
        for (_, array) in function.used_arrays() {
            if array.space == Space::Local && array.bytes() > Some(most) {
                refuse(format!("`{}` is past a thread's {most} bytes of local memory", array.name));
            }
        }
        function.kernel.into_iter().flat_map(broken_limits).for_each(refuse);
    }
}

fn broken_limits(attributes: Attributes) -> impl Iterator<Item = String> {
    let Attributes {
        block,
        shared_bytes: _,
        cluster,
        max_threads,
        min_blocks,
        max_registers,
        programmatic: _,
    } = attributes;
    let product = |extents: [u32; 3]| {
        extents.into_iter().fold(1_u64, |all, it| all.saturating_mul(it.into()))
    };
    let most_threads = u64::from(Target::MAX_BLOCK_THREADS);
    let max_threads = max_threads.map(u64::from);
    let block_threads = max_threads.unwrap_or(most_threads).min(most_threads);
    let depth = block.map(|[_, _, z]| z.max(1).into());
    let limited = [
        ("the number of threads in a block", block.map(product), block_threads),
        ("a block's extent along z", depth, Target::MAX_BLOCK[2].into()),
        ("`max_threads`", max_threads, most_threads),
        ("`min_blocks`", min_blocks.map(u64::from), limits::RESIDENT_BLOCKS),
        ("`max_registers`", max_registers.map(u64::from), limits::REGISTERS),
        ("the number of blocks in a cluster", cluster.map(product), limits::CLUSTER_BLOCKS),
    ];
    limited.into_iter().filter_map(|(what, value, most)| {
        let value = value.filter(|value| !(1..=most).contains(value))?;
        Some(format!("{what} is {value}, but must be from 1 to {most}"))
    })
}
