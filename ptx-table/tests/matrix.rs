//! Facts about the matrix instructions that are easy to get wrong.

use ptx_table::Target::*;
use ptx_table::{Allows, Asynchrony, Form, Queue, Role, Signature, Target, TargetSet, Version};

fn form(opcode: &str) -> &'static Form {
    Form::parse(opcode).unwrap_or_else(|error| panic!("{opcode}: {error}"))
}

fn refusal(opcode: &str) -> String {
    Form::parse(opcode).map(Form::opcode).expect_err("the form is illegal").to_string()
}

/// How many registers or constants each of `names` stands for.
fn lengths<const N: usize>(signature: &Signature, names: [&str; N]) -> [usize; N] {
    names.map(|name| signature.leaves.iter().filter(|leaf| leaf.name == name).count())
}

#[test]
fn block_scaling_runs_exactly_where_ptxas_takes_it() {
    const SPECIFIC: TargetSet = TargetSet::of(&[Sm100a, Sm103a, Sm107a, Sm110a]);
    let a = Some(SPECIFIC);
    let f = Some(SPECIFIC.union(TargetSet::of(&[Sm100f, Sm103f, Sm107f, Sm110f])));
    let sizes = ["", ".block16", ".block32", ".scale_vec::1X", ".scale_vec::2X", ".scale_vec::4X"];
    for (kind, row) in [
        ("mxf8f6f4", [f, None, f, a, None, None]),
        ("mxf4", [f, None, f, None, a, None]),
        ("mxf4nvf4", [None, f, f, None, a, a]),
    ] {
        for (size, expected) in sizes.into_iter().zip(row) {
            let opcode = format!("tcgen05.mma.cta_group::1.kind::{kind}.block_scale{size}");
            let Some(targets) = expected else {
                assert!(refusal(&opcode).contains(kind), "{opcode}");
                continue;
            };
            assert_eq!(form(&opcode).opcode(), opcode);
            let places_of_a: Vec<_> = (form(&opcode).signatures().iter())
                .map(|signature| (signature.leaves[1].name, signature.availability.targets()))
                .collect();
            assert_eq!(places_of_a, [("a_desc", targets), ("a_tmem", targets)], "{opcode}");
        }
    }
}

#[test]
fn mxf4_refuses_block16_by_name() {
    let message = refusal("tcgen05.mma.cta_group::2.kind::mxf4.block_scale.block16");
    assert!(message.contains("`.kind::mxf4` does not take `.block16`"), "{message}");
}

#[test]
fn mma_fragments_follow_shape_and_width() {
    for (modifiers, expected) in [
        ("m16n8k16.row.col.f32.bf16.bf16.f32", [4, 4, 2, 4]),
        ("m16n8k8.row.col.f16.f16.f16.f16", [2, 2, 1, 2]),
        ("m8n8k4.col.row.f32.f16.f16.f16", [8, 2, 2, 4]),
        ("m8n8k4.row.col.f64.f64.f64.f64", [2, 1, 1, 2]),
        ("m16n8k256.row.col.s32.b1.b1.s32.xor.popc", [4, 4, 2, 4]),
        ("sp.m16n8k32.row.col.s32.u8.s8.s32", [4, 2, 2, 4]),
        // The same elements take a byte each under one kind, and four bits under another.
        ("m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32", [4, 4, 2, 4]),
        ("m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0", [4, 4, 2, 4]),
    ] {
        let signature = &form(&format!("mma.sync.aligned.{modifiers}")).signatures()[0];
        assert_eq!(lengths(signature, ["d", "a", "b", "c"]), expected, "{modifiers}");
    }
}

#[test]
fn an_emulated_mma_cannot_discard_results() {
    let discards_on = |types: &str, target: Target| {
        let signatures = form(&format!("mma.sync.aligned.m16n8k16.row.col.{types}")).signatures();
        signatures.iter().any(|signature| {
            signature.leaves[0].allows.contains(Allows::SINK)
                && signature.availability.targets().contains(target)
        })
    };
    assert!(discards_on("f32.f16.f16.f32", Sm90));
    assert!(discards_on("f32.e5m2.e4m3.f32", Sm89));
    assert!(!discards_on("f32.e5m2.e4m3.f32", Sm90));
    assert!(!discards_on("f64.f64.f64.f64", Sm100));
}

#[test]
fn wgmma_accumulates_asynchronously() {
    let multiply = form("wgmma.mma_async.sync.aligned.m64n72k16.f16.f16.f16");
    assert_eq!(multiply.asynchrony(), Some(Asynchrony::Issues(Queue::Warpgroup)));
    assert_eq!(multiply.availability().targets(), TargetSet::of(&[Sm90a]));
    let [in_shared, in_registers] = multiply.signatures() else { panic!("A has two places") };
    assert_eq!(lengths(in_shared, ["d", "a", "imm_trans_a", "imm_trans_b"]), [18, 0, 1, 1]);
    assert_eq!(lengths(in_registers, ["d", "a", "imm_trans_a", "imm_trans_b"]), [18, 4, 0, 1]);
    assert_eq!(in_shared.leaves[0].role, Role::Accumulator);
    let enabling = in_shared.leaves.iter().filter(|leaf| leaf.enables_accumulator);
    assert_eq!(enabling.map(|leaf| leaf.name).collect::<Vec<_>>(), ["scale_d"]);
}

#[test]
fn integer_wgmma_has_fewer_shapes_and_mixes_signs_later() {
    let opcode = |rest| format!("wgmma.mma_async.sync.aligned.{rest}");
    let version = |rest| form(&opcode(rest)).availability().lowest_version();
    assert_eq!(version("m64n24k32.s32.u8.u8"), Some(Version::new(8, 0)));
    assert_eq!(version("m64n24k32.s32.u8.s8"), Some(Version::new(8, 4)));
    assert!(refusal(&opcode("m64n56k32.s32.u8.u8")).contains("multiple of 16"));
}

#[test]
fn no_vector_passes_128_registers() {
    let load = form("tcgen05.ld.sync.aligned.16x256b.x32.b32");
    assert_eq!(lengths(&load.signatures()[0], ["r"]), [128]);
    assert!(refusal("tcgen05.ld.sync.aligned.16x256b.x64.b32").contains("at most `.x32`"));
    let expansion = &form("spdecompress.b16.b4.sp::2:16.x16").signatures()[0];
    assert_eq!(lengths(expansion, ["data", "mdata", "cdata"]), [128, 4, 16]);
    assert!(refusal("spdecompress.b16.b4.sp::2:16.x32").contains("128 registers"));
}
