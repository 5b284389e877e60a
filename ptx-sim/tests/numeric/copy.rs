//! Bulk and tensor copies.

use ptx_sim::{FaultKind, OobFill, Swizzle, TensorDataType, TensorMap};

use crate::harness::*;

const SIGNALLED: &str = "mbarrier::complete_tx::bytes";
const DRAIN: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";

fn words(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// A warp with a tensor whose words count from 1, and `shared` bytes of ones.
fn with_tensor(map: TensorMap, shared: usize) -> Kernel {
    let global = words(1..=map.extent() as u32 / 4);
    Kernel { global, shared: vec![0xff; shared], map: Some(map), ..Kernel::new("sm_100a", 32) }
}

fn matrix(box_dim: [u32; 2]) -> TensorMap {
    TensorMap::tiled(TensorDataType::Uint32, &[36, 10], &box_dim)
}

fn expect(bytes: usize) -> String {
    format!("@%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], {bytes};")
}

fn load(modifiers: &str, coordinates: &str, bytes: usize) -> String {
    format!(
        "{} @%first cp.async.bulk.tensor.{modifiers}.shared::cta.global.{SIGNALLED} [%s], [%map,
        {{{coordinates}}}], [%bar];",
        expect(bytes)
    )
}

#[test]
fn boxes_of_every_rank_are_filled_past_each_edge() {
    const SIZES: [u64; 5] = [12, 3, 4, 2, 3];
    const BOX: [u32; 5] = [16, 3, 5, 2, 2];
    const STEPS: [u32; 5] = [1, 1, 2, 1, 1];
    const START: [i64; 5] = [-4, 1, -1, 0, 2];
    for rank in 1..=5 {
        let map = TensorMap::tiled(TensorDataType::Uint32, &SIZES[..rank], &BOX[..rank]);
        // The index in the tensor of each element of the box, built from the outermost axis in.
        let mut expected = vec![Some(0)];
        for axis in (0..rank).rev() {
            let along =
                (0..BOX[axis]).step_by(STEPS[axis] as usize).map(|at| START[axis] + i64::from(at));
            let size = SIZES[axis] as i64;
            let step = |outer: Option<i64>| {
                along
                    .clone()
                    .map(move |at| Some(outer? * size + at).filter(|_| (0..size).contains(&at)))
            };
            expected = expected.into_iter().flat_map(step).collect();
        }
        let expected =
            words(expected.into_iter().map(|index| index.map_or(0, |index| index as u32 + 1)));
        let kernel = with_tensor(
            TensorMap { element_strides: STEPS[..rank].to_vec(), ..map },
            expected.len(),
        );
        let start: Vec<_> = START[..rank].iter().map(i64::to_string).collect();
        let got =
            kernel.run(&(load(&format!("{rank}d"), &start.join(", "), expected.len()) + WAIT));
        assert_eq!(got.shared, expected, "rank {rank}");
    }
}

#[test]
fn every_swizzle_moves_its_own_pieces() {
    // What each swizzle does to an offset in the first eight lines.
    for (swizzle, flips) in [
        (Swizzle::Bytes32, [0, 16, 0, 16, 0, 16, 0, 16]),
        (Swizzle::Bytes64, [0, 16, 32, 48, 0, 16, 32, 48]),
        (Swizzle::Bytes128, [0, 16, 32, 48, 64, 80, 96, 112]),
        (Swizzle::Bytes128Atom32, [0, 32, 64, 96, 0, 32, 64, 96]),
        (Swizzle::Bytes128Atom32Flip8, [0, 40, 64, 104, 0, 40, 64, 104]),
        (Swizzle::Bytes128Atom64, [0, 64, 0, 64, 0, 64, 0, 64]),
    ] {
        let columns = swizzle.span() / 4;
        let bytes = 32 * columns;
        let kernel = with_tensor(TensorMap { swizzle, ..matrix([columns, 8]) }, bytes as usize);
        let source = (0..bytes).step_by(4).map(|at| (at ^ flips[at as usize / 128]) / 4);
        let expected = words(source.map(|at| (at / columns + 1) * 36 + at % columns + 4 + 1));
        assert_eq!(
            kernel.run(&(load("2d", "4, 1", bytes as usize) + WAIT)).shared,
            expected,
            "{swizzle}"
        );
    }
}

#[test]
fn loads_fill_with_nan_round_and_gather() {
    let map = TensorMap {
        data_type: TensorDataType::Tfloat32,
        oob_fill: OobFill::NanRequestZeroFma,
        ..matrix([4, 1])
    };
    let mut kernel = with_tensor(map, 64);
    kernel.global[36 * 4..][..16].copy_from_slice(&words([
        0x3f80_1000,
        0x3f80_1001,
        0x3f80_3000,
        0,
    ]));
    let got = kernel.run(&(load("2d.tile::gather4", "0, 10, 1, -1, 0", 64) + WAIT)).shared;
    assert_eq!(
        got,
        words(
            [
                [0x7ff7_7ff7; 4],
                [0x3f80_0000, 0x3f80_2000, 0x3f80_4000, 0],
                [0x7ff7_7ff7; 4],
                [0; 4]
            ]
            .concat()
        )
    );
}

#[test]
fn padded_elements_leave_gaps_that_nothing_wrote() {
    let mut kernel = with_tensor(TensorMap::tiled(TensorDataType::U4Align16, &[128], &[128]), 128);
    kernel.output(1);
    let read = |offset| {
        format!(
            "{} {WAIT} ld.shared.b32 %o0, [%s+{offset}]; {SYNC} mad.lo.u32 %r1, %t, 4, %s;
            st.shared.b32 [%r1], 0;",
            load("1d", "0", 64)
        )
    };
    assert_eq!(kernel.run(&read(20)).outputs, [[4; 32]]);
    kernel.assert_faults(&read(24), FaultKind::UninitializedSharedRead, "global memory");
}

#[test]
fn undefined_bits_of_padded_elements_stay_undefined() {
    let kernel = with_tensor(TensorMap::tiled(TensorDataType::U4Align16, &[128], &[128]), 128);
    // Nothing has written `%r9`. The third word of the tensor is the fifth in shared memory.
    let branch_on = |offset| {
        format!(
            "@%first st.global.b32 [%g+8], %r9; fence.proxy.async; {} {WAIT}
            ld.shared.b32 %r2, [%s+{offset}]; setp.eq.u32 %p, %r2, 0; @%p trap;
            {SYNC} mad.lo.u32 %r1, %t, 4, %s; st.shared.b32 [%r1], 0; @%first st.global.b32 [%g+8], 0;",
            load("1d", "0", 64)
        )
    };
    kernel.run(&branch_on(20));
    kernel.assert_faults(&branch_on(16), FaultKind::UndefinedValue, "register");
}

#[test]
fn stores_and_reductions_are_clipped() {
    for (opcode, combine) in [
        ("cp.async.bulk.tensor.2d.global.shared::cta", (|_, new| new) as fn(u32, u32) -> u32),
        ("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add", |old, new| old + new),
        ("cp.reduce.async.bulk.tensor.2d.global.shared::cta.xor", |old, new| old ^ new),
    ] {
        let map = TensorMap { global_dim: vec![34, 10], ..matrix([8, 4]) };
        let kernel = Kernel { shared: words(1000..1032), ..with_tensor(map, 0) };
        let got = kernel
            .run(&format!("@%first {opcode}.bulk_group [%map, {{28, 8}}], [%s]; {DRAIN}"))
            .global;
        let expected = (0..358).map(|at| match (at / 36, at % 36) {
            (row @ 8.., column @ 28..34) => combine(at + 1, 1000 + (row - 8) * 8 + column - 28),
            _ => at + 1,
        });
        assert_eq!(got, words(expected), "{opcode}");
    }
}

#[test]
fn a_multicast_reaches_the_blocks_of_its_mask() {
    let kernel = Kernel { blocks: 3, ..with_tensor(matrix([4, 1]), 48) };
    let body = |mask| {
        format!(
            "setp.eq.u32 %p, %rank, 1; @%p bra sender; {} {WAIT} bra end; sender:
            @%first cp.async.bulk.tensor.2d.shared::cluster.global.{SIGNALLED}\
            .multicast::cluster [%s], [%map, {{4, 0}}], [%bar], {mask};
            end:",
            expect(16)
        )
    };
    assert_eq!(
        kernel.run(&body(0b101)).shared,
        words([[5, 6, 7, 8], [!0; 4], [5, 6, 7, 8]].concat())
    );
    kernel.assert_faults(&body(0b1101), FaultKind::InvalidOperand, "outside a cluster of 3");
}

#[test]
fn contiguous_bytes_are_copied_masked_and_reduced() {
    let kernel =
        Kernel { global: words(0..2048), shared: vec![0; 8192], ..Kernel::new("sm_100a", 32) };
    let got = kernel.run(&format!(
        "{} @%first cp.async.bulk.shared::cta.global.{SIGNALLED} [%s], [%g+16], 8176, [%bar]; {WAIT}
        @%first cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%g], [%s], 16, 0x00f0;
        @%first cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%g+16], [%s+16], 16;
        {DRAIN}",
        expect(8176)
    ));
    assert_eq!(got.shared, words((4..2048).chain([0; 4])));
    assert_eq!(got.global[..36], words([0, 5, 2, 3, 12, 14, 16, 18, 8]));
}

#[test]
fn a_kernel_can_edit_a_map() {
    let got = with_tensor(matrix([4, 1]), 32).run(&format!(
        "@%first tensormap.replace.tile.box_dim.global.b1024.b32 [%map], 1, 2;
        @%first tensormap.replace.tile.global_stride.global.b1024.b64 [%map], 0, 32;
        fence.proxy.tensormap::generic.release.gpu; {ACQUIRE_MAP} {} {WAIT}",
        load("2d", "0, 0", 32)
    ));
    assert_eq!(got.shared, words([1, 2, 3, 4, 9, 10, 11, 12]));
}

#[test]
fn a_missing_wait_is_a_fault() {
    let kernel = with_tensor(matrix([4, 1]), 16);
    kernel.assert_faults(
        &format!(
            "{} ld.shared.b32 %r1, [%s]; {WAIT} st.global.b32 [%out], %r1;",
            load("2d", "0, 0", 16)
        ),
        FaultKind::Race,
        "asynchronous",
    );
    let store =
        "@%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 0}], [%s];";
    kernel.assert_faults(
        &format!("{store} @%first st.shared.b32 [%s], 1; {DRAIN}"),
        FaultKind::Race,
        "asynchronous",
    );
    kernel.assert_faults(&(load("2d", "0, 0", 32) + WAIT), FaultKind::Deadlock, "mbarrier");
}

#[test]
fn bad_maps_and_operands_are_named() {
    let kernel = with_tensor(matrix([4, 1]), 256);
    let unmapped = Kernel { map: None, ..kernel.clone() };
    unmapped.assert_faults(&load("1d", "0", 16), FaultKind::InvalidDescriptor, "`box_dim[0]`");
    kernel.assert_faults(&load("1d", "0", 16), FaultKind::InvalidDescriptor, "rank 2");
    kernel.assert_faults(&load("2d", "2, 0", 16), FaultKind::Misaligned, "multiple of 4 elements");
    kernel.assert_faults(
        &load("2d", "0, 0", 16).replace("[%s]", "[%s+64]"),
        FaultKind::Misaligned,
        "128",
    );
    let store = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, -1}], [%s];";
    kernel.assert_faults(store, FaultKind::InvalidOperand, "negative");
    let bulk = |size| {
        format!(
            "mov.b32 %r1, {size}; @%first cp.async.bulk.global.shared::cta.bulk_group [%g],
            [%s], %r1; {DRAIN}"
        )
    };
    kernel.assert_faults(&bulk(24_u32), FaultKind::InvalidOperand, "multiple of 16");
    kernel.assert_faults(&bulk(0xffff_fff0), FaultKind::OutOfBounds, "`tile`");
}
