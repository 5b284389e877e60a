//! Copies in the im2col modes.

use ptx_sim::{FaultKind, Im2colMap, Im2colMode, Swizzle, TensorDataType, TensorMap};

use crate::harness::*;

/// The words of a pixel, which fill a swizzle of 64 bytes.
const CHANNELS: usize = 16;
const ROW: usize = 4 * CHANNELS;
const DRAIN: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";

/// A map of images with these sizes, from W to N.
fn map(sizes: &[u64], pixels: u32) -> Im2colMap {
    let global_dim = [&[CHANNELS as u64], sizes].concat();
    Im2colMap::new(TensorDataType::Uint32, &global_dim, CHANNELS as u32, pixels)
}

fn wide(mode: Im2colMode, sizes: &[u64], pixels: u32, [lower, upper]: [i32; 2]) -> Im2colMap {
    let mut map = map(sizes, pixels);
    map.mode = mode;
    map.swizzle = Swizzle::Bytes64;
    map.lower_corner = vec![lower];
    map.upper_corner = vec![upper];
    map
}

/// Rows whose words all hold their label.
fn rows(labels: impl IntoIterator<Item = u32>) -> Vec<u8> {
    labels.into_iter().flat_map(|label| label.to_le_bytes().repeat(CHANNELS)).collect()
}

fn labels(bytes: &[u8]) -> Vec<u32> {
    let labels: Vec<_> =
        bytes.chunks(ROW).map(|row| u32::from_le_bytes(row[..4].try_into().unwrap())).collect();
    assert_eq!(bytes, rows(labels.clone()));
    labels
}

/// A warp with a tensor whose pixels count from 1, and with `count` shared rows that count from 101.
fn kernel(map: &Im2colMap, count: usize) -> Kernel {
    Kernel {
        global: rows(1..=map.extent() as u32 / ROW as u32),
        shared: rows((101..).take(count)),
        im2col: Some(map.clone()),
        ..Kernel::new("sm_107a", 32)
    }
}

fn rank(coordinates: &str) -> usize {
    coordinates.split(',').count()
}

fn load(mode: &str, coordinates: &str, info: &str, count: usize) -> String {
    format!(
        "@%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], {};
        @%first cp.async.bulk.tensor.{}d.shared::cluster.global.{mode}.mbarrier::complete_tx::bytes
        [%s], [%map, {{{coordinates}}}], [%bar], {{{info}}}; {WAIT}",
        count * ROW,
        rank(coordinates)
    )
}

fn store(name: &str, mode: &str, coordinates: &str) -> String {
    format!(
        "@%first {name}.async.bulk.tensor.{}d.global.shared::cta.{mode}.bulk_group
        [%map, {{{coordinates}}}], [%s]; {DRAIN}",
        rank(coordinates)
    )
}

#[track_caller]
fn assert_loads(map: &Im2colMap, [mode, coordinates, info]: [&str; 3], expected: &[u32]) {
    let got = kernel(map, expected.len()).run(&load(mode, coordinates, info, expected.len()));
    assert_eq!(labels(&got.shared), expected, "{mode} at {coordinates} with {info}");
}

#[test]
fn each_tap_of_a_padded_filter_reads_its_own_pixels() {
    // Two images of 3 by 2, under a filter of 3 by 3 with a padding of 1.
    let mut map = map(&[3, 2, 2], 8);
    map.lower_corner = vec![-1, -1];
    map.upper_corner = vec![-1, -1];
    assert_loads(&map, ["im2col", "0, -1, -1, 0", "1, 1"], &[1, 2, 3, 4, 5, 6, 7, 8]);
    assert_loads(&map, ["im2col", "0, -1, -1, 0", "0, 0"], &[0, 0, 0, 0, 1, 2, 0, 0]);
    assert_loads(&map, ["im2col", "0, -1, -1, 0", "2, 1"], &[2, 3, 0, 5, 6, 0, 8, 9]);
    // From the middle of the last image, and on past the batch.
    assert_loads(&map, ["im2col", "0, 1, -1, 1", "1, 1"], &[9, 10, 11, 12, 0, 0, 0, 0]);
}

#[test]
fn a_column_is_that_of_a_strided_and_dilated_convolution_in_every_rank() {
    const SIZES: [i64; 3] = [7, 5, 4];
    const PADDING: [i64; 3] = [2, 1, 0];
    const STRIDE: [i64; 3] = [2, 3, 1];
    /// From the filter's first tap to its last, and to the one that is loaded.
    const SPAN: [i64; 3] = [4, 1, 2];
    const TAP: [i64; 3] = [2, 0, 1];
    for axes in 1..=3 {
        let sizes: Vec<_> = SIZES[..axes].iter().map(|&size| size as u64).chain([9]).collect();
        let mut map = map(&sizes, 24);
        for axis in 0..axes {
            map.lower_corner[axis] = -PADDING[axis] as i32;
            map.upper_corner[axis] = (PADDING[axis] - SPAN[axis]) as i32;
            map.element_strides[1 + axis] = STRIDE[axis] as u32;
        }
        // The input pixel that the tap reads for each output pixel, by the usual formula.
        let input = |mut output: i64| {
            let mut index = 0;
            let mut pitch = 1;
            for axis in 0..axes {
                let outputs = (SIZES[axis] + 2 * PADDING[axis] - SPAN[axis] - 1) / STRIDE[axis] + 1;
                let at = output % outputs * STRIDE[axis] - PADDING[axis] + TAP[axis];
                if !(0..SIZES[axis]).contains(&at) {
                    return 0;
                }
                index += at * pitch;
                pitch *= SIZES[axis];
                output /= outputs;
            }
            (1 + index + output * pitch) as u32
        };
        let list =
            |values: &[i64]| values.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        let start = format!("0, {}, 0", list(&PADDING.map(|padding| -padding)[..axes]));
        let expected: Vec<_> = (0..24).map(input).collect();
        assert_loads(&map, ["im2col", &start, &list(&TAP[..axes])], &expected);
    }
}

#[test]
fn channels_start_anywhere_and_are_swizzled() {
    let mut map = map(&[8, 1], 8);
    map.swizzle = Swizzle::Bytes64;
    let global: Vec<u8> = (0..8 * ROW).map(|at| (at / 16 + 1) as u8).collect();
    let kernel = Kernel { global: global.clone(), ..kernel(&map, 8) };
    let got = kernel.run(&load("im2col", "4, 0, 0", "0", 8)).shared;
    for at in 0..got.len() {
        let expected = if at % ROW < 48 { global[at + 16] } else { 0 };
        assert_eq!(got[swizzled(at, 64)], expected, "byte {at}");
    }
}

#[test]
fn a_wide_copy_stays_in_its_row_of_each_image_and_adds_a_halo() {
    let mut map = wide(Im2colMode::W, &[4, 2, 3], 6, [0, 0]);
    assert_loads(&map, ["im2col::w", "0, 2, 1, 0", "0, 0"], &[7, 8, 13, 14, 15, 16]);
    assert_loads(&map, ["im2col::w", "0, 2, 1, 0", "2, 0"], &[7, 8, 13, 14, 15, 16, 21, 22]);
    // It may start to the left of the box. An offset moves the box and the start together.
    assert_loads(&map, ["im2col::w", "0, -1, 0, 0", "0, 0"], &[0, 1, 2, 3, 4, 9]);
    map.element_strides[1] = 2;
    assert_loads(&map, ["im2col::w", "0, 0, 0, 0", "0, 1"], &[2, 4, 10, 12, 18, 20]);
}

#[test]
fn a_copy_of_128_pixels_has_a_halo_for_every_32() {
    let expected: Vec<_> = (1..=128).chain([33, 65, 97, 129, 34, 66, 98, 130]).collect();
    for mode in [Im2colMode::W128, Im2colMode::W] {
        assert_loads(
            &wide(mode, &[50, 3], 1, [0, 0]),
            ["im2col::w::128", "0, 0, 0", "2, 0"],
            &expected,
        );
    }
}

#[test]
fn stores_and_reductions_walk_the_same_way_and_drop_what_is_past_the_batch() {
    let mut spatial = map(&[3, 2, 1], 4);
    spatial.lower_corner = vec![1, 0];
    let got = kernel(&spatial, 4).run(&store("cp", "im2col_no_offs", "0, 2, 0, 0"));
    assert_eq!(labels(&got.global), [1, 2, 101, 4, 102, 103]);
    let got = kernel(&spatial, 4).run(&store("cp.reduce", "add.im2col_no_offs", "0, 2, 0, 0"));
    assert_eq!(labels(&got.global), [1, 2, 104, 4, 107, 109]);
    let along_w = wide(Im2colMode::W, &[2, 2, 2], 4, [0, 0]);
    let got = kernel(&along_w, 4).run(&store("cp", "im2col_no_offs::w", "0, 1, 1, 0"));
    assert_eq!(labels(&got.global), [1, 2, 3, 101, 5, 6, 102, 103]);
}

#[test]
fn a_map_of_another_kind_or_an_operand_out_of_range_is_a_fault() {
    use FaultKind::{InvalidDescriptor, InvalidOperand, OutOfBounds};
    let mut padded = map(&[3, 2, 2], 8);
    padded.lower_corner[0] = -1;
    let prefetch = |mode: &str, rest: &str| {
        format!("cp.async.bulk.prefetch.tensor.4d.L2.global.{mode} [%map, {{0, 0, 0, 0}}]{rest};")
    };
    let spatial = kernel(&padded, 8);
    spatial.run(&prefetch("im2col", ", {255, 0}"));
    for (statements, kind, words) in [
        (prefetch("tile", ""), InvalidDescriptor, "a tiled copy has an im2col"),
        (prefetch("im2col::w", ", {0, 0}"), InvalidDescriptor, "the mode W, not SPATIAL"),
        (prefetch("im2col", ", {256, 0}"), InvalidOperand, "is 256, and must be below 256"),
        (load("im2col", "0, -2, 0, 0", "0, 0", 8), InvalidOperand, "W = -2, outside"),
        (load("im2col", "0, 0, 2, 0", "0, 0", 8), InvalidOperand, "H = 2, outside"),
        (store("cp", "im2col_no_offs", "0, 0, 0, 0"), InvalidDescriptor, "inside the tensor"),
    ] {
        spatial.assert_faults(&statements, kind, words);
    }
    let along_w = kernel(&wide(Im2colMode::W, &[3, 2, 2], 8, [0, 0]), 8);
    for (statements, kind, words) in [
        (prefetch("im2col::w", ", {512, 0}"), InvalidOperand, "`wHalo` is 512"),
        (prefetch("im2col::w::128", ", {32, 0}"), InvalidOperand, "`wHalo` is 32"),
        (prefetch("im2col::w", ", {0, 32}"), InvalidOperand, "`wOffset` is 32"),
        (load("im2col::w", "0, 0, 0, 0", "8, 0", 16), OutOfBounds, "shared"),
    ] {
        along_w.assert_faults(&statements, kind, words);
    }
    let tiled = TensorMap::tiled(TensorDataType::Uint32, &padded.global_dim, &[16, 1, 1, 1]);
    let tiled = Kernel { map: Some(tiled), im2col: None, ..spatial };
    tiled.assert_faults(
        &prefetch("im2col", ", {0, 0}"),
        InvalidDescriptor,
        "has a tiled tensor map",
    );
}
