//! Matrices in registers that know their layout.

mod layout;
mod packed;
mod places;
mod wgmma;

use std::collections::BTreeMap;
use std::ops::Range;

pub use layout::Layout;
use layout::Role;
pub use packed::Packed;
pub(super) use places::Places;

use super::{Tile, Word};
use crate::{Data, Half, Kernel, Reg, Value};

/// A thread's share of a matrix with one element in each register, such as an accumulator.
///
/// Like a [`Reg`], it is a handle: a clone or a [part](Self::part) names the same registers.
#[derive(Clone, Debug)]
pub struct Fragment<T> {
    layout: Layout,
    registers: Vec<Reg<T>>,
}

/// `layout` if it is legal and needs as many `registers`. Otherwise it reports that, and gives a
/// pair that does fit.
#[track_caller]
fn fitted<T: Data>(layout: Layout, registers: Vec<Reg<T>>) -> (Layout, Vec<Reg<T>>) {
    let k = Kernel::current();
    let legal = layout.checked(&k);
    let needed = (legal.slots() / legal.per_register()) as usize;
    let given = registers.len();
    let fits = legal == layout
        && k.ensure(given == needed, format_args!("{layout} has {needed} registers, not {given}"));
    (legal, if fits { registers } else { k.reg_vec(needed) })
}

impl<T: Data> Fragment<T> {
    /// New registers that all hold `value`.
    #[track_caller]
    pub fn filled(k: &Kernel, layout: Layout, value: impl Value<T>) -> Self {
        let layout = layout.checked(k);
        let registers: Vec<_> =
            k.attributed(|| (0..layout.slots()).map(|_| k.var(value)).collect());
        Self::from_registers(layout, registers)
    }

    /// Registers that are already in the order of `layout`'s slots.
    #[track_caller]
    pub fn from_registers(layout: Layout, registers: impl Into<Vec<Reg<T>>>) -> Self {
        let is_legal = Kernel::current().ensure(
            layout.bits == 32,
            format_args!("{layout} has several elements in a register, so it is a `Packed`"),
        );
        let layout = if is_legal { layout } else { Layout::tensor_memory(1) };
        let registers = if is_legal { registers.into() } else { Kernel::current().reg_vec(1) };
        let (layout, registers) = fitted(layout, registers);
        Self { layout, registers }
    }

    /// Loads the part of `tile` that starts at `row` and `column`, an element at a time.
    #[track_caller]
    pub fn load(
        layout: Layout,
        tile: Tile<T>,
        row: impl Value<u32>,
        column: impl Value<u32>,
    ) -> Self {
        let k = Kernel::current();
        let layout = layout.checked(&k);
        let registers = k.attributed(|| {
            let mut places = Places::of_origin(layout, tile, k.var(row), k.var(column));
            (0..layout.slots())
                .map(|slot| places.at(layout.offset(slot)).load())
                .collect::<Vec<_>>()
        });
        Self::from_registers(layout, registers)
    }

    /// Stores it to the part of `tile` that starts at `row` and `column`, an element at a time.
    #[track_caller]
    pub fn store(&self, tile: Tile<T>, row: impl Value<u32>, column: impl Value<u32>) {
        let k = Kernel::current();
        k.attributed(|| {
            let mut places = Places::of_origin(self.layout, tile, k.var(row), k.var(column));
            self.elements().for_each(|(value, offset)| places.at(offset).store(value));
        });
    }

    /// Its layout.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Its registers, in the order of their slots. That is how `wgmma` and `tcgen05.st` take them.
    pub fn registers(&self) -> &[Reg<T>] {
        &self.registers
    }

    /// The registers of one block, as `mma` takes them. Both indices count blocks.
    #[track_caller]
    pub fn block(&self, down: u32, across: u32) -> &[Reg<T>] {
        self.layout.block_of(&self.registers, down, across)
    }

    /// Some whole blocks, in the same registers. Both ranges count elements.
    #[track_caller]
    pub fn part(&self, rows: Range<u32>, columns: Range<u32>) -> Self {
        let (layout, registers) = self.layout.part(&self.registers, rows, columns);
        Self { layout, registers }
    }

    /// Each register, with the constant rows and columns from the thread's
    /// [origin](Layout::origin) to its element.
    pub fn elements(&self) -> impl Iterator<Item = (Reg<T>, [u32; 2])> {
        self.registers.iter().zip(0..).map(|(&register, slot)| (register, self.layout.offset(slot)))
    }

    /// Visits each register with its element's row and column. `set` changes it in place.
    #[track_caller]
    pub fn for_each(&self, mut visit: impl FnMut(Reg<T>, Reg<u32>, Reg<u32>)) {
        let [row, column] = self.layout.origin(&Kernel::current());
        for (register, [down, right]) in self.elements() {
            visit(register, row + down, column + right);
        }
    }

    /// A fragment of what `convert` makes of each element, its row and its column.
    #[track_caller]
    pub fn map<U: Data>(
        &self,
        mut convert: impl FnMut(Reg<T>, Reg<u32>, Reg<u32>) -> Reg<U>,
    ) -> Fragment<U> {
        let k = Kernel::current();
        let [row, column] = self.layout.origin(&k);
        let mut registers = Vec::new();
        for (register, [down, right]) in self.elements() {
            // A copy, because `convert` may give one register for several elements.
            registers.push(k.var(convert(register, row + down, column + right)));
        }
        Fragment { layout: self.layout, registers }
    }

    /// For each row that the thread has a share of, from the top, its registers from the left.
    pub fn rows(&self) -> Vec<Vec<Reg<T>>> {
        let mut rows = BTreeMap::<u32, Vec<Reg<T>>>::new();
        for (register, [down, _]) in self.elements() {
            rows.entry(down).or_default().push(register);
        }
        rows.into_values().collect()
    }

    /// Combines the thread's own elements of each of its [rows](Self::rows).
    #[track_caller]
    pub fn fold_rows(&self, combine: impl Fn(Reg<T>, Reg<T>) -> Reg<T>) -> Vec<Reg<T>> {
        let k = Kernel::current();
        let mut folded = Vec::new();
        for row in self.rows() {
            let first = k.var(row[0]);
            folded.push(row[1..].iter().fold(first, |sum, &next| combine(sum, next)));
        }
        folded
    }

    /// Combines all the elements of each of the thread's [rows](Self::rows), other threads' too. The
    /// whole warp must execute it.
    #[track_caller]
    pub fn reduce_rows(&self, combine: impl Fn(Reg<T>, Reg<T>) -> Reg<T>) -> Vec<Reg<T>>
    where
        T: Word,
    {
        let mut rows = self.fold_rows(&combine);
        for row in &mut rows {
            *row = self.layout.across_row(*row, &combine);
        }
        rows
    }

    /// Adds `a` times the transpose of `b`, with an `mma` for each block and each 32 bytes of K.
    #[track_caller]
    pub fn multiply_add<E: Data>(&self, a: &Packed<E>, b: &Packed<E>) {
        let k = Kernel::current();
        let own = self.layout;
        let depth = a.layout().columns();
        let bits = a.layout().bits;
        let fits = own == Layout::mma_accumulator(own.rows(), own.columns())
            && a.layout() == Layout::mma_a(own.rows(), depth, bits)
            && b.layout() == Layout::mma_b(own.columns(), depth, bits);
        let [of_a, of_b] = [a, b].map(Packed::layout);
        if !k.ensure(fits, format_args!("{of_a} and {of_b} cannot be multiplied into {own}")) {
            return;
        }
        let [rows, columns] = own.block();
        let step = of_a.block()[1];
        let sum = T::MODIFIER;
        let factor = packed::factor_type::<E>();
        let opcode =
            format!("mma.sync.aligned.m{rows}n{columns}k{step}.row.col{sum}{factor}{factor}{sum}");
        for inner in 0..depth / step {
            for down in 0..own.rows() / rows {
                for across in 0..own.columns() / columns {
                    let sums = self.block(down, across);
                    let operands = (sums, a.block(down, inner), b.block(across, inner), sums);
                    k.instruction(&opcode, operands);
                }
            }
        }
    }
}

impl Fragment<f32> {
    /// Rounds it to `f16` or `bf16`. No element changes threads: an accumulator becomes the A of
    /// the next `mma` or `wgmma`, and a row of tensor memory stays a row.
    #[track_caller]
    pub fn narrow<E: Half>(&self) -> Packed<E> {
        Kernel::current().ensure(
            [Role::Accumulator, Role::TensorMemory].contains(&self.layout.role),
            format_args!("only sums are narrowed, not {}", self.layout),
        );
        let mut registers = Vec::new();
        for neighbours in self.registers.chunks_exact(2) {
            registers.push(Reg::<E::Pair>::pack(neighbours[0], neighbours[1]).bitcast());
        }
        Packed::from_registers(self.layout.narrowed(), registers)
    }
}
