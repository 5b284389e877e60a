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
        (&[to], &[from]) if to.words() == 1 => Instruction::new(move |warp| {
            warp.copy_word(to, from, 0);
            Ok(())
        }),
        (&[to], &[from]) => Instruction::new(move |warp| {
            (0..to.words()).for_each(|word| warp.copy_word(to, from, word));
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
