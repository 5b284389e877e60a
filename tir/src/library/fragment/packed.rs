//! Operands with several elements in a register, and their way from and to shared memory.
//!
//! Across a warp, one register of an `mma` operand is 8 rows of 16 bytes. `ldmatrix` and `stmatrix`
//! move one, two or four such *squares* at once, and each lane gives the address of one of their
//! rows. A block of A is four squares, and a block of B is two, so B moves two blocks at a time.

use std::marker::PhantomData;
use std::ops::Range;

use ptx_table::{Type, WARP_THREADS as WARP};

use super::layout::{QUAD_ROWS, Role};
use super::places::require_room;
use super::{Layout, Places, fitted};
use crate::ir::size_of_type;
use crate::library::Tile;
use crate::library::shared::CHUNK;
use crate::{B32, Data, Kernel, Modifier, Ptr, Reg, Shared, Value, ptx};

/// The registers of 16 bytes, and the squares of the widest `ldmatrix`.
const WIDEST: usize = 4;

/// A thread's share of a matrix of `T`, packed into 32-bit registers as tensor cores take A and B.
///
/// Like a [`Reg`], it is a handle: a clone or a [part](Self::part) names the same registers.
#[derive(Clone, Debug)]
pub struct Packed<T> {
    layout: Layout,
    registers: Vec<Reg<B32>>,
    element: PhantomData<T>,
}

/// The type that `mma` calls a factor of `T`.
pub(super) fn factor_type<T: Data>() -> Modifier {
    if T::TYPE == Type::F32 { Modifier::Tf32 } else { T::MODIFIER }
}

/// Registers that move together, and the address that this lane gives for them.
type Transfer<T> = (Vec<Reg<B32>>, Ptr<T, Shared>);

impl<T: Data> Packed<T> {
    /// New registers, which hold nothing until they are [loaded](Self::reload).
    #[track_caller]
    pub fn new(k: &Kernel, layout: Layout) -> Self {
        let layout = layout.checked(k);
        Self::from_registers(layout, k.reg_vec((layout.slots() / layout.per_register()) as usize))
    }

    /// Registers that are already in the order of `layout`'s slots.
    #[track_caller]
    pub fn from_registers(layout: Layout, registers: impl Into<Vec<Reg<B32>>>) -> Self {
        let (layout, registers) = fitted(layout, registers.into());
        Self { layout, registers, element: PhantomData }
    }

    /// Loads the part of `tile` that starts at `row` and `column`, which must be at a multiple of 16
    /// bytes. The whole warp must execute it.
    #[track_caller]
    pub fn load(
        layout: Layout,
        tile: Tile<T>,
        row: impl Value<u32>,
        column: impl Value<u32>,
    ) -> Self {
        let loaded = Self::new(&Kernel::current(), layout);
        loaded.reload(tile, row, column);
        loaded
    }

    /// As [`load`](Self::load), from a tile of 16-bit elements that holds the transpose. That is how
    /// attention's V, with a row for each key, becomes a B. `row` and `column` are the tile's.
    #[track_caller]
    pub fn load_transposed(
        layout: Layout,
        tile: Tile<T>,
        row: impl Value<u32>,
        column: impl Value<u32>,
    ) -> Self {
        let loaded = Self::new(&Kernel::current(), layout);
        loaded.reload_transposed(tile, row, column);
        loaded
    }

    /// As [`load`](Self::load), into these registers, so that a loop can load one turn ahead.
    #[track_caller]
    pub fn reload(&self, tile: Tile<T>, row: impl Value<u32>, column: impl Value<u32>) {
        let k = Kernel::current();
        k.attributed(|| self.load_from(&k, tile, [k.var(row), k.var(column)], false));
    }

    /// As [`load_transposed`](Self::load_transposed), into these registers.
    #[track_caller]
    pub fn reload_transposed(&self, tile: Tile<T>, row: impl Value<u32>, column: impl Value<u32>) {
        let k = Kernel::current();
        k.attributed(|| self.load_from(&k, tile, [k.var(row), k.var(column)], true));
    }

    /// Stores it to the part of `tile` that starts at `row` and `column`, which must be at a multiple
    /// of 16 bytes. The whole warp must execute it.
    #[track_caller]
    pub fn store(&self, tile: Tile<T>, row: impl Value<u32>, column: impl Value<u32>) {
        let k = Kernel::current();
        k.attributed(|| self.store_to(&k, tile, [k.var(row), k.var(column)]));
    }

    /// Its layout.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Its registers, in the order of their slots.
    pub fn registers(&self) -> &[Reg<B32>] {
        &self.registers
    }

    /// The registers of one block, as `mma` and `wgmma` take them. Both indices count blocks.
    #[track_caller]
    pub fn block(&self, down: u32, across: u32) -> &[Reg<B32>] {
        self.layout.block_of(&self.registers, down, across)
    }

    /// Some whole blocks, in the same registers. Both ranges count elements.
    #[track_caller]
    pub fn part(&self, rows: Range<u32>, columns: Range<u32>) -> Self {
        let (layout, registers) = self.layout.part(&self.registers, rows, columns);
        Self { layout, registers, element: PhantomData }
    }

    fn load_from(&self, k: &Kernel, tile: Tile<T>, start: [Reg<u32>; 2], is_transposed: bool) {
        if !self.can_move(k, tile, is_transposed) {
            return;
        }
        if self.layout.role == Role::TensorMemory {
            for (four, source) in self.runs(k, tile, start, WIDEST) {
                ptx!(k, ld.shared.v4.b32 & four, [source]);
            }
            return;
        }
        let trans = is_transposed.then_some(Modifier::Trans);
        for (squares, source) in self.squares(k, tile, start, is_transposed) {
            let num = Modifier::from_text(&format!("x{}", squares.len()));
            ptx!(k, ldmatrix.sync.aligned.m8n8.{num}.{trans}.shared.b16 &squares, [source]);
        }
    }

    fn store_to(&self, k: &Kernel, tile: Tile<T>, start: [Reg<u32>; 2]) {
        if !self.can_move(k, tile, false) {
            return;
        }
        if self.layout.role == Role::TensorMemory {
            for (four, target) in self.runs(k, tile, start, WIDEST) {
                ptx!(k, st.shared.v4.b32[target], &four);
            }
            return;
        }
        let by_squares = || {
            for (squares, target) in self.squares(k, tile, start, false) {
                let num = Modifier::from_text(&format!("x{}", squares.len()));
                ptx!(k, stmatrix.sync.aligned.m8n8.{num}.shared.b16 [target], &squares);
            }
        };
        let by_registers = || {
            for (one, target) in self.runs(k, tile, start, 1) {
                ptx!(k, st.shared.b32[target], one[0]);
            }
        };
        k.if_else(k.target_from(90), by_squares, by_registers);
    }

    /// Whether it can move from or to `tile`. If not, the reason is reported.
    fn can_move(&self, k: &Kernel, tile: Tile<T>, is_transposed: bool) -> bool {
        let layout = self.layout;
        let bits = 8 * size_of_type(T::TYPE);
        let mut extent = [layout.rows(), layout.columns()];
        if is_transposed {
            extent.reverse();
        }
        require_room(k, tile, extent);
        let is_row = layout.role == Role::TensorMemory;
        k.ensure(
            layout.bits == bits && layout.role != Role::Accumulator,
            format_args!("{layout} is not an operand of `{}` elements", T::TYPE),
        ) && k.ensure(
            !is_transposed || (bits == 16 && !is_row),
            format_args!("only a 16-bit A or B is loaded transposed, not {layout}"),
        ) && k.ensure(
            !is_row || self.registers.len().is_multiple_of(WIDEST),
            format_args!("the rows of {layout} are not a multiple of {CHUNK} bytes"),
        )
    }

    /// Its registers, `count` at a time, each time with the place of their first element.
    fn runs(
        &self,
        k: &Kernel,
        tile: Tile<T>,
        [row, column]: [Reg<u32>; 2],
        count: usize,
    ) -> Vec<Transfer<T>> {
        let [down, right] = self.layout.origin(k);
        let mut places = Places::new(tile, row + down, column + right);
        let slots = (0..).step_by(count * self.layout.per_register() as usize);
        let runs = self.registers.chunks(count).zip(slots);
        runs.map(|(run, slot)| (run.to_vec(), places.at(self.layout.offset(slot)))).collect()
    }

    /// Its squares, up to four at a time, each time with the row of them that this lane names.
    fn squares(
        &self,
        k: &Kernel,
        tile: Tile<T>,
        [row, column]: [Reg<u32>; 2],
        is_transposed: bool,
    ) -> Vec<Transfer<T>> {
        let layout = self.layout;
        let [block_rows, block_columns] = layout.block();
        let lane = k.thread_index() % WARP;
        let square = lane / QUAD_ROWS;
        // Where this lane's square is among the four, and how many blocks those are.
        let (below, beside, blocks) = match layout.role {
            Role::B if layout.rows().is_multiple_of(2 * block_rows) => (square / 2, square % 2, 2),
            Role::B => (k.var(0), square % 2, 1),
            Role::A | Role::Accumulator | Role::TensorMemory => (square % 2, square / 2, 1),
        };
        let mut corner = [layout.warp_top(k) + below * QUAD_ROWS, beside * (block_columns / 2)];
        if is_transposed {
            corner.reverse();
        }
        // Two squares of A lie one above the other, which ptxas does not see in the general form.
        let is_stacked = layout.role == Role::A && !is_transposed;
        let own_row = match is_stacked {
            true => layout.warp_top(k) + lane % (2 * QUAD_ROWS),
            false => corner[0] + lane % QUAD_ROWS,
        };
        let mut places = Places::new(tile, row + own_row, column + corner[1]);
        let mut transfers = Vec::new();
        for across in 0..layout.columns() / block_columns {
            for down in (0..layout.rows() / block_rows).step_by(blocks as usize) {
                let squares = (down..down + blocks).flat_map(|down| self.block(down, across));
                let mut offset = [down * block_rows, across * block_columns];
                if is_transposed {
                    offset.reverse();
                }
                transfers.push((squares.copied().collect(), places.at(offset)));
            }
        }
        transfers
    }
}
