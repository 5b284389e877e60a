//! Which of the library's layouts each register operand of a matrix instruction has.

use ptx_table::{Form, MatrixShape, Modifier, ModifierClass, WARP_THREADS};
use tir::library::Layout;

use super::picture::{Cell, Picture};
use crate::report::Failure;

const DRAWN: &str = "layouts are drawn for `mma`, `wgmma.mma_async`, `ldmatrix` and `stmatrix` of \
                     `.m8n8`, `tcgen05.ld` and `tcgen05.st` of `.32x32b`, and swizzles such as `128B`";

/// A matrix in registers.
struct Operand {
    name: &'static str,
    layout: Layout,
    /// Its rows and columns. A small shape has only the top left of the layout's first block.
    extent: [u32; 2],
    bits: u32,
    /// Where an element of the layout is drawn.
    place: fn([u32; 2]) -> [u32; 2],
    note: &'static str,
}

impl Operand {
    fn new(name: &'static str, layout: Layout, bits: u32) -> Self {
        let extent = [layout.rows(), layout.columns()];
        Self { name, layout, extent, bits, place: |position| position, note: "" }
    }

    fn picture(&self, form: &Form) -> Picture {
        let Self { name, layout, extent: [rows, columns], bits, .. } = *self;
        let per_register = (32 / bits).max(1);
        let holder = if layout.threads() > WARP_THREADS { "THREAD" } else { "LANE" };
        let mut notes = vec![match per_register {
            1 => format!("A cell is {holder}:REGISTER."),
            _ => {
                format!("A cell is {holder}:REGISTER.PART, where part 0 is the lowest {bits} bits.")
            }
        }];
        notes.extend((!self.note.is_empty()).then(|| self.note.to_owned()));
        let size = (self.place)([rows - 1, columns - 1]).map(|last| last + 1);
        let title = format!("{name} of {form}: {} by {}", size[0], size[1]);
        let mut picture = Picture::new(title, notes, size);
        for thread in 0..layout.threads() {
            for slot in 0..rows * columns / layout.threads() {
                let text = match per_register {
                    1 => format!("{thread}:{slot}"),
                    _ => format!("{thread}:{}.{}", slot / per_register, slot % per_register),
                };
                let position = (self.place)(layout.position(thread, slot));
                picture.set(position, Cell { text, colour: thread });
            }
        }
        picture
    }
}

/// A, B, and C or D.
fn multiply(form: &Form, [m, n, k]: [u32; 3]) -> Result<Vec<Operand>, &'static str> {
    let is_in_bytes = form.has(Modifier::KindF8f6f4) || form.has(Modifier::KindMxf8f6f4);
    let types = form.modifiers_of(ModifierClass::Type);
    let widths = Vec::from_iter(types.filter_map(Modifier::bits).map(u32::from));
    let [d_bits, bits, ..] = widths[..] else { return Err("it names no types") };
    let bits = if is_in_bytes { 8 } else { bits };
    if k == 4 && bits == 16 {
        return Err("it is four multiplies of eight lanes each, which the library does not use");
    }
    let is_sparse = form.has(Modifier::Sp) || form.has(Modifier::SpOrderedMetadata);
    let stored = if is_sparse { k / 2 } else { k };
    let note = if is_sparse { "Its columns are those that the metadata keeps." } else { "" };
    if form.entry().name == "wgmma.mma_async" {
        let a = Operand::new("A in registers", Layout::wgmma_a(m, stored, bits), bits);
        let d = Operand::new("D", Layout::wgmma_accumulator(m, n), d_bits);
        return Ok(vec![Operand { note, ..a }, d]);
    }
    // The library's blocks have 16 rows and 8 registers' worth of columns.
    let depth = |k: u32| k.max(8 * (32 / bits).max(1));
    let a = Operand::new("A", Layout::mma_a(16, depth(stored), bits), bits);
    let b = Operand::new("B", Layout::mma_b(n, depth(k), bits), bits);
    let sums = |name, bits| Operand {
        extent: [m, n],
        ..Operand::new(name, Layout::mma_accumulator(16, n), bits)
    };
    let mut operands = vec![
        Operand { extent: [m, stored], note, ..a },
        Operand { extent: [n, k], place: |[n, k]| [k, n], ..b },
    ];
    match widths.get(3) {
        Some(&c_bits) if c_bits != d_bits => {
            operands.extend([sums("C", c_bits), sums("D", d_bits)])
        }
        Some(_) | None => operands.push(sums("C and D", d_bits)),
    }
    Ok(operands)
}

fn operands(form: &Form) -> Result<Vec<Operand>, &'static str> {
    let modifiers = || form.spelling().modifiers();
    let shape = modifiers().find_map(Modifier::matrix_shape);
    let count =
        modifiers().find_map(|modifier| modifier.text().strip_prefix('x')?.parse::<u32>().ok());
    let has = |text: &str| modifiers().any(|modifier| modifier.text().starts_with(text));
    match (form.entry().name, shape, count) {
        ("mma" | "wgmma.mma_async", Some(MatrixShape { m, n, k }), _) => {
            multiply(form, [m, n, k].map(u32::from))
        }
        ("ldmatrix" | "stmatrix", Some(MatrixShape { m: 8, n: 8, .. }), Some(count)) => {
            // As in B, each register is a matrix of 8 by 8. They are drawn one below the other.
            let layout = Layout::mma_b(8, (8 * count).max(16), 16);
            let place: fn([u32; 2]) -> [u32; 2] = match form.has(Modifier::Trans) {
                true => |[row, column]| [column, row],
                false => |[row, column]| [column / 8 * 8 + row, column % 8],
            };
            let note = "Row i is the 16 bytes of shared memory at the address that lane i gives.";
            let rows = Operand::new("The rows", layout, 16);
            Ok(vec![Operand { extent: [8, 8 * count], place, note, ..rows }])
        }
        ("tcgen05.ld" | "tcgen05.st", _, Some(count)) if has("32x32b") => {
            if has("pack") || has("unpack") {
                return Err("the library has no layout that packs two columns in a register");
            }
            let note = "The rows are the lanes of tensor memory. Each warp moves its own 32.";
            let cells = Operand::new("The cells", Layout::tensor_memory(count), 32);
            Ok(vec![Operand { note, ..cells }])
        }
        (name, ..) if name.starts_with("wmma") => Err("NVIDIA does not publish that of `wmma`"),
        ("tcgen05.mma" | "tcgen05.mma.ws", ..) => Err("none of its matrices is in registers"),
        _ => Err("the library has none for it"),
    }
}

pub fn pictures(form: &Form) -> Result<Vec<Picture>, Failure> {
    let operands = operands(form).map_err(|why| {
        Failure::finding(format!("`{form}` has no layout to draw: {why}"), Some(DRAWN.to_owned()))
    })?;
    Ok(operands.iter().map(|operand| operand.picture(form)).collect())
}
