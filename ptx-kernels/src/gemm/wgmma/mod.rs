//! The variant for sm_90a: persistent blocks that load by tensor copies and multiply with `wgmma`.

mod frame;
mod shape;

pub(crate) use frame::{Consumer, Frame};
pub(crate) use shape::STEP_ROWS;
pub use shape::Wgmma;
use tir::FindingKind;
use tir::library::{Fragment, Layout};
use tir::prelude::*;

use super::{Epilogue, Form, Input, Item, Output, Results, Work};

impl Wgmma {
    /// The kernel, as [`Variant::module`](super::Variant::module) describes it.
    pub(super) fn module<T: Input, O: Output>(
        self,
        form: Form,
        epilogue: &Epilogue,
    ) -> tir::Result<Module> {
        Module::build("gemm", |k| {
            if let Some(reason) = self.fault() {
                return k.report(FindingKind::Range, reason);
            }
            let maps = ["a", "b", "d"].map(|name| k.param::<TensorMapPtr>(name));
            let work = Work::declare(k, form, self.tile());
            let results = Results::<O>::declare(k, work, epilogue);
            let frame = Frame { shape: self, maps, work, results: &results };
            k.require(work.depth.gt(0), "K must not be 0");
            results.require_aligned();
            frame.launch::<T>(k, |consumer| {
                // A tile's first `wgmma` ignores what they hold, but ptxas before 12.9 serialises
                // every `wgmma` if its accumulators were never written.
                let layout = Layout::wgmma_accumulator(self.warpgroup_rows(), self.tile_n);
                let sums = Fragment::filled(k, layout, 0.0);
                consumer.for_each(|item| {
                    multiply(k, consumer, item, &sums);
                    consumer.store(item, &sums);
                });
            });
        })
    }
}

/// The main loop. Each turn's multiplies are issued before those of the last turn are waited for, so
/// the tensor cores never idle between stages.
fn multiply<T: Input, O: Output>(
    k: &Kernel,
    consumer: &Consumer<T, O>,
    item: Item,
    sums: &Fragment<f32>,
) {
    let reader = consumer.reader;
    let start_turn = |accumulates| {
        let stage = reader.acquire();
        reader.start_multiply(stage, [0, 0], sums, accumulates);
        stage
    };
    // The first turn has no sums to add to and no stage to free, so the loop tests for neither.
    let previous = k.var(start_turn(false));
    // It counts up to 0, so that its end needs no register and no load.
    let first = (k.var(1) - item.turns).bitcast::<i32>();
    k.for_(range(first, 0).unroll(Unroll::Never), |_| {
        let stage = start_turn(true);
        ptx!(k, wgmma.wait_group.sync.aligned 1);
        reader.release(previous);
        previous.set(stage);
    });
    consumer.hand_over();
    ptx!(k, wgmma.wait_group.sync.aligned 0);
    reader.release(previous);
}
