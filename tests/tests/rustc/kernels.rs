//! The example kernels, against plain Rust.

use std::sync::OnceLock;

use ptx_sim::{Device, Kernel, LaunchConfig, Swizzle, TensorDataType, TensorMap};
use ptx_table::Target;
use ptx_toolkit::{Nvdisasm, Ptxas};
use tests::sass::Sass;
use tir::{bf16, f16};

use crate::build::{Crate, body, strict};

const TARGETS: [Target; 3] = [Target::Sm80, Target::Sm90a, Target::Sm100a];

fn ptx(target: Target) -> &'static str {
    static BUILT: [OnceLock<String>; 3] = [const { OnceLock::new() }; 3];
    let at = TARGETS.iter().position(|&it| it == target).unwrap();
    BUILT[at].get_or_init(|| Crate::examples(target).build(target))
}

/// Calls `run` with the kernel, under several schedules.
fn each_schedule(target: Target, name: &str, run: impl Fn(&mut Device, &Kernel)) {
    for seed in [0, 1, 7] {
        let mut device = strict(seed);
        let kernel = device.load(ptx(target)).unwrap().kernel(name).unwrap();
        run(&mut device, &kernel);
    }
}

/// Small integers, whose sums and products are exact.
fn integers(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.i8(-4..=4).into()).collect()
}

fn product(a: &[f32], b: &[f32], k: usize) -> Vec<f32> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
    a.chunks(k).flat_map(|a| b.chunks(k).map(move |b| dot(a, b))).collect()
}

#[test]
fn all_assemble_cleanly_and_pass_the_checks() {
    tests::tools();
    for target in TARGETS {
        let done = Ptxas::find().unwrap().assemble(ptx(target), target).unwrap();
        let log = done.log.as_str();
        assert!(
            !["Performance Loss", "injected", "warning"].iter().any(|it| log.contains(it)),
            "{log}"
        );
        assert!(done.kernels.len() >= 3);
        for kernel in done.kernels {
            assert_eq!([kernel.stack_bytes, kernel.spill_store_bytes], [0, 0], "{log}");
        }
        let (_, findings) = ptx_read::examine(ptx(target), Some(target));
        assert!(findings.is_empty(), "{findings:?}");
    }
}

#[test]
fn gamma_follows_both_policies() {
    let input: Vec<f32> = integers(1, 64).iter().map(|value| value / 4.0).collect();
    each_schedule(Target::Sm100a, "gamma", |device, kernel| {
        let from = device.upload(&input).unwrap();
        let to = device.upload(&[f32::NAN; 32]).unwrap();
        device.launch(kernel, LaunchConfig::new(1, 32), &[&from, &to]).unwrap();
        for (t, actual) in device.read(to).unwrap().into_iter().enumerate() {
            let expected = if t < 16 { (input[t] - input[t + 32]).exp2() } else { 0.0 };
            assert!((actual - expected).abs() <= 1e-6 * expected, "{t}: {actual} for {expected}");
        }
    });
}

#[test]
fn gamma_is_no_longer_than_the_builder_s() {
    let target = Target::Sm100a;
    let [builder, _] = Sass::of_both(&crate::gamma::module().unwrap().compile(target).unwrap());
    let done =
        Ptxas::find().unwrap().option("--entry=gamma").assemble(ptx(target), target).unwrap();
    let ours =
        tests::sass::instructions(&Nvdisasm::find().unwrap().disassemble(&done.cubin).unwrap());
    println!(
        "gamma: {} instructions from rustc, {} from the builder",
        ours.len(),
        builder.instructions.len()
    );
    assert!(ours.iter().any(|instruction| instruction.contains("MUFU.EX2")));
    assert!(ours.len() <= builder.instructions.len(), "{ours:#?}\n{:#?}", builder.instructions);
}

#[test]
fn the_reduction_is_right() {
    let values = integers(2, 1000);
    each_schedule(Target::Sm80, "reduce", |device, kernel| {
        let from = device.upload(&values).unwrap();
        let total = device.upload(&[0.5_f32]).unwrap();
        device.launch(kernel, LaunchConfig::new(3, 96), &[&from, &1000_u32, &total]).unwrap();
        assert_eq!(device.read(total).unwrap(), [0.5 + values.iter().sum::<f32>()]);
    });
}

#[test]
fn the_mma_gemm_is_right() {
    let [m, n, k] = [128, 64, 96];
    let a = integers(3, m * k);
    let b = integers(4, n * k);
    each_schedule(Target::Sm80, "mma", |device, kernel| {
        let [a_halves, b_halves] = [&a, &b].map(|values| {
            let bits: Vec<u16> = values.iter().map(|&it| f16::from_f32(it).to_bits()).collect();
            device.upload(&bits).unwrap()
        });
        let c = device.upload(&vec![f32::NAN; m * n]).unwrap();
        let launch = LaunchConfig::new([2, 2, 1], 128);
        device
            .launch(kernel, launch, &[&a_halves, &b_halves, &c, &(n as u32), &(k as u32)])
            .unwrap();
        assert_eq!(device.read(c).unwrap(), product(&a, &b, k));
    });
}

#[test]
fn the_wgmma_gemm_is_right() {
    // K leaves a tail, which the copies fill with zeros.
    let [m, n, k] = [64, 128, 200];
    let a = integers(5, m * k);
    let b = integers(6, n * k);
    each_schedule(Target::Sm90a, "wgmma", |device, kernel| {
        let [a_map, b_map] = [&a, &b].map(|values| {
            let bits: Vec<u16> = values.iter().map(|&it| bf16::from_f32(it).to_bits()).collect();
            let extents = [k, values.len() / k].map(|extent| extent as u64);
            let mut map = TensorMap::tiled(TensorDataType::Bfloat16, &extents, &[64, 64]);
            map.swizzle = Swizzle::Bytes128;
            let address = device.upload(&bits).unwrap().address();
            device.upload(&map.encode(address).unwrap()).unwrap()
        });
        let c = device.upload(&vec![f32::NAN; m * n]).unwrap();
        let launch = LaunchConfig::new(2, 128);
        device.launch(kernel, launch, &[&a_map, &b_map, &c, &(n as u32), &(k as u32)]).unwrap();
        assert_eq!(device.read(c).unwrap(), product(&a, &b, k));
    });
}

#[test]
fn a_load_from_tensor_memory_is_tied_to_its_wait() {
    let text = body(ptx(Target::Sm100a), "tensor_memory");
    assert_eq!(text.split_once("tcgen05.wait::ld").unwrap().1.matches("// tie").count(), 2);
    each_schedule(Target::Sm100a, "tensor_memory", |device, kernel| {
        let output = device.upload(&[0_u32; 64]).unwrap();
        let launch = LaunchConfig::new(1, 32).with_dynamic_shared_bytes(16);
        device.launch(kernel, launch, &[&output]).unwrap();
        let expected: Vec<u32> = (0..32).flat_map(|tid| [tid + 1, 3 * (tid + 2)]).collect();
        assert_eq!(device.read(output).unwrap(), expected);
    });
}

/// What a kernel for one thread makes of `data`.
fn after(name: &str, data: [u64; 8], guard: Option<u32>) -> Vec<u64> {
    let mut device = strict(0);
    let kernel = device.load(ptx(Target::Sm90a)).unwrap().kernel(name).unwrap();
    let data = device.upload(&data).unwrap();
    let launch = LaunchConfig::new(1, 1);
    match guard {
        Some(guard) => device.launch(&kernel, launch, &[&data, &guard]).unwrap(),
        None => device.launch(&kernel, launch, &[&data]).unwrap(),
    };
    device.read(data).unwrap()
}

#[test]
fn a_carry_chain_is_one_block_and_reads_what_it_wrote() {
    let text = body(ptx(Target::Sm90a), "carries");
    assert_eq!(text.matches("begin inline asm").count(), 2, "{text}");
    let top = 1 << 63 | 1;
    let data = after("carries", [u64::MAX, u64::MAX, 5, 1, top, 0, u64::MAX, 2], None);
    assert_eq!(data[..6], [top - 1, 0, 5, 4, 2, top + 3]);
}

#[test]
fn the_halves_of_128_bits_keep_their_order() {
    assert_eq!(after("swap_128", [1, 2, 1, 2, 3, 4, 0, 0], None)[..4], [3, 4, 1, 2]);
    assert_eq!(after("swap_128", [1, 2, 2, 1, 3, 4, 0, 0], None)[..4], [1, 2, 1, 2]);
}

#[test]
fn preserve_dst_keeps_every_kind_of_destination() {
    let source = 0x0102_0304_0506_0780;
    let data = [source, 9, 9, 9, 9, 9, 9, 9];
    let kept = [source, 1, 0x11, 0x1234_5678_9abc_def0, 0x3c00, 8 << 32 | 7, 2, 1];
    assert_eq!(after("preserved", data, Some(0)), kept);
    let written = [source, 0, 0x80, -128_i64 as u64, 0x4000, source, 3, 4];
    assert_eq!(after("preserved", data, Some(1)), written);
}

#[test]
fn types_choose_the_signature_and_constants_keep_their_values() {
    let data = after("operands", [0x1111_2222_3333_00aa, 0, 0, 0, 0, 0, 0, 0], None);
    let scaled = u64::from(84.0_f32.to_bits());
    let expected =
        [0x1111_2222, 0x2222, 0x00aa_3333_2222_1111, -86_i64 as u64, 0xe8, scaled, 0x0f01];
    assert_eq!(data[..7], expected);
}

#[test]
fn shared_arrays_of_one_name_are_apart() {
    // One expansion gives both arrays the same line and column, as two files may.
    let items = "macro_rules! modules { ($($name:ident)*) => {
            $(mod $name { ptx_asm::shared! { pub static TILE: [u32; 4]; } })*
        } }
        modules!(first second);

        #[unsafe(no_mangle)]
        pub unsafe extern \"ptx-kernel\" fn both(to: Ptr<u32>) { unsafe {
            let mut x = 1_u32;
            ptx!({
                st.shared.u32 [first::TILE.ptr()], x;
                st.shared.u32 [second::TILE.ptr()], 2;
                ld.shared.u32 x, [first::TILE.ptr()];
                st.global.u32 [to], x;
            });
        } }";
    let ptx = Crate::new("namesakes", items).build(Target::Sm80);
    let mut device = strict(0);
    let kernel = device.load(&ptx).unwrap().kernel("both").unwrap();
    let to = device.upload(&[0_u32]).unwrap();
    device.launch(&kernel, LaunchConfig::new(1, 1), &[&to]).unwrap();
    assert_eq!(device.read(to).unwrap(), [1]);
}

#[test]
fn what_the_target_lacks_does_not_compile() {
    let items = "pub unsafe fn f(mut rank: u32) -> u32 { unsafe { ptx!({
        tcgen05.wait::st.sync.aligned;
        mov.u32 rank, %cluster_ctarank;
    }) }; rank }";
    let source = Crate::new("lacking", &format!("#[allow(unused)] {items}"));
    let errors = source.try_build(Target::Sm80).unwrap_err();
    assert!(
        errors.contains("`%cluster_ctarank` is not on sm_80; it is on sm_90 and later"),
        "{errors}"
    );
    for target in [Target::Sm90a, Target::Sm100, Target::Sm120a] {
        let errors = source.try_build(target).unwrap_err();
        let wanted =
            format!("`tcgen05.wait::st.sync.aligned` is not on {target}; it is on sm_100a");
        assert!(errors.contains(&wanted) && errors.contains("1 previous error"), "{errors}");
    }
    source.build(Target::Sm100a);
}
