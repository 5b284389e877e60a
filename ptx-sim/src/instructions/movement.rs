//! `mov`.

use crate::prelude::*;

pub(super) static MODELS: &[Model] = &[Model::new("mov", mov)];

fn mov(d: &mut Decoder) -> Decoded {
    let is_vector = d.take_any(&[Modifier::V2, Modifier::V4]).is_some();
    let is_predicate = d.take_type()? == Modifier::Pred;
    let destinations = d.vector("d");
    let sources = d.vector("a");
    Ok(match (&destinations[..], &sources[..]) {
        (&[to], &[from]) if is_predicate => Instruction::new(move |warp| {
            let (mask, undefined) = warp.read_predicate(from);
            warp.write_predicate(to, mask, undefined);
            Ok(())
        }),
        (&[to], &[from]) if to.words() == 1 => Instruction::lanewise(
            [to, from, Operand::SINK, Operand::SINK],
            |a: u32, (), ()| a,
            move |warp, _| copy(warp, to, from),
        ),
        (&[to], &[from]) if to.words() == 2 => Instruction::lanewise(
            [to, from, Operand::SINK, Operand::SINK],
            |a: [u32; 2], (), ()| a,
            move |warp, _| copy(warp, to, from),
        ),
        (&[to], &[from]) => Instruction::new(move |warp| {
            copy(warp, to, from);
            Ok(())
        }),
        _ => {
            let written = usize::from(d.leaves[destinations.len()].ty.bits() / 8);
            // A whole special register has four 32-bit components, whatever the type.
            let width = if is_vector && sources.len() == 1 { 16 } else { written };
            let part = sources.len() * width / destinations.len();
            Instruction::new(move |warp| {
                warp.unpack(&warp.pack(&sources, width), &destinations, part, false);
                Ok(())
            })
        }
    })
}

fn copy(warp: &mut Warp, to: Operand, from: Operand) {
    for word in 0..to.words() {
        warp.write_exact(to, word, &warp.read_exact(from, word));
    }
}
