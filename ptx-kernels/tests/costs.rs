//! On aligned sizes, the kernels have no bank conflict and waste no sector.

mod support;

use ptx_kernels::Kernels;
use ptx_kernels::attention::Attention;
use ptx_kernels::decode::{Decode, PagedCache};
use ptx_kernels::gemm::{Gemm, Output};
use ptx_kernels::rows::{Element, Rows};
use ptx_kernels::scaled::{Format, ScaledGemm};
use tir::runtime::profile::{Counts, Profile};
use tir::runtime::{Buffer, BufferElement, Result, Simulator};
use tir::{Target, bf16};

fn zeros<T: BufferElement>(kernels: &Kernels, len: u32) -> Result<Buffer<T>> {
    kernels.device().zeros(len as usize)
}

/// With few multiprocessors, a small problem gets the tiles of a large one.
fn profiles(target: Target, call: impl Fn(&Kernels) -> Result<()>) -> Vec<Profile> {
    let device = Simulator::new().architecture(target).checks(false).profile(true).open();
    call(&Kernels::new(&device).with_target(target).with_multiprocessors(2)).unwrap();
    device.take_profiles()
}

/// Asserts that there is no bank conflict, and that only these `opcodes` waste sectors. It gives
/// the totals of each launch.
#[track_caller]
fn assert_ideal_but_for(profiles: &[Profile], opcodes: &[&str]) -> Vec<Counts> {
    for profile in profiles {
        for line in profile.lines.iter().filter(|line| line.counts.excess() > 0) {
            let is_excused = opcodes.contains(&line.text.split(' ').next().unwrap());
            assert!(is_excused && line.worst_conflict.is_none(), "{profile}");
        }
    }
    profiles.iter().map(|profile| profile.totals).collect()
}

#[track_caller]
fn assert_ideal(profiles: &[Profile]) -> Vec<Counts> {
    assert_ideal_but_for(profiles, &[])
}

fn gemm<O: Output>(target: Target, [m, n, k]: [u32; 3], splits: u32) {
    let totals = assert_ideal(&profiles(target, |kernels| {
        let a = zeros::<bf16>(kernels, m * k)?;
        let b = zeros::<bf16>(kernels, n * k)?;
        kernels.gemm(Gemm::new(m, n, k).split_k(splits), &a, &b, &zeros::<O>(kernels, m * n)?)
    }));
    assert_eq!(totals[0].tensor_flops, 2 * u64::from(m * n * k), "{target}");
    assert!(totals[0].bytes_copied >= u64::from(2 * (m + n) * k), "{target}");
}

#[test]
fn gemms() {
    for target in [Target::Sm80, Target::Sm90a, Target::Sm100a, Target::Sm120] {
        gemm::<bf16>(target, [256, 256, 128], 1);
        gemm::<f32>(target, [128, 128, 128], 1);
        gemm::<bf16>(target, [128, 128, 256], 2);
    }
}

#[test]
fn grouped_gemms() {
    for target in [Target::Sm80, Target::Sm90a, Target::Sm100a] {
        let totals = assert_ideal(&profiles(target, |kernels| {
            let offsets = kernels.device().upload(&[0_u32, 256, 512])?;
            let a = zeros::<bf16>(kernels, 512 * 64)?;
            let b = zeros::<bf16>(kernels, 2 * 128 * 64)?;
            let d = zeros::<bf16>(kernels, 512 * 128)?;
            kernels.gemm(Gemm::new(512, 128, 64).groups(&offsets), &a, &b, &d)
        }));
        assert_eq!(totals[0].tensor_flops, 2 * 512 * 128 * 64, "{target}");
    }
}

fn scaled(target: Target, format: Format) -> Vec<Profile> {
    let [m, n, k] = [256; 3];
    let problem = ScaledGemm::new(format, m, n, k);
    let profiles = profiles(target, |kernels| {
        let a = zeros::<u8>(kernels, m * format.row_bytes(k))?;
        let b = zeros::<u8>(kernels, n * format.row_bytes(k))?;
        let d = zeros::<bf16>(kernels, m * n)?;
        let counts = [problem.a_scales().count(), problem.b_scales().count()];
        if format == Format::Fp8 {
            let [a_scales, b_scales] = counts.map(|count| zeros::<f32>(kernels, count as u32));
            return kernels.scaled_gemm(problem, &a, &a_scales?, &b, &b_scales?, &d);
        }
        let [a_scales, b_scales] = counts.map(|count| zeros::<u8>(kernels, count as u32));
        kernels.scaled_gemm(problem, &a, &a_scales?, &b, &b_scales?, &d)
    });
    assert_eq!(profiles[0].totals.tensor_flops, 2 * u64::from(m * n * k), "{target}, {format}");
    profiles
}

#[test]
fn scaled_gemms() {
    for target in [Target::Sm100a, Target::Sm120a] {
        for format in [Format::Mxfp8, Format::Mxfp4, Format::Nvfp4] {
            assert_ideal(&scaled(target, format));
        }
    }
}

/// The scales of FP8 are row-major, so those that one block of K needs are a row apart.
#[test]
fn fp8_gemms_waste_sectors_only_on_their_scales() {
    for target in [Target::Sm89, Target::Sm90a, Target::Sm100a] {
        assert_ideal_but_for(
            &scaled(target, Format::Fp8),
            &["ld.global.b32", "cp.async.ca.shared.global"],
        );
    }
}

#[test]
fn attention() {
    let tokens = 256;
    for target in [Target::Sm80, Target::Sm90a, Target::Sm100a] {
        for (head_size, is_causal) in [(64, false), (128, true)] {
            let totals = assert_ideal(&profiles(target, |kernels| {
                let x = zeros::<bf16>(kernels, tokens * head_size)?;
                let out = zeros::<bf16>(kernels, tokens * head_size)?;
                let problem = Attention::new(tokens, tokens, 1, head_size).causal(is_causal);
                kernels.attention(problem, &x, &x, &x, &out)
            }));
            assert!(totals[0].tensor_flops >= u64::from(2 * tokens * tokens * head_size));
        }
    }
}

/// Before its loop, a block loads its queries straight into the layout of `mma`, 16 bytes of a row
/// at a time.
#[test]
fn decoding_wastes_sectors_only_on_its_queries() {
    let [heads, page_size, pages] = [16, 64, 4];
    for (head_size, splits) in [(64, 1), (128, 1), (128, 2)] {
        let profiles = profiles(Target::Sm80, |kernels| {
            let keys = zeros::<bf16>(kernels, pages * page_size * head_size)?;
            let cache = PagedCache {
                keys: &keys,
                values: &keys,
                page_size,
                table: &kernels.device().upload(&[2_u32, 0, 3, 1])?,
                pages_per_sequence: pages,
                lengths: &kernels.device().upload(&[pages * page_size])?,
            };
            let queries = zeros::<bf16>(kernels, heads * head_size)?;
            let out = zeros::<bf16>(kernels, heads * head_size)?;
            let problem = Decode::new(1, heads, head_size).key_heads(1).splits(splits);
            kernels.decode_attention(problem, &queries, cache, &out)
        });
        let totals = assert_ideal_but_for(&profiles, &["ld.global.b32"]);
        assert!(totals[0].bytes_copied >= u64::from(4 * pages * page_size * head_size));
    }
}

fn rows_of<T: Element>(count: u32, columns: u32) {
    let rows = Rows::new(count, columns);
    let totals = assert_ideal(&profiles(Target::Sm90a, |kernels| {
        let x = zeros::<T>(kernels, count * columns)?;
        let out = zeros::<T>(kernels, count * columns)?;
        let weight = zeros::<T>(kernels, columns)?;
        kernels.rms_norm(rows, 0.1, &x, &weight, &out)?;
        kernels.layer_norm(rows, 0.1, &x, &weight, &weight, &out)?;
        kernels.softmax(rows, &x, &out)?;
        let codes = zeros::<u8>(kernels, count * columns)?;
        kernels.swiglu_fp8(rows, &x, &x, &codes, &zeros::<f32>(kernels, count * columns / 128)?)
    }));
    // Each of the four reads a matrix, and then writes or reads another.
    let bytes: u64 = totals.iter().map(|counts| 32 * counts.global_sectors).sum();
    assert!(bytes >= 8 * u64::from(count * columns) * size_of::<T>() as u64);
}

#[test]
fn rows() {
    for (count, columns) in [(32, 128), (8, 1024), (2, 8192), (1, 1 << 17)] {
        rows_of::<bf16>(count, columns);
        rows_of::<f32>(count, columns);
    }
}
