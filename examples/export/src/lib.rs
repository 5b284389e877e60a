//! The ready GEMM and attention, and a kernel of its own, for callers in C and Python.

use ptx_kernels::Kernels;
use ptx_kernels::attention::Attention;
use ptx_kernels::gemm::{Gemm, Input};
use tir::Half;
use tir::prelude::*;
use tir::runtime::BufferElement;
use tir::runtime::export::{Result, TensorView};

tir::export! {
    library ready;

    from Kernels::new {
        /// `d = a @ b.T`, where `a` is `[m, k]`, `b` is `[n, k]` and `d` is `[m, n]`.
        /// `a` and `b` are float16 or bfloat16. `d` has their type, or is float32.
        fn gemm(a, b, d);

        /// `output = softmax(scale * q @ k.T) @ v`, in float16 or bfloat16.
        /// Each tensor is `[batch, tokens, heads, head size]`, and `k` and `v` may have fewer heads.
        /// The default scale is `1 / sqrt(head size)`.
        fn attention(q, k, v, output, causal = false, scale);
    }

    from vectors {
        /// `y[:n] += a * x[:n]`, in float32.
        exposed saxpy;
    }
}

fn gemm(kernels: &Kernels, a: TensorView, b: TensorView, d: TensorView) -> Result<()> {
    let [m, k] = a.sizes()?;
    let [n, _] = b.sizes()?;
    b.require_shape(&[n, k])?;
    d.require_shape(&[m, n])?;
    let multiply = if is_bf16(a)? { multiply::<bf16> } else { multiply::<f16> };
    multiply(kernels, Gemm::new(m, n, k), [a, b, d])
}

fn multiply<'a, T: Input>(
    kernels: &Kernels,
    problem: Gemm<'a>,
    [a, b, d]: [TensorView<'a>; 3],
) -> Result<()> {
    let a = a.array::<T>()?;
    let b = b.array::<T>()?;
    if d.is::<f32>() {
        Ok(kernels.gemm(problem, a, b, d.array::<f32>()?)?)
    } else {
        Ok(kernels.gemm(problem, a, b, d.array::<T>()?)?)
    }
}

fn attention(
    kernels: &Kernels,
    q: TensorView,
    k: TensorView,
    v: TensorView,
    output: TensorView,
    causal: bool,
    scale: Option<f32>,
) -> Result<()> {
    let [batches, queries, heads, head_size] = q.sizes()?;
    let [_, keys, key_heads, _] = k.sizes()?;
    k.require_shape(&[batches, keys, key_heads, head_size])?;
    v.require_shape(k.shape())?;
    output.require_shape(q.shape())?;
    let problem = Attention::new(queries, keys, heads, head_size);
    let mut problem = problem.batches(batches).key_heads(key_heads).causal(causal);
    if let Some(scale) = scale {
        problem = problem.scale(scale);
    }
    let attend = if is_bf16(q)? { attend::<bf16> } else { attend::<f16> };
    attend(kernels, problem, [q, k, v, output])
}

fn attend<T: Half + BufferElement>(
    kernels: &Kernels,
    problem: Attention,
    [q, k, v, output]: [TensorView; 4],
) -> Result<()> {
    Ok(kernels.attention::<T>(problem, q.array()?, k.array()?, v.array()?, output.array()?)?)
}

/// Which of the two 16-bit floats a tensor has.
fn is_bf16(tensor: TensorView) -> Result<bool> {
    if !tensor.is::<f16>() && !tensor.is::<bf16>() {
        return Err(tensor.wrong_type(&[Modifier::F16, Modifier::Bf16]));
    }
    Ok(tensor.is::<bf16>())
}

fn vectors() -> tir::Result<Module> {
    Module::build("saxpy", |k| {
        let a = k.param::<Reg<f32>>("a");
        let x = k.param::<Ptr<f32>>("x");
        let y = k.param::<Ptr<f32>>("y");
        let n = k.param::<Reg<u32>>("n");
        k.device_entry(Launch::new(n.div_ceil(128), 128), || {
            let i = k.global_index32();
            k.if_(i.lt(n), || (y + i).store((x + i).load() * a + (y + i).load()));
        });
    })
}
