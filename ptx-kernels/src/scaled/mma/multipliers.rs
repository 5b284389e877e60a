//! The two ways to apply scales. In both, a warp has 64 rows and 32 columns.

use tir::library::{Fragment, MmaRing, Multiplier, Packed};
use tir::prelude::*;

use super::ScaleRing;
use crate::scaled::Format;

/// Each block of 16 by 8 of a warp's sums, as its place down and across.
fn blocks() -> impl Iterator<Item = (u32, u32)> {
    (0..4).flat_map(|down| (0..4).map(move |across| (down, across)))
}

/// For `f32` scales. The tensor cores add one stage, which is one block of scales, and the thread
/// adds that to its sums, times the scales. That also keeps the sums at full precision.
pub(super) struct InRegisters<'a> {
    steps: u32,
    ring: ScaleRing,
    sums: &'a Fragment<f32>,
    partial: Fragment<f32>,
    /// The first of the thread's rows.
    row: Reg<u32>,
    /// The next stage's scales, for each of the thread's rows and for B.
    of_a: [[Reg<f32>; 4]; 2],
    of_b: Reg<f32>,
    /// Their products, for this stage.
    factors: [Reg<f32>; 8],
}

impl<'a> InRegisters<'a> {
    pub fn new(
        k: &Kernel,
        operands: MmaRing<u8>,
        ring: ScaleRing,
        sums: &'a Fragment<f32>,
    ) -> Self {
        Self {
            steps: operands.steps(),
            ring,
            sums,
            partial: Fragment::filled(k, operands.layout(), 0.0),
            row: operands.warp_origin()[0] + k.thread_index() % 32 / 4,
            of_a: [k.regs(), k.regs()],
            of_b: k.reg(),
            factors: k.regs(),
        }
    }
}

impl Multiplier<u8> for InRegisters<'_> {
    fn copy(&self, k: &Kernel, stage: Reg<u32>) {
        self.ring.copy(k, stage);
    }

    fn load(&self, k: &Kernel, stage: Reg<u32>) {
        let first = self.ring.of_a(stage, 0, self.row).cast::<f32>();
        first.load_vector_into(&self.of_a[0]);
        (first + 32).load_vector_into(&self.of_a[1]);
        self.of_b.set(self.ring.of_b(stage, 0, k.var(0)).cast().load());
    }

    fn begin(&self, _: &Kernel) {
        for (factor, &scale) in self.factors.iter().zip(self.of_a.as_flattened()) {
            factor.set(scale * self.of_b);
        }
    }

    fn multiply(&self, k: &Kernel, step: u32, a: &Packed<u8>, b: &Packed<u8>) {
        let zeros = [k.var(0.0); 4];
        for (down, across) in blocks() {
            let d = self.partial.block(down, across);
            let c = if step == 0 { &zeros } else { d };
            ptx!(k, mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 d, a.block(down, 0), b.block(across, 0), c);
        }
        if step + 1 < self.steps {
            return;
        }
        for ((sums, terms), factor) in
            self.sums.rows().into_iter().zip(self.partial.rows()).zip(self.factors)
        {
            sums.into_iter().zip(terms).for_each(|(sum, term)| sum.set(term.mul_add(factor, sum)));
        }
    }
}

/// For byte-sized scales, which the instruction applies. It takes those of a row from one lane of a
/// quad that the instruction names, so one register of each lane serves 32 rows.
pub(super) struct InHardware<'a> {
    ring: ScaleRing,
    sums: &'a Fragment<f32>,
    /// The lane's row in each 32 of the warp's rows of A, and in its rows of B.
    rows: [Reg<u32>; 3],
    /// For each sheet, the words of those rows in the next stage, and in this one.
    next: Vec<[Reg<u32>; 3]>,
    current: Vec<[Reg<u32>; 3]>,
}

impl<'a> InHardware<'a> {
    pub fn new(
        k: &Kernel,
        operands: MmaRing<u8>,
        ring: ScaleRing,
        sums: &'a Fragment<f32>,
    ) -> Self {
        let [top, left] = operands.warp_origin();
        let row = k.thread_index() % 4 * 8 + k.thread_index() % 32 / 4;
        let words = || (0..ring.sheets).map(|_| k.regs()).collect();
        Self {
            ring,
            sums,
            rows: [top + row, top + 32 + row, left + row],
            next: words(),
            current: words(),
        }
    }
}

impl Multiplier<u8> for InHardware<'_> {
    fn copy(&self, k: &Kernel, stage: Reg<u32>) {
        self.ring.copy(k, stage);
    }

    fn load(&self, _: &Kernel, stage: Reg<u32>) {
        for (sheet, [upper, lower, of_b]) in (0..).zip(&self.next) {
            upper.set(self.ring.of_a(stage, sheet, self.rows[0]).load());
            lower.set(self.ring.of_a(stage, sheet, self.rows[1]).load());
            of_b.set(self.ring.of_b(stage, sheet, self.rows[2]).load());
        }
    }

    fn begin(&self, _: &Kernel) {
        for (current, &next) in self.current.as_flattened().iter().zip(self.next.as_flattened()) {
            current.set(next);
        }
    }

    fn multiply(&self, k: &Kernel, step: u32, a: &Packed<u8>, b: &Packed<u8>) {
        let format = self.ring.format;
        let (shape, kind, size, per_step) = match format {
            Format::Fp8 | Format::Mxfp8 => {
                (Modifier::M16n8k32, Modifier::KindMxf8f6f4, Modifier::ScaleVec1X, 1)
            }
            Format::Mxfp4 => (Modifier::M16n8k64, Modifier::KindMxf4, Modifier::ScaleVec2X, 2),
            Format::Nvfp4 => (Modifier::M16n8k64, Modifier::KindMxf4nvf4, Modifier::ScaleVec4X, 4),
        };
        let element = format.element_type();
        let stype = format.scale_type();
        let first = step * per_step;
        let words = self.current[first as usize / 4];
        let byte = first as u16 % 4;
        for (down, across) in blocks() {
            let d = self.sums.block(down, across);
            ptx!(k, mma.sync.aligned.{shape}.row.col.{kind}.block_scale.{scale_vec_size = size}
                .f32.{atype = element}.{btype = element}.f32.{stype}
                d, a.block(down, 0), b.block(across, 0), d,
                words[down as usize / 2], {byte, down as u16 % 2}, words[2], {byte, across as u16});
        }
    }
}
