//! Which thread holds each element of a matrix, and in which slot.
//!
//! Every layout here is a sum: an element's position is the position of its thread's first element,
//! plus an offset that depends on the slot alone. A kernel therefore computes one row and one column
//! at run time, and all the others are constants away.
//!
//! The matrix is cut into *blocks*, each the operand of one `mma`. Slots go through the blocks row
//! by row, and within a block in the order that the instruction takes its registers. For example,
//! lane 5 of an accumulator starts at row 1, column 2, and its slots 0 to 7 are at the offsets
//! (0, 0), (0, 1), (8, 0), (8, 1), then (0, 8), (0, 9), (8, 8), (8, 9) in the next block.

use std::fmt;
use std::ops::Range;

use ptx_table::WARP_THREADS as WARP;

use crate::library::Word;
use crate::library::roles::WARPGROUP_WARPS;
use crate::{Kernel, Reg};

/// The neighbouring lanes that share a row of an `mma` operand.
const QUAD: u32 = 4;
/// The rows in which the 32 lanes of a warp have their first elements.
pub(super) const QUAD_ROWS: u32 = WARP / QUAD;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Accumulator,
    A,
    /// A row for each column of the product, so that K runs along the rows as it does in A.
    B,
    /// Each thread has one whole row.
    TensorMemory,
}

/// How a matrix is spread over the registers of a warp or a warpgroup. It is a plain value, so the
/// host can ask for [positions](Self::position) too, for example to lay out weights in advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(super) role: Role,
    rows: u32,
    columns: u32,
    /// The size of an element.
    pub(super) bits: u32,
    pub(super) warps: u32,
}

impl Layout {
    /// A warp's 32-bit accumulators of `mma`, in blocks of 16 by 8.
    pub const fn mma_accumulator(rows: u32, columns: u32) -> Self {
        Self { role: Role::Accumulator, rows, columns, bits: 32, warps: 1 }
    }

    /// A warp's A of `mma`, with elements of `bits` bits, in blocks of 16 rows by 32 bytes.
    pub const fn mma_a(rows: u32, depth: u32, bits: u32) -> Self {
        Self { role: Role::A, rows, columns: depth, bits, warps: 1 }
    }

    /// A warp's B of `mma`, in blocks of 8 rows by 32 bytes. It has a row for each of the product's
    /// `n` columns.
    pub const fn mma_b(n: u32, depth: u32, bits: u32) -> Self {
        Self { role: Role::B, rows: n, columns: depth, bits, warps: 1 }
    }

    /// A warpgroup's 32-bit accumulators of `wgmma`, in blocks of 64 by 8.
    pub const fn wgmma_accumulator(rows: u32, columns: u32) -> Self {
        Self { warps: WARPGROUP_WARPS, ..Self::mma_accumulator(rows, columns) }
    }

    /// A warpgroup's A of `wgmma`, in blocks of 64 rows by 32 bytes.
    pub const fn wgmma_a(rows: u32, depth: u32, bits: u32) -> Self {
        Self { warps: WARPGROUP_WARPS, ..Self::mma_a(rows, depth, bits) }
    }

    /// The 128 lanes of tensor memory as a warpgroup loads them, a row for each thread.
    pub const fn tensor_memory(columns: u32) -> Self {
        let rows = WARPGROUP_WARPS * WARP;
        Self { role: Role::TensorMemory, rows, columns, bits: 32, warps: WARPGROUP_WARPS }
    }

    /// The rows of the matrix.
    pub const fn rows(self) -> u32 {
        self.rows
    }

    /// The columns of the matrix.
    pub const fn columns(self) -> u32 {
        self.columns
    }

    /// How many threads share it: 32 or 128.
    pub const fn threads(self) -> u32 {
        self.warps * WARP
    }

    /// How many elements each thread has.
    pub fn slots(self) -> u32 {
        let elements = u64::from(self.rows) * u64::from(self.columns);
        (elements / u64::from(self.threads())).try_into().unwrap_or(u32::MAX)
    }

    /// The row and the column of a thread's element. Narrow elements count one slot each, with the
    /// lowest bits of a register first. Thread 0 starts at (0, 0), so its positions are also the
    /// distances of any thread's elements from its [origin](Self::origin).
    pub fn position(self, thread: u32, slot: u32) -> [u32; 2] {
        let [down, right] = self.offset(slot);
        if self.role == Role::TensorMemory {
            return [thread, right];
        }
        let lane = thread % WARP;
        let row = thread / WARP * self.warp_rows() + lane / QUAD;
        [row + down, lane % QUAD * self.run() + right]
    }

    /// The row and the column of this thread's first element. The threads are counted by `%tid.x`.
    #[track_caller]
    pub fn origin(self, k: &Kernel) -> [Reg<u32>; 2] {
        if self.role == Role::TensorMemory {
            return [k.thread_index() % self.threads(), k.var(0)];
        }
        let lane = k.thread_index() % WARP;
        [self.warp_top(k) + lane / QUAD, lane % QUAD * self.run()]
    }

    /// Combines `value` among the threads that share a row, and gives each of them the result. The
    /// whole warp must execute it.
    #[track_caller]
    pub fn across_row<T: Word>(
        self,
        value: Reg<T>,
        combine: impl Fn(Reg<T>, Reg<T>) -> Reg<T>,
    ) -> Reg<T> {
        let k = Kernel::current();
        match self.role {
            Role::TensorMemory => k.var(value),
            Role::Accumulator | Role::A | Role::B => {
                k.group(QUAD).with_whole_warp().reduce(value, combine)
            }
        }
    }

    /// The first row of this thread's warp.
    #[track_caller]
    pub(in crate::library) fn warp_top(self, k: &Kernel) -> Reg<u32> {
        match self.warps {
            1 => k.var(0),
            warps => k.thread_index() / WARP % warps * self.warp_rows(),
        }
    }

    /// The rows of a block that one warp has.
    pub(in crate::library) fn warp_rows(self) -> u32 {
        match self.role {
            Role::Accumulator | Role::A => 2 * QUAD_ROWS,
            Role::B => QUAD_ROWS,
            Role::TensorMemory => WARP,
        }
    }

    /// One warp's rows of a matrix that is one block high, as a matrix of their own.
    pub(in crate::library) fn of_one_warp(self) -> Self {
        Self { rows: self.rows / self.warps, warps: 1, ..self }
    }

    /// How many 32-bit sums one store can move, if it is a layout of sums.
    pub(in crate::library) fn neighbouring_sums(self) -> Option<u32> {
        match self.role {
            Role::Accumulator => Some(self.run()),
            Role::TensorMemory => Some(4),
            Role::A | Role::B => None,
        }
    }

    /// The elements of one register.
    pub(super) fn per_register(self) -> u32 {
        (32 / self.bits.max(1)).max(1)
    }

    /// How many neighbouring columns are in neighbouring slots.
    fn run(self) -> u32 {
        if self.role == Role::Accumulator { 2 } else { self.per_register() }
    }

    /// The rows and the columns of a block.
    pub(in crate::library) fn block(self) -> [u32; 2] {
        let runs = match self.role {
            Role::Accumulator => QUAD,
            Role::A | Role::B => 2 * QUAD,
            Role::TensorMemory => 1,
        };
        [self.warps * self.warp_rows(), runs * self.run()]
    }

    fn block_slots(self) -> u32 {
        let [rows, columns] = self.block();
        rows * columns / self.threads()
    }

    /// How far a slot's element is from the thread's first.
    pub(super) fn offset(self, slot: u32) -> [u32; 2] {
        let [block_rows, block_columns] = self.block();
        let blocks_across = (self.columns / block_columns).max(1);
        let block = slot / self.block_slots();
        let run = slot % self.block_slots() / self.run();
        let [below, beside] = match self.role {
            Role::Accumulator | Role::A => [run % 2, run / 2],
            Role::B | Role::TensorMemory => [0, run],
        };
        let row = block / blocks_across * block_rows + below * QUAD_ROWS;
        let column = block % blocks_across * block_columns + beside * QUAD * self.run();
        [row, column + slot % self.run()]
    }

    /// The layout of 16-bit elements in which an accumulator's slots keep their positions.
    pub(super) fn narrowed(self) -> Self {
        let role = if self.role == Role::Accumulator { Role::A } else { self.role };
        Self { role, bits: 16, ..self }
    }

    /// `self` if it is whole blocks. Otherwise it reports that, and gives one block.
    #[track_caller]
    pub(super) fn checked(self, k: &Kernel) -> Self {
        /// Far more than a thread has registers for.
        const MOST_SLOTS: u32 = 1 << 16;
        let bits = self.bits;
        let has_legal_bits = k.ensure(
            [4, 8, 16, 32].contains(&bits),
            format_args!("an element has 4, 8, 16 or 32 bits, not {bits}"),
        );
        let legal = if has_legal_bits { self } else { Self { bits: 32, ..self } };
        let [rows, columns] = legal.block();
        let is_whole = |extent: u32, block: u32| extent > 0 && extent.is_multiple_of(block);
        let is_legal = k.ensure(
            is_whole(self.rows, rows) && is_whole(self.columns, columns),
            format_args!("{self} is not made of whole blocks of {rows} by {columns}"),
        ) && k.ensure(
            self.slots() <= MOST_SLOTS,
            format_args!("{self} gives each thread {} elements", self.slots()),
        );
        if is_legal { legal } else { Self { rows, columns, ..legal } }
    }

    /// Of a thread's `registers`, those of some whole blocks, with their layout.
    #[track_caller]
    pub(super) fn part<R: Copy>(
        self,
        registers: &[R],
        rows: Range<u32>,
        columns: Range<u32>,
    ) -> (Self, Vec<R>) {
        let [block_rows, block_columns] = self.block();
        let fits = |range: &Range<u32>, block: u32, extent: u32| {
            let is_whole = range.start.is_multiple_of(block) && range.end.is_multiple_of(block);
            is_whole && range.start < range.end && range.end <= extent
        };
        let is_legal = Kernel::current().ensure(
            fits(&rows, block_rows, self.rows) && fits(&columns, block_columns, self.columns),
            format_args!(
                "rows {rows:?} and columns {columns:?} are not whole blocks of {block_rows} by \
                 {block_columns} within {self}"
            ),
        );
        if !is_legal {
            return (self, registers.to_vec());
        }
        let slots = (0..).step_by(self.per_register() as usize);
        let inside = registers.iter().zip(slots).filter(|&(_, slot)| {
            let [row, column] = self.offset(slot);
            rows.contains(&row) && columns.contains(&column)
        });
        let part = Self { rows: rows.len() as u32, columns: columns.len() as u32, ..self };
        (part, inside.map(|(&register, _)| register).collect())
    }

    /// Of a thread's `registers`, those of one block.
    #[track_caller]
    pub(super) fn block_of<R>(self, registers: &[R], down: u32, across: u32) -> &[R] {
        let [block_rows, block_columns] = self.block();
        let blocks_down = self.rows / block_rows;
        let blocks_across = self.columns / block_columns;
        let exists = Kernel::current().ensure(
            down < blocks_down && across < blocks_across,
            format_args!(
                "there is no block ({down}, {across}) among {blocks_down} by {blocks_across}"
            ),
        );
        let index = if exists { down * blocks_across + across } else { 0 };
        let count = (self.block_slots() / self.per_register()) as usize;
        &registers[index as usize * count..][..count]
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instruction = if self.warps == 1 { "mma" } else { "wgmma" };
        let Self { rows, columns, bits, .. } = *self;
        match self.role {
            Role::Accumulator => write!(f, "`{instruction}`'s accumulator of {rows} by {columns}"),
            Role::A => write!(f, "`{instruction}`'s {bits}-bit A of {rows} by {columns}"),
            Role::B => write!(f, "`{instruction}`'s {bits}-bit B of {rows} by {columns}"),
            Role::TensorMemory => write!(f, "tensor memory of {rows} by {columns}"),
        }
    }
}
