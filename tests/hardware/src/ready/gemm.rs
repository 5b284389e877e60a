//! Products of `f16` and `bf16` matrices.

use ptx_kernels::Kernels;
use ptx_kernels::gemm::{self, Epilogue, Gemm, Input, Mma, Variant};
use tir::prelude::*;

use super::Ready;
use super::problem::{Matrix, Number, Problem, Size, Work, dot, product, reader, result};
use crate::cublas::{Kind, Product};
use crate::examples::Result;

const SMALL: [u32; 3] = [264, 136, 72];
const LARGE: [u32; 3] = [8192; 3];

pub const CASES: &[Ready] = &[
    Ready::new("gemm_bf16", 80, |it, size| gemm::<bf16>(it, size.pick(SMALL, LARGE), Way::Plain)),
    Ready::new("gemm_f16", 80, |it, size| gemm::<f16>(it, size.pick(SMALL, LARGE), Way::Plain)),
    Ready::new("gemm_mma", 80, |it, size| gemm::<bf16>(it, size.pick(SMALL, LARGE), Way::Mma)),
    Ready::new("gemm_unaligned", 80, |it, size| {
        gemm::<bf16>(it, size.pick([70, 35, 45], [4095; 3]), Way::Plain)
    }),
    Ready::new("gemm_split_k", 80, |it, size| {
        gemm::<bf16>(it, size.pick([40, 72, 264], [256, 1024, 65536]), Way::Split(size))
    }),
    Ready::new("gemm_batches", 80, |it, size| {
        gemm::<bf16>(it, size.pick([72, 40, 72], [2048; 3]), Way::Batches(size.pick(3, 16)))
    }),
    Ready::new("gemm_groups", 80, |it, size| {
        gemm::<bf16>(
            it,
            size.pick([200, 40, 72], [32768, 4096, 4096]),
            Way::Groups(size.pick(3, 8)),
        )
    }),
    Ready::new("gemm_epilogue", 80, |it, size| {
        gemm::<bf16>(it, size.pick(SMALL, LARGE), Way::BiasAndRelu)
    }),
];

#[derive(Clone, Copy)]
enum Way {
    Plain,
    /// On the kernel that every target has.
    Mma,
    /// A large problem is split unasked.
    Split(Size),
    Batches(u32),
    /// Of growing sizes.
    Groups(u32),
    BiasAndRelu,
}

fn gemm<T: Input + Number>(
    kernels: &Kernels,
    size @ [m, n, k]: [u32; 3],
    way: Way,
) -> Result<Problem> {
    let batches = if let Way::Batches(count) = way { count } else { 1 };
    let groups = if let Way::Groups(count) = way { count } else { 1 };
    let a = Matrix::<T>::random(kernels, 1, batches * m, k)?;
    let b = Matrix::<T>::random(kernels, 2, batches * groups * n, k)?;
    let d = result::<T>(kernels, batches * m, n)?;
    let bias = Matrix::<f32>::random(kernels, 3, 1, n)?;
    let offsets = Vec::from_iter((0..=groups).map(|group| m * group * group / (groups * groups)));
    let offsets_buffer = kernels.device().upload(&offsets)?;

    let plain = Gemm::new(m, n, k).batches(batches);
    let problem = match way {
        Way::Plain | Way::Batches(_) | Way::Split(Size::Large) => plain,
        Way::Split(Size::Small) => plain.split_k(2),
        Way::Groups(_) => plain.groups(&offsets_buffer),
        Way::Mma => {
            let size = gemm::Size::new(m, n, k).batches(batches);
            plain.variant(Variant::Mma(Mma::choose(
                kernels.target(),
                size,
                kernels.multiprocessors(),
            )))
        }
        Way::BiasAndRelu => {
            let epilogue = Epilogue::new(|k| {
                let bias = k.param::<Ptr<f32>>("bias");
                move |_, sum, at| (sum + (bias + at.column).load()).max(0.0)
            })?;
            plain.epilogue(&epilogue).operand(&bias.buffer)
        }
    };
    let calls = kernels.prepare(|it| it.gemm(problem, &a.buffer, &b.buffer, &d))?;

    let matrices = [a.buffer.address(), b.buffer.address(), d.address()];
    let kind = Kind::Dense { ty: T::MODIFIER, batches };
    let is_in_cublas = !matches!(way, Way::Groups(_) | Way::BiasAndRelu);
    let expected = move |row: usize| {
        let group = offsets.partition_point(|&start| start as usize <= row % m as usize) - 1;
        let first = (row / m as usize + group) * n as usize;
        let left = Vec::from_iter(a.row(row));
        let finish = |(bias, right): (f64, usize)| match (way, dot(&left, b.row(right))) {
            (Way::BiasAndRelu, sum) => (sum + bias).max(0.0),
            (_, sum) => sum,
        };
        bias.row(0).zip(first..).map(finish).collect()
    };
    Ok(Problem {
        shape: match way {
            Way::Batches(count) => format!("{count} of {m}x{n}x{k}"),
            Way::Groups(count) => format!("{m}x{n}x{k} as {count} groups"),
            _ => format!("{m}x{n}x{k}"),
        },
        calls,
        work: Work::Operations(product([2, batches, m, n, k])),
        yardstick: is_in_cublas.then_some(Product { kind, size, matrices }),
        rows: (batches * m) as usize,
        read: reader(d),
        expected: Box::new(expected),
        tolerance: 0.005,
    })
}
