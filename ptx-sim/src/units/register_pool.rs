//! `setmaxnreg`, and the block's pool of registers.
//!
//! The pool starts empty. Only `.dec` adds to it, and `.inc` waits until it has enough.

use ptx_program::{FunctionId, Module, Operation, Statement, Term};
use ptx_table::{REGISTER_GRAIN, registers_per_thread};

use super::invalid;
use crate::prelude::*;

/// How many registers ptxas gives each thread of `kernel`, which may call `reached`. It is `None`
/// where ptxas cannot tell, and so ignores `setmaxnreg`.
pub(crate) fn starting_registers(
    module: &Module,
    kernel: FunctionId,
    reached: &[FunctionId],
) -> Option<u32> {
    let tuning = &module[kernel].tuning;
    let declared =
        tuning.max_registers.and_then(|most| most.checked_next_multiple_of(REGISTER_GRAIN));
    let extent = tuning.required_threads.or(tuning.max_threads);
    let share = extent.zip(tuning.min_blocks_per_multiprocessor).map(|(extent, blocks)| {
        registers_per_thread(extent.into_iter().fold(1, u32::saturating_mul), blocks)
    });
    let limit = declared.into_iter().chain(share).min()?;
    let requests = reached.iter().flat_map(|&id| {
        let request = move |statement: &Statement| {
            let Operation::Instruction { form, .. } = statement.operation else { return None };
            if form.entry().name != "setmaxnreg" {
                return None;
            }
            let Term::Constant(count) = module[id].operands(statement)[0].term else { return None };
            let increases = form.spelling().modifiers().any(|modifier| modifier == Modifier::Inc);
            Some((increases, count.bits(Type::U32) as u32))
        };
        module[id].statements.iter().filter_map(request)
    });
    let requests: Vec<_> = requests.collect();
    (!requests.is_empty()).then(|| ptx_table::starting_registers(limit, &requests))
}

pub(super) fn setmaxnreg(decoder: &mut Decoder) -> Decoded {
    decoder.accept(&[Modifier::U32]);
    let increases = decoder.take_any(&[Modifier::Inc, Modifier::Dec]) == Some(Modifier::Inc);
    let wanted = decoder.constant("reg_count")? as u32;
    let waits_for = "registers, of which no `setmaxnreg.dec` of the block has released enough";
    Ok(Instruction::retry(waits_for, move |warp| {
        let Some(held) = warp.state.units.registers.or(warp.launch.starting_registers) else {
            return Ok(true);
        };
        if wanted != held && increases != (wanted > held) {
            let verb = if increases { "increase" } else { "decrease" };
            return Err(invalid(format!(
                "a thread that has {held} registers cannot {verb} them to {wanted}"
            )));
        }
        let spare = &mut warp.units(warp.rank()).spare_registers;
        let Some(left) = spare.saturating_add(held).checked_sub(wanted) else { return Ok(false) };
        *spare = left;
        warp.state.units.registers = Some(wanted);
        warp.world.changes += u64::from(wanted < held);
        Ok(true)
    }))
}
