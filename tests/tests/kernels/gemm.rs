//! The GEMM examples: several shapes, both back ends, several schedules.

use tests::BACKENDS;
use tir::runtime::Device;
use tir::{Backend, Compiled};

use crate::examples::{self, Example};

/// The example `gemm_{name}`, its flags, and its code.
fn prepare<'a>(name: &str, flags: &'a str) -> (Example, Vec<&'a str>, Compiled) {
    let example = examples::all().into_iter().find(|it| it.name == format!("gemm_{name}")).unwrap();
    let flags = Vec::from_iter(flags.split(' '));
    let compiled = (example.compile)(example.target, &flags).unwrap();
    (example, flags, compiled)
}

fn assert_multiplies(name: &str, flags: &str) {
    let (example, flags, compiled) = prepare(name, flags);
    tests::assemble(&compiled).iter().for_each(crate::sass::assert_clean);
    for (seed, backend) in (0..6).zip(BACKENDS.into_iter().cycle()) {
        let outcome = example.run(&crate::strict().seed(seed).open(), backend, &flags);
        outcome.unwrap_or_else(|error| panic!("{backend}, seed {seed}: {error}"));
    }
}

macro_rules! products {
    ($($name:ident: $example:ident, $flags:literal;)*) => {$(
        #[test]
        fn $name() {
            assert_multiplies(stringify!($example), $flags);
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
    hopper_with_a_full_fence: hopper, "--m=256 --n=128 --k=136 --tile-n=64 --stages=2 --blocks=2 --full-fence";
    hopper_in_clusters_of_four: hopper, "--m=512 --n=64 --k=192 --tile-n=64 --cluster=4 --stages=2";

    blackwell_within_one_tile: blackwell, "--m=1 --n=8 --k=8";
    blackwell_with_tails: blackwell, "--m=260 --n=72 --k=136 --tile-n=64 --stages=2 --blocks=2";
    blackwell_in_pairs: blackwell, "--m=260 --n=72 --k=136 --tile-n=64 --stages=2 --blocks=2 --pair";
    blackwell_with_whole_tiles: blackwell, "--m=128 --n=384 --k=64 --tile-n=192 --blocks=1";

    mxfp4_within_one_tile: fp4, "--m=1 --n=8 --k=32";
    mxfp4_with_tails: fp4, "--m=260 --n=120 --k=288 --stages=2 --blocks=1";
    mxfp4_wide: fp4, "--m=100 --n=264 --k=256 --tile-n=256 --stages=2 --blocks=1";
    nvfp4_with_tails: fp4, "--m=70 --n=136 --k=352 --format=nvfp4 --stages=3 --blocks=1";
    nvfp4_wide: fp4, "--m=128 --n=256 --k=256 --format=nvfp4 --tile-n=256 --stages=3";
}

#[test]
fn a_row_that_is_not_whole_chunks_is_refused() {
    let refusal = |name, flags| {
        let (example, flags, _) = prepare(name, flags);
        example.run(&Device::simulator(), Backend::Direct, &flags).unwrap_err().to_string()
    };
    assert!(refusal("ampere", "--m=8 --n=8 --k=12").contains("multiples of 8"));
    assert!(refusal("ampere", "--m=8 --n=12 --k=8").contains("multiples of 8"));
    assert!(refusal("hopper", "--m=8 --n=8 --k=12").contains("invalid tensor map"));
    assert!(refusal("blackwell", "--m=8 --n=12 --k=8").contains("invalid tensor map"));
    assert!(refusal("fp4", "--m=8 --n=8 --k=31").contains("multiple of 32"));
}

#[test]
fn block_scaled_multiplies_use_descriptors_made_uniform_before_the_loop() {
    tests::tools();
    let formats = [
        ("--format=mxfp4", "tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32 "),
        ("--format=nvfp4", "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16 "),
    ];
    for (flags, opcode) in formats {
        let (_, _, compiled) = prepare("fp4", flags);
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
