//! Branches, the stack, and what stops or pauses a thread.

use Modifier::Uni;

use super::{hint, invalid};
use crate::prelude::*;

pub(super) static MODELS: &[Model] = &[
    Model::new("bra", |d| {
        d.accept(&[Uni]);
        // This is a statement's index until the whole function is lowered.
        Ok(Instruction::Branch(d.constant("target")? as u32))
    }),
    Model::new("brx.idx", |d| {
        d.accept(&[Uni]);
        Ok(Instruction::BranchTable(d.operand("index")?, Box::default()))
    }),
    Model::new("ret", |d| {
        d.accept(&[Uni]);
        Ok(Instruction::Return)
    }),
    Model::new("exit", |_| Ok(Instruction::Exit)),
    Model::new("trap", trap),
    Model::new("brkpt", trap).note("it traps"),
    Model::new("nanosleep", nanosleep).note("it moves the clocks on"),
    Model::new("alloca", alloca),
    Model::new("stacksave", stacksave),
    Model::new("stackrestore", stackrestore),
    hint("pmevent"),
    hint("trace.mark"),
];

fn trap(d: &mut Decoder) -> Decoded {
    let name = d.name();
    Ok(Instruction::new(move |_| {
        Err(Violation::new(FaultKind::Trap, format!("`{name}` was executed")))
    }))
}

fn nanosleep(d: &mut Decoder) -> Decoded {
    /// The manual's bound, in nanoseconds.
    const LONGEST: u32 = 1_000_000;
    let _ = d.take_type()?;
    let [time] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        warp.cluster.cycles += u64::from(warp.read::<u32>(time)[warp.first_lane()].min(LONGEST));
        Ok(())
    }))
}

/// Lanes keep one stack pointer between them, so each gets as much as the greediest asks for.
fn alloca(d: &mut Decoder) -> Decoded {
    d.take_type()?;
    d.take_space();
    let pointer = d.arguments[0].operand;
    let size = d.arguments[1].operand;
    let alignment = d.arguments.get(2).and_then(|argument| argument.constant).unwrap_or(0) as u32;
    Ok(Instruction::new(move |warp| {
        let sizes = warp.read_defined::<u64>(size, "a size")?;
        let largest = lanes_of(warp.active).map(|lane| sizes[lane]).max().unwrap_or(0);
        let start = warp.grow_stack(largest, alignment)?;
        warp.write(pointer, &Lanes::splat(start));
        Ok(())
    }))
}

fn stacksave(d: &mut Decoder) -> Decoded {
    let _ = d.take_type()?;
    let [pointer] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        warp.write(pointer, &Lanes::splat(warp.frame.local_end));
        Ok(())
    }))
}

fn stackrestore(d: &mut Decoder) -> Decoded {
    let _ = d.take_type()?;
    let [pointer] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        let saved = warp.read_defined::<u64>(pointer, "the stack pointer")?;
        let highest = lanes_of(warp.active).map(|lane| saved[lane]).max().unwrap_or(0);
        if !(warp.frame.local.into()..=warp.frame.local_end.into()).contains(&highest) {
            return Err(invalid(format!("{highest:#x} is not in the function's frame")));
        }
        warp.frame.local_end = highest as u32;
        Ok(())
    }))
}
