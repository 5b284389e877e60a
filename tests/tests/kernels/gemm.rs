//! The GEMM examples: several shapes, both back ends, several schedules.

use tests::BACKENDS;
use tir::runtime::{Device, Simulator};
use tir::{Backend, Compiled};

macro_rules! examples {
    ($($name:ident = $path:literal;)*) => {$(
        #[allow(dead_code, clippy::duplicate_mod, reason = "each example is a whole program")]
        #[path = $path]
        mod $name;
    )*};
}

examples! {
    ampere = "../../../tir/examples/gemm_ampere.rs";
    hopper = "../../../tir/examples/gemm_hopper.rs";
    blackwell = "../../../tir/examples/gemm_blackwell.rs";
    fp4 = "../../../tir/examples/gemm_fp4.rs";
}

/// Compiles an example with these flags, and gives the code with a function that runs and checks it.
macro_rules! prepare {
    ($example:ident, $flags:expr) => {{
        let example = $example::EXAMPLE;
        let flags = example.flags(&Vec::from_iter($flags.split(' '))).unwrap();
        let compiled = example.compile(example.target, &flags).unwrap();
        let check = move |compiled: &Compiled, device: Device, backend| {
            let program = device.load(compiled, backend).unwrap();
            example.check(&device, &program, &flags).map(drop).map_err(|error| error.to_string())
        };
        (compiled, check)
    }};
}

macro_rules! products {
    ($($name:ident: $example:ident, $flags:literal;)*) => {$(
        #[test]
        fn $name() {
            let (compiled, check) = prepare!($example, $flags);
            crate::sass::assert_clean(&compiled);
            for (seed, backend) in (0..4).zip(BACKENDS.into_iter().cycle()) {
                let outcome = check(&compiled, Simulator::new().seed(seed).open(), backend);
                outcome.unwrap_or_else(|error| panic!("{backend}, seed {seed}: {error}"));
            }
        }
    )*};
}

// For each kernel: its default shape on less than one tile; enough tiles and enough K that the
// blocks loop and the rings wrap, with a tail on every edge; and other tile sizes.
products! {
    ampere_within_one_tile: ampere, "--m=1 --n=8 --k=8";
    ampere_with_tails: ampere, "--m=70 --n=136 --k=264 --tile-m=64";
    ampere_in_two_bands: ampere, "--m=520 --n=136 --k=8 --tile-m=64 --stages=2";
    ampere_wide: ampere, "--m=128 --n=256 --k=128 --tile-n=256 --stages=2";
    ampere_deep: ampere, "--m=97 --n=56 --k=72 --stages=4";

    hopper_within_one_tile: hopper, "--m=1 --n=8 --k=8";
    hopper_with_tails: hopper, "--m=260 --n=72 --k=136 --tile-n=64 --stages=2 --blocks=2";
    hopper_with_no_multicast: hopper, "--m=130 --n=184 --k=72 --tile-n=192 --cluster=1 --blocks=1";
    hopper_in_clusters_of_four: hopper, "--m=512 --n=64 --k=192 --tile-n=64 --cluster=4 --stages=2";

    blackwell_within_one_tile: blackwell, "--m=1 --n=8 --k=8";
    blackwell_with_tails: blackwell, "--m=260 --n=72 --k=136 --tile-n=64 --stages=2 --blocks=2";
    blackwell_with_whole_tiles: blackwell, "--m=128 --n=384 --k=64 --tile-n=192 --blocks=1";

    mxfp4_within_one_tile: fp4, "--m=1 --n=8 --k=32";
    mxfp4_with_tails: fp4, "--m=260 --n=120 --k=288 --stages=2 --blocks=1";
    mxfp4_wide: fp4, "--m=100 --n=264 --k=256 --tile-n=256 --stages=2 --blocks=1";
    nvfp4_with_tails: fp4, "--m=70 --n=136 --k=352 --format=nvfp4 --stages=3 --blocks=1";
    nvfp4_wide: fp4, "--m=128 --n=256 --k=256 --format=nvfp4 --tile-n=256 --stages=3";
}

#[test]
fn a_row_that_is_not_whole_chunks_is_refused() {
    fn refusal<F>((compiled, check): (Compiled, F)) -> String
    where
        F: Fn(&Compiled, Device, Backend) -> Result<(), String>,
    {
        check(&compiled, Device::simulator(), Backend::Direct).unwrap_err()
    }
    assert!(refusal(prepare!(ampere, "--m=8 --n=8 --k=12")).contains("multiples of 8"));
    assert!(refusal(prepare!(ampere, "--m=8 --n=12 --k=8")).contains("multiples of 8"));
    assert!(refusal(prepare!(hopper, "--m=8 --n=8 --k=12")).contains("invalid tensor map"));
    assert!(refusal(prepare!(blackwell, "--m=8 --n=12 --k=8")).contains("invalid tensor map"));
    assert!(refusal(prepare!(fp4, "--m=8 --n=8 --k=31")).contains("multiple of 32"));
}

#[test]
fn block_scaled_multiplies_use_descriptors_made_uniform_before_the_loop() {
    tests::tools();
    let formats = [
        ("--format=mxfp4", "tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32 "),
        ("--format=nvfp4", "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16 "),
    ];
    for (flags, opcode) in formats {
        let (compiled, _) = prepare!(fp4, flags);
        for backend in BACKENDS {
            assert_eq!(compiled.ptx_from(backend).unwrap().matches(opcode).count(), 4);
        }
        // The multiplier is the last role, so its code starts after the last tensor load.
        let ptx = compiled.ptx();
        let role = &ptx[ptx.rfind("cp.async.bulk.tensor").unwrap()..ptx.find(opcode).unwrap()];
        let (before_loops, in_loops) = role.split_once("nounroll").unwrap();
        let shuffles = |text: &str| text.matches("shfl.sync.idx.b32").count();
        assert_eq!([shuffles(before_loops), shuffles(in_loops)], [4, 0]);
    }
}
