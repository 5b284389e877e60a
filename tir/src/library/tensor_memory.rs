//! The memory in which `tcgen05` keeps accumulators and scales.

use std::ops::{Range, RangeInclusive};

use super::{CtaGroup, Fragment, Layout, Packed, SharedPool, warp_index};
use crate::{Data, Kernel, Modifier, Ptr, Reg, Tensor, Value, ptx};

const LANES: u32 = 128;
const COLUMNS: RangeInclusive<u32> = 32..=512;
/// What one load or store can move.
const MOST_COLUMNS: u32 = 128;

/// A block's allocation of tensor memory: 128 lanes of 32-bit cells.
#[derive(Clone, Copy, Debug)]
#[must_use = "tensor memory must be freed before the block ends"]
pub struct TensorMemory {
    base: Reg<u32>,
    columns: u32,
    group: CtaGroup,
}

impl TensorMemory {
    /// Allocates at least `columns` columns, which is all that the block may allocate. Every thread
    /// of a block of whole warps must execute it, and it synchronises them.
    #[track_caller]
    pub fn allocate(pool: SharedPool, columns: u32) -> Self {
        Self::allocate_for(pool, CtaGroup::One, columns)
    }

    /// As [`allocate`](Self::allocate), for the instructions of `group`. The blocks of a pair get
    /// the same columns. Every thread of their cluster must execute it, and after it any of them may
    /// use the barriers that any block made before it.
    #[track_caller]
    pub fn allocate_for(pool: SharedPool, group: CtaGroup, columns: u32) -> Self {
        let k = pool.kernel;
        let cta_group = group.modifier();
        group.check_launch(k);
        let slot = pool.array::<u32>(1, 4);
        let most = *COLUMNS.end();
        k.ensure(columns <= most, format_args!("tensor memory has {most} columns, not {columns}"));
        let columns = columns.clamp(*COLUMNS.start(), most).next_power_of_two();
        if group == CtaGroup::Two {
            // The peer must have started. Barriers fence themselves, so a relaxed arrival is enough.
            ptx!(k, {
                barrier.cluster.arrive.relaxed;
                barrier.cluster.wait;
            });
        }
        k.attributed(|| {
            k.if_(warp_index(k).eq(0), || {
                ptx!(k, {
                    tcgen05.alloc.{cta_group}.sync.aligned.shared::cta.b32 [slot], columns;
                    tcgen05.relinquish_alloc_permit.{cta_group}.sync.aligned;
                });
            });
        });
        ptx!(k, {
            bar.sync 0;
            tcgen05.fence::after_thread_sync;
        });
        Self { base: slot.load(), columns, group }
    }

    /// The address of a cell. An offset in an instruction, as in `[cell + 4]`, counts columns.
    #[track_caller]
    pub fn cell(self, lane: impl Value<u32>, column: impl Value<u32>) -> Ptr<u32, Tensor> {
        let k = Kernel::current();
        let cell = (self.base + (k.var(lane) << 16) + column).as_ptr();
        k.confine(k.confine(cell, "lane", lane, LANES), "column", column, self.columns)
    }

    /// Reads `count` cells from `column` on into each thread, and waits for them. `warp` is the
    /// warp's index in its warpgroup, and a thread reads the lane `32 * warp + %laneid`.
    #[track_caller]
    pub fn load(self, warp: Reg<u32>, column: impl Value<u32>, count: u32) -> Vec<Reg<f32>> {
        let cells = self.start_load(warp, column, count);
        self.wait_for_loads();
        cells
    }

    /// As [`load`](Self::load), but does not wait. The thread may use the registers at once, and must
    /// [wait](Self::wait_for_loads) before anything overwrites the cells.
    #[track_caller]
    pub fn start_load(self, warp: Reg<u32>, column: impl Value<u32>, count: u32) -> Vec<Reg<f32>> {
        let k = Kernel::current();
        let count = legal_count(&k, "load", count);
        let num = Modifier::from_text(&format!("x{count}"));
        let cells = k.reg_vec::<f32>(count as usize);
        ptx!(k, tcgen05.ld.sync.aligned.32x32b.{num}.b32 &cells, [self.cell(warp * 32, column)]);
        cells
    }

    /// Starts to write 32-bit `values` to the cells that [`load`](Self::load) would read. The warp
    /// must [wait](Self::wait_for_stores) before anything uses the cells.
    #[track_caller]
    pub fn start_store<T: Data>(self, warp: Reg<u32>, column: impl Value<u32>, values: &[Reg<T>]) {
        let k = Kernel::current();
        let count = u32::try_from(values.len()).unwrap_or(u32::MAX);
        if legal_count(&k, "store", count) == count {
            let num = Modifier::from_text(&format!("x{count}"));
            let cells = Vec::from_iter(values.iter().map(|value| value.bitcast::<u32>()));
            ptx!(k, tcgen05.st.sync.aligned.32x32b.{num}.b32 [self.cell(warp * 32, column)], &cells);
        }
    }

    /// As [`load`](Self::load), for any number of `columns`, in [their layout](Layout::tensor_memory).
    #[track_caller]
    pub fn load_fragment(
        self,
        warp: Reg<u32>,
        column: impl Value<u32>,
        columns: u32,
    ) -> Fragment<f32> {
        let k = Kernel::current();
        let mut cells = Vec::new();
        for run in self.runs(&k, columns as usize) {
            cells.extend(self.start_load(warp, k.var(column) + run.start, run.end - run.start));
        }
        self.wait_for_loads();
        let layout = Layout::tensor_memory(columns);
        // With no cells, the mistake has been reported.
        if cells.is_empty() {
            Fragment::filled(&k, layout, 0.0)
        } else {
            Fragment::from_registers(layout, cells)
        }
    }

    /// As [`start_store`](Self::start_store), for a fragment of [its layout](Layout::tensor_memory).
    #[track_caller]
    pub fn store_fragment<T: Data>(
        self,
        warp: Reg<u32>,
        column: impl Value<u32>,
        fragment: &Fragment<T>,
    ) {
        self.store_rows(warp, column, fragment.layout(), fragment.registers());
    }

    /// As [`store_fragment`](Self::store_fragment), with two elements in each column. That is how
    /// `tcgen05.mma` reads an A of 16-bit elements.
    #[track_caller]
    pub fn store_packed<T: Data>(
        self,
        warp: Reg<u32>,
        column: impl Value<u32>,
        packed: &Packed<T>,
    ) {
        self.store_rows(warp, column, packed.layout(), packed.registers());
    }

    #[track_caller]
    fn store_rows<T: Data>(
        self,
        warp: Reg<u32>,
        column: impl Value<u32>,
        layout: Layout,
        cells: &[Reg<T>],
    ) {
        let k = Kernel::current();
        k.ensure(
            layout.rows() == LANES && layout.slots() == layout.columns(),
            format_args!("in tensor memory each thread has a whole row, but not in {layout}"),
        );
        for run in self.runs(&k, cells.len()) {
            self.start_store(
                warp,
                k.var(column) + run.start,
                &cells[run.start as usize..run.end as usize],
            );
        }
    }

    /// `count` columns, cut into the fewest runs that an instruction can move.
    #[track_caller]
    fn runs(self, k: &Kernel, count: usize) -> Vec<Range<u32>> {
        let columns = self.columns;
        let fits = k.ensure(
            count <= columns as usize,
            format_args!("{count} columns do not fit the {columns} that were allocated"),
        );
        let count = if fits { count as u32 } else { 0 };
        let mut runs = Vec::new();
        let mut start = 0;
        while start < count {
            let end = start + (1 << (count - start).min(MOST_COLUMNS).ilog2());
            runs.push(start..end);
            start = end;
        }
        runs
    }

    /// Waits for all of the warp's loads of tensor memory.
    #[track_caller]
    pub fn wait_for_loads(self) {
        ptx!(Kernel::current(), tcgen05.wait::ld.sync.aligned);
    }

    /// Waits for all of the warp's stores to tensor memory.
    #[track_caller]
    pub fn wait_for_stores(self) {
        ptx!(Kernel::current(), tcgen05.wait::st.sync.aligned);
    }

    /// Frees it. Every thread that allocated must execute it, after its own last use has completed.
    /// It synchronises them, so neither block of a pair ends while the other may still signal it.
    #[track_caller]
    pub fn free(self) {
        let k = Kernel::current();
        let cta_group = self.group.modifier();
        ptx!(k, tcgen05.fence::before_thread_sync);
        self.group.synchronize(&k);
        k.attributed(|| {
            k.if_(warp_index(&k).eq(0), || {
                ptx!(k, tcgen05.dealloc.{cta_group}.sync.aligned.b32 self.base, self.columns);
            });
        });
    }
}

/// `count`, if one instruction can move that many columns; or else a count that it can.
#[track_caller]
fn legal_count(k: &Kernel, access: &str, count: u32) -> u32 {
    k.ensure(
        count.is_power_of_two() && count <= MOST_COLUMNS,
        format_args!(
            "a {access} takes a power of two of columns, up to {MOST_COLUMNS}, not {count}"
        ),
    );
    count.clamp(1, MOST_COLUMNS).next_power_of_two()
}
