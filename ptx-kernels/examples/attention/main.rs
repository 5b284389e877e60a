//! Forward attention, by the kernel that suits the target.

#[path = "../common/mod.rs"]
mod common;
mod reference;

use common::{Example, Job, Output, random};
use ptx_kernels::Kernels;
use ptx_kernels::attention::Attention;
use reference::{Shape, offsets};
use tir::runtime::{BufferElement, Error, Result};
use tir::{Half, Target, bf16, f16};

/// The most elements of an array, which the reference holds in memory too.
const MOST_ELEMENTS: u128 = 1 << 28;

/// The shape of the problem.
#[derive(clap::Args)]
struct Flags {
    /// The queries of each sequence. If the lengths differ, the problem is ragged.
    #[arg(long, value_delimiter = ',', default_value = "300")]
    queries: Vec<u32>,
    /// The keys of each sequence; as many as its queries by default.
    #[arg(long, value_delimiter = ',')]
    keys: Option<Vec<u32>>,
    /// The heads of Q.
    #[arg(long, default_value_t = 2)]
    heads: u32,
    /// The heads of K and V.
    #[arg(long, default_value_t = 1)]
    key_heads: u32,
    /// The elements of a head: 64 or 128.
    #[arg(long, default_value_t = 128)]
    head_size: u32,
    /// Hide later keys.
    #[arg(long)]
    causal: bool,
    /// Use `f16` in place of `bf16`.
    #[arg(long)]
    f16: bool,
}

fn job<T: Half + BufferElement + Into<f64>>(
    kernels: &Kernels,
    flags: &Flags,
    round: fn(f32) -> T,
    tolerance: f64,
) -> Result<Job> {
    let &Flags { heads, key_heads, head_size, causal, .. } = flags;
    let lengths = [&flags.queries, flags.keys.as_ref().unwrap_or(&flags.queries)];
    let [count, key_count] = lengths.map(Vec::len);
    if count != key_count {
        let counts = format!("`--queries` gives {count} and `--keys` gives {key_count}");
        return Err(Error::Argument(format!("each sequence needs two lengths, but {counts}")));
    }
    let [query_offsets, key_offsets] = lengths.map(|lengths| offsets(lengths));
    let [queries, keys] = [&query_offsets, &key_offsets].map(|offsets| offsets[offsets.len() - 1]);
    let operand = |seed, tokens: u32, heads: u32| {
        let len = u128::from(tokens) * u128::from(heads) * u128::from(head_size);
        if len > MOST_ELEMENTS {
            return Err(Error::Argument(format!("{len} elements are too many for this example")));
        }
        // Scores of this size make some weights much larger than others.
        Ok(Vec::from_iter(random(seed, len as usize).into_iter().map(|x| round(3.0 * x))))
    };
    let q = operand(1, queries, heads)?;
    let k = operand(2, keys, key_heads)?;
    let v = operand(3, keys, key_heads)?;

    let device = kernels.device();
    let ragged = [device.upload(&query_offsets)?, device.upload(&key_offsets)?];
    let problem = if lengths.iter().all(|lengths| **lengths == vec![lengths[0]; count]) {
        Attention::new(lengths[0][0], lengths[1][0], heads, head_size).batches(count as u32)
    } else {
        Attention::new(queries, keys, heads, head_size).ragged(&ragged[0], &ragged[1])
    };
    let problem = problem.key_heads(key_heads).causal(causal);
    // An element that the kernel misses stays NaN, which matches nothing.
    let output = device.upload(&vec![round(f32::NAN); q.len()])?;
    let calls = kernels.prepare(|kernels| {
        let [q, k, v] = [&q, &k, &v].map(|values| device.upload(values));
        kernels.attention(problem, &q?, &k?, &v?, &output)
    })?;

    let outputs = move || {
        let scale = (head_size as f32).sqrt().recip();
        let shape = Shape {
            query_offsets,
            key_offsets,
            heads,
            key_heads,
            head_size,
            is_causal: causal,
            scale,
        };
        let [q, k, v] = [q, k, v].map(|values| Vec::from_iter(values.into_iter().map(T::into)));
        let mut expected = vec![0.0; q.len()];
        shape.attend([&q, &k, &v], &mut expected);
        Ok(vec![Output::exact("output", output.read()?, expected).within(tolerance)])
    };
    Ok(Job { calls, outputs: Box::new(outputs) })
}

fn prepare(kernels: &Kernels, flags: &Flags) -> Result<Job> {
    if flags.f16 {
        job(kernels, flags, f16::from_f32, 2e-3)
    } else {
        job(kernels, flags, bf16::from_f32, 16e-3)
    }
}

const EXAMPLE: Example<Flags> = Example { name: "attention", target: Target::Sm80, prepare };

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}

#[test]
fn it_matches_its_reference_on_each_generation() {
    for (target, flags) in [
        ("sm_80", "--queries 5,5 --keys 0,9 --f16"),
        ("sm_90a", "--queries 5,5 --causal"),
        ("sm_100a", "--queries 3,7 --keys 20,4 --causal"),
    ] {
        let line = format!("--target {target} --device sim --strict --head-size 64 {flags}");
        let verdict = EXAMPLE.run(&line).unwrap();
        assert!(verdict.starts_with(&format!("attention for {target}, direct")), "{verdict}");
        assert!(verdict.contains("all 1280 values match"), "{verdict}");
    }
}

#[test]
fn it_prints_the_kernel_of_the_target() {
    let ptx = EXAMPLE.run("--target sm_90a --emit ptx").unwrap();
    assert!(ptx.contains(".target sm_90a") && ptx.contains("wgmma.mma_async"), "{ptx}");
}

#[test]
fn wrong_flags_are_refused_with_the_reason() {
    for (line, reason) in [
        ("--queries 3 --keys 5,5", "`--queries` gives 1 and `--keys` gives 2"),
        ("--queries 4294967295", "too many for this example"),
        ("--queries 0 --emit ptx", "no kernel to print"),
        ("--target sm_75", "attention needs sm_80 or later, not sm_75"),
    ] {
        let error = EXAMPLE.run(&format!("--device sim {line}")).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
