//! Instructions that move fragments: `ldmatrix`, `stmatrix`, `movmatrix`, and `wmma`'s loads and
//! stores.

use ptx_table::Target;

use super::{Fragment, Tile, take_shape};
use crate::numeric::{read_bits, write_bits};
use crate::prelude::*;

/// The size of a row of `ldmatrix` and `stmatrix`.
const ROW_BYTES: usize = 16;

/// A move between registers and rows of memory. Each row is accessed on behalf of one lane.
struct Transfer {
    fragment: Fragment,
    bits: u32,
    registers: Vec<Operand>,
}

impl Transfer {
    fn row_bytes(&self) -> usize {
        self.fragment.columns * self.bits as usize / 8
    }

    fn fetch(&self, warp: &mut Warp, rows: &[Location]) -> Outcome<Tile> {
        let size = self.row_bytes();
        warp.inspect(|it, warp| it.matrix(warp, rows, size));
        let mut tile = Tile::zeros(rows.len() * size);
        for (row, &at) in rows.iter().enumerate() {
            let bytes = row * size..(row + 1) * size;
            if !warp.read_simply(at, &mut tile.bytes[bytes.clone()]) {
                tile.read(bytes, &mut warp.memory(row), at)?;
            }
        }
        Ok(tile)
    }

    /// Registers past those that the matrix needs repeat it, as `wmma`'s do for `.f16`.
    fn write_registers(&self, warp: &mut Warp, tile: &Tile) {
        if tile.holes.is_empty() && matches!(self.bits, 16 | 32) {
            let all = self.fragment.registers(self.bits);
            let count = all.len();
            for (first, elements) in all.enumerate() {
                let row = tile.word(&self.fragment, elements);
                for repeat in self.registers.chunks_exact(count) {
                    warp.write_defined(repeat[first], 0, &row);
                }
            }
            return;
        }
        for (&register, lanes) in
            self.registers.iter().zip(tile.scatter(&self.fragment, self.bits).cycle())
        {
            write_bits(warp, register, lanes.undefined, |lane| lanes[lane]);
        }
    }

    fn read_registers(&self, warp: &Warp) -> Tile {
        let registers =
            self.registers.iter().map(|&register| read_bits(warp, register, self.bits.max(32)));
        Tile::gather(&self.fragment, self.bits, registers)
    }

    fn store(&self, warp: &mut Warp, rows: &[Location]) -> Outcome {
        let tile = self.read_registers(warp);
        let size = self.row_bytes();
        warp.inspect(|it, warp| it.matrix(warp, rows, size));
        let mut rows = rows.iter().enumerate();
        rows.try_for_each(|(row, &at)| {
            tile.write(row * size..(row + 1) * size, &mut warp.memory(row), at)
        })
    }
}

/// `ldmatrix` or `stmatrix`, whose lanes each give the address of a row of 16 bytes.
struct SharedRows {
    transfer: Transfer,
    address: Address,
}

impl SharedRows {
    fn take(decoder: &mut Decoder) -> Decoded<Self> {
        let [m, n, _] = take_shape(decoder)?;
        let count = decoder
            .take_any(&[Modifier::X1, Modifier::X2, Modifier::X4])
            .and_then(Modifier::number);
        decoder.take_space();
        let bits = if decoder.take_type()? == Modifier::B16 { 16 } else { 8 };
        let (one, bits) = match decoder.take(Modifier::Trans) {
            true => (Fragment::tiled(m, n, n / 4).transposed(), bits),
            false => (Fragment::tiled(m, 4, 1), 32),
        };
        let fragment = one.stacked(count.unwrap_or(1).into());
        let transfer = Transfer { fragment, bits, registers: decoder.vector("r") };
        Ok(Self { transfer, address: decoder.address("p")? })
    }

    fn rows(&self, warp: &mut Warp, verb: Verb) -> Outcome<Vec<Location>> {
        warp.require_full()?;
        let count = self.transfer.fragment.rows;
        let used = FULL >> (WARP - count);
        if warp.launch.program.module.target.number() <= Target::Sm75.number() && used != FULL {
            warp.active = !used;
            let unused = self.check_unused(warp);
            warp.active = FULL;
            unused.map_err(|mut violation| {
                violation.0.message +=
                    "; on sm_75 even the lanes that give no row need a valid address";
                violation
            })?;
        }
        // Later GPUs do not look at the other lanes' addresses, which may be undefined.
        warp.active = used;
        let addresses = warp.accessed(self.address, self.transfer.row_bytes(), verb);
        warp.active = FULL;
        let addresses = addresses?;
        let mut rows = Vec::with_capacity(count);
        for (lane, &address) in addresses[..count].iter().enumerate() {
            rows.push(self.locate(warp, lane, address)?);
        }
        Ok(rows)
    }

    fn locate(&self, warp: &Warp, lane: usize, address: u64) -> Outcome<Location> {
        let at = warp.locate(self.address.space, address).and_then(|at| at.aligned(ROW_BYTES));
        at.and_then(|at| owner(at).and(Ok(at))).map_err(|violation| violation.in_lane(lane))
    }

    /// Faults unless the active lanes could read their rows. They read nothing, so cannot race.
    fn check_unused(&self, warp: &mut Warp) -> Outcome {
        let addresses = warp.addresses(self.address)?;
        lanes_of(warp.active).try_for_each(|lane| {
            let at = self.locate(warp, lane, addresses[lane])?;
            warp.memory(lane).peek(at, &mut [0; ROW_BYTES]).map(drop)
        })
    }
}

/// The rank of the block whose shared memory holds `at`.
pub(crate) fn owner(at: Location) -> Outcome<u8> {
    match at.region {
        Region::Shared(rank) => Ok(rank),
        _ => Err(Violation::new(FaultKind::OutOfBounds, format!("{at} is not in shared memory"))),
    }
}

pub(super) fn ldmatrix(decoder: &mut Decoder) -> Decoded {
    let load = SharedRows::take(decoder)?;
    let packed = decoder.take_map(|format| match format {
        Modifier::B4x16P64 => Some(4),
        Modifier::B6x16P32 => Some(6),
        _ => None,
    });
    Ok(Instruction::new(move |warp| {
        let rows = load.rows(warp, Verb::Read)?;
        let tile = load.transfer.fetch(warp, &rows)?;
        let widened = packed.map(|width| tile.widened(width, ROW_BYTES, |bits| bits));
        load.transfer.write_registers(warp, &widened.unwrap_or(tile));
        Ok(())
    }))
}

pub(super) fn stmatrix(decoder: &mut Decoder) -> Decoded {
    let store = SharedRows::take(decoder)?;
    Ok(Instruction::new(move |warp| {
        let rows = store.rows(warp, Verb::Write)?;
        store.transfer.store(warp, &rows)
    }))
}

pub(super) fn movmatrix(decoder: &mut Decoder) -> Decoded {
    decoder.accept(&[Modifier::M8n8, Modifier::Trans, Modifier::B16]);
    let rows = Fragment::tiled(8, 8, 2);
    let to = Transfer { fragment: rows.transposed(), bits: 16, registers: decoder.vector("d") };
    let from = Transfer { fragment: rows, bits: 16, registers: decoder.vector("a") };
    Ok(Instruction::new(move |warp| {
        warp.require_full()?;
        to.write_registers(warp, &from.read_registers(warp));
        Ok(())
    }))
}

pub(super) fn wmma(decoder: &mut Decoder) -> Decoded {
    let [m, n, k] = take_shape(decoder)?;
    decoder.take_space();
    let bits = decoder.take_type()?.bits().map_or(32, u32::from);
    let is_row = decoder.take_any(&[Modifier::Row, Modifier::Col]) == Some(Modifier::Row);
    let (fragment, as_held) = match decoder.name() {
        "wmma.load.a" => (Fragment::multiplicand(m, k, bits), is_row),
        "wmma.load.b" => (Fragment::multiplicand(n, k, bits), !is_row),
        _ => (Fragment::accumulator(m, n), is_row),
    };
    let fragment = if as_held { fragment } else { fragment.transposed() };
    let columns = fragment.columns as u64;
    let (fragment, moved_bits) =
        fragment.in_words(bits).map_or((fragment, bits), |words| (words, 32));
    let transfer = Transfer { fragment, bits: moved_bits, registers: decoder.vector("r") };
    let address = decoder.address("p")?;
    let stride = decoder.optional("stride");
    // The manual asks for a fragment's size, but CUDA allows rows at any multiple of 16 bytes.
    let alignment = (transfer.registers.len() * bits.max(32) as usize / 8).min(16);
    let stores = decoder.name() == "wmma.store.d";
    Ok(Instruction::new(move |warp| {
        warp.require_full()?;
        warp.read_uniform::<u64>(address.base, "the address of a matrix")?;
        let addresses = warp.addresses(address)?;
        let start = warp.locate(address.space, addresses[0])?;
        let stride = match stride {
            Some(stride) => warp.read_uniform::<u32>(stride, "the stride of a matrix")?.into(),
            None => columns,
        };
        let row = |row| start.plus(row * stride * u64::from(bits) / 8);
        let rows: Vec<_> = (0..transfer.fragment.rows as u64).map(row).collect();
        rows.iter().try_for_each(|at| at.aligned(alignment).map(drop))?;
        let extent = rows[rows.len() - 1].offset.wrapping_sub(start.offset);
        let verb = if stores { Verb::Write } else { Verb::Read };
        warp.confine(address, &addresses, |_| extent + transfer.row_bytes() as u64, verb)?;
        if stores {
            return transfer.store(warp, &rows);
        }
        let tile = transfer.fetch(warp, &rows)?;
        transfer.write_registers(warp, &tile);
        Ok(())
    }))
}
