//! Facts about copies, textures and surfaces that are easy to get wrong.

use ptx_table::Target::*;
use ptx_table::{Argument, Decoration, Form, Punctuation, Space, Target, Type, Value, Version};

const BY_MBARRIER: &str = "mbarrier::complete_tx::bytes";

fn operand_lists(opcode: &str) -> Vec<String> {
    Form::parse(opcode).unwrap().signatures().iter().map(ToString::to_string).collect()
}

#[test]
fn a_tensor_copy_has_the_operands_that_its_modifiers_bring() {
    for (modifiers, expected) in [
        (
            format!("3d.shared::cta.global.{BY_MBARRIER}"),
            "[dst_mem], [tensor_map, {tensor_coords x 3}], [mbar]",
        ),
        (
            format!("5d.shared::cluster.global.im2col.{BY_MBARRIER}.multicast::cluster"),
            "[dst_mem], [tensor_map, {tensor_coords x 5}], [mbar], {im2col_info x 3}, cta_mask",
        ),
        (
            "2d.global.shared::cta.tile::scatter4.bulk_group.L2::cache_hint".into(),
            "[tensor_map, {tensor_coords x 5}], [src_mem], cache_policy",
        ),
        (
            "4d.global.shared::cta.bulk_group.override::global_address.override::global_dim_stride"
                .into(),
            "[tensor_map, global_address, {tensor_size x 4}, {lower_stride x 3}, upper_stride, \
             {tensor_coords x 4}], [src_mem]",
        ),
    ] {
        assert_eq!(operand_lists(&format!("cp.async.bulk.tensor.{modifiers}")), [expected]);
    }
}

#[test]
fn the_destination_decides_where_a_load_runs() {
    let version = |name: &str, dst: &str, more: &str, target: Target| {
        let form = Form::parse(&format!("{name}.{dst}.global.{BY_MBARRIER}{more}")).unwrap();
        form.availability().version_on(target)
    };
    let tensor = "cp.async.bulk.tensor.2d";
    let bulk = "cp.async.bulk";
    let own = "shared::cta";
    let any = "shared::cluster";
    assert_eq!(version(tensor, any, "", Sm90), Some(Version::new(8, 0)));
    assert_eq!(version(tensor, own, "", Sm90), Some(Version::new(8, 6)));
    assert_eq!(version(tensor, own, ".tile::gather4", Sm120), Some(Version::new(8, 7)));
    assert_eq!(version(tensor, any, ".tile::gather4", Sm120a), None);
    assert_eq!(version(bulk, any, ".weak", Sm90), Some(Version::new(9, 3)));
    assert_eq!(version(bulk, any, ".relaxed.gpu.b128", Sm90), None);
    assert_eq!(version(bulk, own, ".relaxed.gpu.b128", Sm90), Some(Version::new(9, 3)));
}

#[test]
fn a_tensor_map_code_decides_the_targets() {
    let runs = |field: &str, code: i64, target: Target| {
        let form = Form::parse(&format!("tensormap.replace.tile.{field}.b1024.b32")).unwrap();
        let arguments = [
            (Value::Pointer(Space::Generic), Punctuation::BRACKETS),
            (Value::Integer(code), Punctuation::empty()),
        ]
        .map(|(value, punctuation)| Argument {
            value,
            punctuation,
            decoration: Decoration::NONE,
        });
        (form.match_operands(&arguments))
            .is_ok_and(|at| form.signatures()[at].availability.targets().contains(target))
    };
    assert!(runs("elemtype", 12, Sm90a) && !runs("elemtype", 13, Sm90a));
    assert!(runs("elemtype", 15, Sm120f) && !runs("elemtype", 16, Sm120f));
    assert!(runs("swizzle_mode", 4, Sm103a) && !runs("swizzle_mode", 4, Sm103f));
}

#[test]
fn a_refusal_names_its_cause() {
    let atom =
        "fabric.try_atom.async.shared::cta.mbarrier::complete_tx::16B.mbarrier::report::fabric";
    for (opcode, cause) in [
        ("cp.async.bulk.shared::cta.global.bulk_group", "`.mbarrier::complete_tx::bytes`"),
        ("cp.async.bulk.prefetch.tensor.2d.L2.global.im2col", "needs `.3d`, `.4d` or `.5d`"),
        ("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.bf16", "needs `.noftz`"),
        (&format!("{atom}.relaxed.sys.add.f16"), "`.f16`"),
        ("tex.cube.v4.f32.s32", "a cubemap takes `.f32` coordinates"),
        ("suld.b.2d.v4.b64.trap", "at most 128 bits"),
    ] {
        let message = Form::parse(opcode).map(Form::opcode).unwrap_err().to_string();
        assert!(message.contains(cause), "{opcode}: {message}");
    }
}

#[test]
fn a_layered_texture_starts_its_coordinates_with_an_integer() {
    let plainest = &Form::parse("tex.a2d.v4.f32.f32").unwrap().signatures()[0];
    let coordinates: Vec<_> = plainest.leaves[5..].iter().map(|leaf| leaf.ty).collect();
    assert_eq!(coordinates, [Type::U32, Type::F32, Type::F32, Type::F32]);
}

#[test]
fn only_some_texture_forms_take_an_offset_or_a_depth() {
    for (modifiers, offset, depth) in [
        ("2d.v4.f32.f32", true, true),
        ("2d.v4.f32.s32", true, false),
        ("3d.v4.f32.f32", true, false),
        ("cube.v4.f32.f32", false, true),
    ] {
        let lists = operand_lists(&format!("tex.{modifiers}"));
        assert_eq!(lists.iter().any(|list| list.contains("{e")), offset, "{modifiers}");
        assert_eq!(lists.iter().any(|list| list.ends_with(", f")), depth, "{modifiers}");
    }
}
