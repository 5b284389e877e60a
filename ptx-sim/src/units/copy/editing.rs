//! Changes that a kernel makes to a tensor map. A map is checked when a copy uses it.

use ptx_table::tensor_map::{Field, TensorMap};

use crate::matrix::Tile;
use crate::prelude::*;
use crate::race::Scope;
use crate::units::{by_each_lane, locate_object};

pub(in crate::units) fn replace(decoder: &mut Decoder) -> Decoded {
    decoder.accept(&[Modifier::Tile, Modifier::B1024, Modifier::B32, Modifier::B64]);
    decoder.take_space();
    let field = decoder.take_map(|field| {
        Some(match field {
            Modifier::GlobalAddress => Field::GlobalAddress,
            Modifier::Rank => Field::Rank,
            Modifier::Elemtype => Field::Elemtype,
            Modifier::InterleaveLayout => Field::InterleaveLayout,
            Modifier::SwizzleMode => Field::SwizzleMode,
            Modifier::SwizzleAtomicity => Field::SwizzleAtomicity,
            Modifier::FillMode => Field::FillMode,
            Modifier::GlobalDim => Field::GlobalDim,
            Modifier::GlobalStride => Field::GlobalStride,
            Modifier::BoxDim => Field::BoxDim,
            Modifier::ElementStride => Field::ElementStride,
            _ => return None,
        })
    });
    let field = field.ok_or_else(|| decoder.unmodelled("a change of the allocation class"))?;
    let bytes = field.bytes(decoder.constant("ord").map_or(0, |ord| ord.min(4) as usize));
    let (map, value) = (decoder.address("addr")?, decoder.operand("new_val")?);
    by_each_lane(move |warp| {
        let at = locate_object(warp, map, TensorMap::BYTES, Verb::Write)?.plus(bytes.start as u64);
        let value = warp.read_uniform::<u64>(value, "a tensor map")?.to_le_bytes();
        warp.memory(warp.first_lane()).write(at, &value[..bytes.len()], &Holes::NONE)
    })
}

pub(in crate::units) fn cp_fenceproxy(decoder: &mut Decoder) -> Decoded {
    use Modifier::*;
    decoder.accept(&[Global, SharedCta, TensormapGeneric, Release]);
    let is_wide = matches!(decoder.take_any(&[Cta, Cluster, Gpu, Sys]), Some(Gpu | Sys));
    let [destination, source] = decoder.addresses()?;
    Ok(Instruction::new(move |warp| {
        let whole = 0..TensorMap::BYTES;
        let source = locate_object(warp, source, whole.len(), Verb::Read)?;
        let destination = locate_object(warp, destination, whole.len(), Verb::Write)?;
        let (mut map, mut port) = (self::Tile::zeros(whole.len()), warp.memory(warp.first_lane()));
        map.read(whole.clone(), &mut port, source)?;
        map.write(whole, &mut port, destination)?;
        warp.state
            .order
            .fence(warp.active, if is_wide { self::Scope::Device } else { self::Scope::Cluster });
        Ok(())
    }))
}
