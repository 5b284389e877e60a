//! The variant for sm_90a: persistent blocks that load by tensor copies and multiply with `wgmma`.

mod frame;
mod shape;

pub(crate) use frame::{Consumer, Frame};
pub(crate) use shape::STEP_ROWS;
pub use shape::Wgmma;
use tir::FindingKind;
use tir::library::{Fragment, Layout};
use tir::prelude::*;
use tir::runtime::{Error, Result, SpanMap};

use super::{Call, Epilogue, Form, Input, Item, Output, Results, Work};

impl Wgmma {
    /// The kernel, as [`Variant::module`](super::Variant::module) describes it. It starts with maps
    /// of A, B and D, whose coordinates are a column, a row and a matrix, and whose boxes are
    /// [`boxes`](Self::boxes).
    pub fn module<T: Input, O: Output>(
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
            let frame = Frame { shape: self, maps, work, form, results: &results };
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

    pub(super) fn maps<'a, T: Input, O: Output>(
        self,
        call: &Call<'a, T, O>,
    ) -> Result<Vec<SpanMap<'a>>> {
        if let Some(reason) = self.fault() {
            return Err(Error::Argument(reason));
        }
        let (a, b, d) = self.boxes::<T, O>();
        Ok(vec![
            call.a.tensor_map([a.rows(), a.columns()], a.swizzle())?,
            call.b.tensor_map([b.rows(), b.columns()], b.swizzle())?,
            call.d.tensor_map([d.rows(), d.columns()], d.swizzle())?,
        ])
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
    let start_turn = |accumulates| {
        let stage = consumer.acquire();
        consumer.start_multiply(stage, [0, 0], sums, accumulates);
        stage
    };
    // The first turn has no sums to add to and no stage to free, so the loop tests for neither.
    let previous = k.var(start_turn(false).index);
    // It counts up to 0, so that its end needs no register and no load.
    let first = (k.var(1) - item.turns).bitcast::<i32>();
    k.for_(range(first, 0).unroll(Unroll::Never), |_| {
        let stage = start_turn(true);
        ptx!(k, wgmma.wait_group.sync.aligned 1);
        consumer.release(previous);
        previous.set(stage.index);
    });
    consumer.hand_over();
    ptx!(k, wgmma.wait_group.sync.aligned 0);
    consumer.release(previous);
}
