//! The [mutation test](tests::mutation) of every kernel.
//!
//! The problems are just large enough that a block has several items, and every ring wraps. A sweep
//! tries every mutant, and the test command a sample.

mod support;

use ptx_kernels::Kernels;
use ptx_kernels::attention::Attention;
use ptx_kernels::decode::{Decode, PagedCache};
use ptx_kernels::gemm::{Gemm, Mma, Tcgen05, Variant, Wgmma};
use ptx_kernels::rows::Rows;
use ptx_kernels::scaled::{Format, ScaleLayout, ScaledGemm};
use tests::mutation::{self, Harmless};
use tir::library::CtaGroup;
use tir::runtime::{Buffer, Device, Result, Simulator};
use tir::{Target, bf16};

/// Outside a sweep, one mutant in so many is tried.
const SAMPLE: usize = 7;

/// The instructions of one opcode that are harmless for one reason.
type Group = (&'static str, &'static [usize], &'static str);

/// `call` gets the kernels for `target`, with grids of at most so many `blocks`.
#[track_caller]
fn check(target: Target, blocks: u32, harmless: &[Group], call: impl Fn(&Kernels) -> Result<()>) {
    let each = |&(opcode, ordinals, reason): &Group| {
        ordinals.iter().map(move |&ordinal| (opcode, ordinal, reason))
    };
    let harmless: Vec<Harmless> = harmless.iter().flat_map(each).collect();
    let run = |device: &Device| {
        call(&Kernels::new(device).with_target(target).with_multiprocessors(blocks))?;
        Ok(device.synchronize()?)
    };
    let step = if support::is_sweep() { 1 } else { SAMPLE };
    let simulator = Simulator::new().architecture(target);
    mutation::assert_mutants_are_reported(&simulator, step, run, &harmless);
}

/// Random values, since two stores of one value are no race.
fn halves(kernels: &Kernels, len: u32) -> Result<Buffer<bf16>> {
    let values = support::random(len.into(), len as usize).into_iter().map(bf16::from_f32);
    kernels.device().upload(&Vec::from_iter(values))
}

fn gemm(kernels: &Kernels, [m, n, k]: [u32; 3], variant: Variant) -> Result<()> {
    let a = halves(kernels, m * k)?;
    let b = halves(kernels, n * k)?;
    kernels.gemm(Gemm::new(m, n, k).split_k(1).variant(variant), &a, &b, &halves(kernels, m * n)?)
}

fn scaled(kernels: &Kernels, format: Format, [m, n, k]: [u32; 3]) -> Result<()> {
    let problem = ScaledGemm::new(format, m, n, k);
    let device = kernels.device();
    let bytes = |len: usize, codes: std::ops::Range<u8>| {
        let mut random = fastrand::Rng::with_seed(len as u64);
        device.upload(&Vec::from_iter((0..len).map(|_| random.u8(codes.clone()))))
    };
    let a = bytes((m * format.row_bytes(k)) as usize, 0..0x48)?;
    let b = bytes((n * format.row_bytes(k)) as usize, 0..0x48)?;
    let d = halves(kernels, m * n)?;
    if format == Format::Fp8 {
        let scales = |layout: ScaleLayout| device.upload(&support::random(1, layout.count()));
        let a_scales = scales(problem.a_scales())?;
        return kernels.scaled_gemm(problem, &a, &a_scales, &b, &scales(problem.b_scales())?, &d);
    }
    let scales = |layout: ScaleLayout| bytes(layout.count(), 0x70..0x7f);
    let a_scales = scales(problem.a_scales())?;
    kernels.scaled_gemm(problem, &a, &a_scales, &b, &scales(problem.b_scales())?, &d)
}

/// Each head is a piece of work. Some have many turns, and some have one.
fn attention(kernels: &Kernels, queries: u32, many_keys: u32) -> Result<()> {
    [(many_keys, 2), (100, 4)].into_iter().try_for_each(|(keys, heads)| {
        let q = halves(kernels, queries * heads * 64)?;
        let kv = halves(kernels, 2 * keys * heads * 64)?;
        let [k, v] = [kv.slice(..kv.len() / 2)?, kv.slice(kv.len() / 2..)?];
        let out = halves(kernels, queries * heads * 64)?;
        kernels.attention(Attention::new(queries, keys, heads, 64).scale(8.0), &q, &k, &v, &out)
    })
}

/// One sequence, in one page.
fn decode(kernels: &Kernels, length: u32, splits: u32) -> Result<()> {
    let keys = halves(kernels, length * 64)?;
    let values = halves(kernels, length * 64 + 8)?.slice(8..)?;
    let table = kernels.device().upload(&[0_u32])?;
    let lengths = kernels.device().upload(&[length])?;
    let cache = PagedCache {
        keys: &keys,
        values: &values,
        page_size: length,
        table: &table,
        pages_per_sequence: 1,
        lengths: &lengths,
    };
    let problem = Decode::new(1, 4, 64).key_heads(1).splits(splits);
    kernels.decode_attention(problem, &halves(kernels, 256)?, cache, &halves(kernels, 256)?)
}

fn norms_and_softmax(kernels: &Kernels, columns: u32) -> Result<()> {
    let rows = Rows::new(1, columns);
    let x = halves(kernels, columns)?;
    let out = halves(kernels, columns)?;
    kernels.rms_norm(rows, 1e-5, &x, &x, &out)?;
    kernels.layer_norm(rows, 1e-5, &x, &x, &x, &out)?;
    kernels.softmax(rows, &x, &out)
}

const WGMMA_FENCE: &str = "wgmma.fence.sync.aligned";
const BEFORE: &str = "tcgen05.fence::before_thread_sync";
const AFTER: &str = "tcgen05.fence::after_thread_sync";
const ACQUIRE: &str = "fence.acquire.sync_restrict::shared::cluster.cluster";
const WAIT_LD: &str = "tcgen05.wait::ld.sync.aligned";

const LAST_COLLECTIVE: &str = "it frees a collective's shared memory, and none follows";
const COLLECTIVE_FILL: &str = "the tile is filled by `stmatrix`, which is the whole warp's";
const SAME_SUMS: &str = "only multiplies of one shape have touched the sums since the last fence";
const FENCED_TWICE: &str = "the multiplier fences after each of two waits, and either will do";
const COVERED_LOAD: &str = "a thread may use what it has loaded, and a later wait covers the load";
const ALL_WAITED_FOR: &str = "every operation has been waited for, and `dealloc` is synchronous";
const NO_SHARED_MEMORY: &str = "the barrier guards an accumulator, which is not in shared memory";

const UNREAD_COPIES: Group =
    ("cp.async.wait_all", &[1], "nothing reads the copies that are still in flight at the end");
const AFTER_ALLOCATION: Group = (AFTER, &[1], "each role has a fence of its own after this one");
const OWN_ANSWER: Group = (
    "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster",
    &[2],
    "with one block, the thread that has read this answer asks the next question, and fences then",
);
const BEFORE_FREEING: Group = (BEFORE, &[2], ALL_WAITED_FOR);

#[test]
fn gemm_with_mma() {
    let variant = Variant::Mma(Mma::new([64, 64, 32], [2, 2], 3));
    check(Target::Sm80, 1, &[UNREAD_COPIES], |it| gemm(it, [64, 128, 168], variant));
}

const WGMMA_GEMM: [Group; 2] =
    [(WGMMA_FENCE, &[2], SAME_SUMS), ("bar.warp.sync", &[2], COLLECTIVE_FILL)];

#[test]
fn gemm_with_wgmma_in_a_cluster() {
    let variant = Variant::Wgmma(Wgmma::new([128, 64]).paired().with_stages(2));
    check(Target::Sm90a, 2, &WGMMA_GEMM, |it| gemm(it, [256, 192, 136], variant));
}

#[test]
fn gemm_with_warpgroups_that_take_turns() {
    let variant = Variant::Wgmma(Wgmma::new([64, 64]).ping_pong().with_stages(2));
    check(Target::Sm90a, 1, &WGMMA_GEMM, |it| gemm(it, [64, 384, 136], variant));
}

#[test]
fn gemm_with_tcgen05() {
    let variant = Variant::Tcgen05(Tcgen05::new(CtaGroup::One, 64).with_stages(2));
    let harmless = [OWN_ANSWER, AFTER_ALLOCATION, (AFTER, &[3, 4], FENCED_TWICE), BEFORE_FREEING];
    check(Target::Sm100a, 1, &harmless, |it| gemm(it, [128, 448, 72], variant));
}

#[test]
fn gemm_with_tcgen05_in_pairs() {
    let variant = Variant::Tcgen05(Tcgen05::new(CtaGroup::Two, 64).with_stages(2));
    let harmless = [
        (
            "fence.mbarrier_init.release.cluster",
            &[1, 2][..],
            "the next barriers' fence covers these",
        ),
        (ACQUIRE, &[1, 5], NO_SHARED_MEMORY),
        AFTER_ALLOCATION,
        (AFTER, &[3, 4], FENCED_TWICE),
        BEFORE_FREEING,
    ];
    check(Target::Sm100a, 2, &harmless, |it| gemm(it, [256, 448, 72], variant));
}

#[test]
fn fp8_with_mma() {
    check(Target::Sm89, 1, &[UNREAD_COPIES], |it| scaled(it, Format::Fp8, [16, 16, 656]));
}

#[test]
fn nvfp4_with_mma() {
    check(Target::Sm120a, 1, &[UNREAD_COPIES], |it| scaled(it, Format::Nvfp4, [16, 16, 1056]));
}

#[test]
fn fp8_with_wgmma() {
    let harmless = [("bar.warp.sync", &[2, 4, 6, 8][..], COLLECTIVE_FILL)];
    check(Target::Sm90a, 1, &harmless, |it| scaled(it, Format::Fp8, [100, 392, 400]));
}

#[test]
fn fp8_with_tcgen05() {
    let harmless = [
        OWN_ANSWER,
        AFTER_ALLOCATION,
        (WAIT_LD, &[1], COVERED_LOAD),
        (AFTER, &[3, 4], FENCED_TWICE),
        BEFORE_FREEING,
    ];
    check(Target::Sm100a, 148, &harmless, |it| scaled(it, Format::Fp8, [128, 768, 144]));
}

#[test]
fn mxfp8_with_tcgen05() {
    let harmless = [OWN_ANSWER, AFTER_ALLOCATION, (AFTER, &[3, 4], FENCED_TWICE), BEFORE_FREEING];
    check(Target::Sm100a, 148, &harmless, |it| scaled(it, Format::Mxfp8, [128, 768, 144]));
}

#[test]
fn attention_with_mma() {
    let harmless = [
        UNREAD_COPIES,
        ("bar.warp.sync", &[1], "the tile was read by `ldmatrix`, which is the whole warp's"),
    ];
    check(Target::Sm80, 1, &harmless, |it| attention(it, 40, 300));
}

#[test]
fn attention_with_wgmma() {
    let harmless = [
        (
            WGMMA_FENCE,
            &[3][..],
            "the fence of the scores, just before, covers the weights and the sums",
        ),
        ("bar.warp.sync", &[3], COLLECTIVE_FILL),
        (
            "bar.sync",
            &[3],
            "it only takes the rotation's last arrival, so that no barrier is left half full",
        ),
    ];
    check(Target::Sm90a, 1, &harmless, |it| attention(it, 128, 400));
}

#[test]
fn attention_with_tcgen05() {
    let taken = "the last weights of the piece before came after its scores were taken";
    let harmless = [
        AFTER_ALLOCATION,
        ("bar.warp.sync", &[1], "every lane has arrived at an mbarrier since it read the tile"),
        ("mbarrier.try_wait.parity.shared::cta.b64", &[16], taken),
        (AFTER, &[5], taken),
        (BEFORE, &[3], ALL_WAITED_FOR),
    ];
    check(Target::Sm100a, 1, &harmless, |it| attention(it, 256, 650));
}

#[test]
fn decoding() {
    check(Target::Sm80, 1, &[], |it| decode(it, 700, 2));
}

#[test]
fn rows_that_a_block_holds() {
    let harmless = [("bar.sync", &[2, 6, 10][..], LAST_COLLECTIVE)];
    check(Target::Sm80, 1, &harmless, |it| norms_and_softmax(it, 4096));
}

#[test]
fn rows_that_are_split_among_blocks() {
    let harmless = [("bar.sync", &[2, 4, 8, 12, 16, 20][..], LAST_COLLECTIVE)];
    check(Target::Sm80, 1, &harmless, |it| norms_and_softmax(it, 33_000));
}
