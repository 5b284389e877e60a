//! `tir explain --layout`, against the manual's formulas and the library's tiles.

use tir::library::{SharedPool, Swizzle};
use tir::prelude::*;
use tir::runtime::Device;

use crate::tir;

/// The cells of each picture, row by row.
fn pictures(subject: &str) -> Vec<Vec<Vec<String>>> {
    let text = tir(&["explain", subject, "--layout"]).says(0, &[]).out;
    let cells =
        |line: &str| Some(line.split_once('|')?.1.split_whitespace().map(str::to_owned).collect());
    let grids = text.split("\n\n").map(|part| Vec::from_iter(part.lines().filter_map(cells)));
    grids.filter(|grid| !grid.is_empty()).collect()
}

/// Where a thread's element is, given the thread's group of four, its place in that, and the index.
type Formula = fn(usize, usize, usize) -> [usize; 2];

#[test]
fn operands_are_where_the_manual_puts_them() {
    let half = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
    let bytes = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32";
    let tf32 = "mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32";
    let double = "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64";
    let fp4 = "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32";
    let group = "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16";
    let sums: Formula = |g, t, i| [g + i / 2 * 8, 2 * t + i % 2];
    let cases: [(&str, usize, usize, Formula); 13] = [
        (half, 0, 2, |g, t, i| [g + i / 2 % 2 * 8, 2 * t + i % 2 + i / 4 * 8]),
        (half, 1, 2, |g, t, i| [2 * t + i % 2 + i / 2 * 8, g]),
        (half, 2, 1, sums),
        (bytes, 0, 4, |g, t, i| [g, 4 * t + i]),
        (bytes, 2, 1, sums),
        (tf32, 0, 1, |g, t, i| [g + 8 * i, t]),
        (double, 0, 1, |g, t, i| [g + i % 2 * 8, t + i / 2 * 4]),
        (double, 1, 1, |g, t, i| [t + 4 * i, g]),
        (fp4, 1, 4, |g, t, i| [4 * t + i % 4 + i / 4 * 16, g]),
        (group, 1, 1, |g, t, i| [g / 8 * 16 + g % 8 + i / 2 % 2 * 8, 2 * t + i % 2 + i / 4 * 8]),
        ("ldmatrix.sync.aligned.m8n8.x4.b16", 0, 2, |g, t, i| [i / 2 * 8 + g, 2 * t + i % 2]),
        ("stmatrix.sync.aligned.m8n8.x2.trans.b16", 0, 2, |g, t, i| [i / 2 * 8 + 2 * t + i % 2, g]),
        ("tcgen05.ld.sync.aligned.32x32b.x4.b32", 0, 1, |g, t, i| [4 * g + t, i]),
    ];
    for (form, operand, per_register, formula) in cases {
        let picture = &pictures(form)[operand];
        let threads =
            if form.starts_with("wgmma") || form.starts_with("tcgen05") { 128 } else { 32 };
        assert!(picture.iter().all(|row| row.len() == picture[0].len()));
        for thread in 0..threads {
            for index in 0..picture.len() * picture[0].len() / threads {
                let [row, column] = formula(thread / 4, thread % 4, index);
                let wanted = match per_register {
                    1 => format!("{thread}:{index}"),
                    _ => format!("{thread}:{}.{}", index / per_register, index % per_register),
                };
                assert_eq!(picture[row][column], wanted, "{form}, operand {operand}");
            }
        }
    }
}

/// For each chunk of a tile of 1024 bytes, row by row, its distance from the tile's start.
fn tile_offsets(swizzle: Swizzle) -> Vec<u32> {
    let chunks = swizzle.span() / 16;
    let module = Module::build("offsets", |k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, 64), || {
            let tile = SharedPool::new(k).tile::<u32>(64 / chunks, 4 * chunks, swizzle);
            let index = k.thread_index();
            let element = tile.element(index / chunks, index % chunks * 4);
            (out + index).store((element.addr() - tile.start().addr()).cast::<u32>());
        });
    })
    .unwrap();
    let device = Device::simulator();
    let program = device.load(&module.compile(Target::Sm80).unwrap(), Backend::Direct).unwrap();
    let out = device.zeros::<u32>(64).unwrap();
    program.call("offsets", (&out,)).unwrap();
    out.read().unwrap()
}

#[test]
fn a_swizzle_is_drawn_as_a_tile_has_it() {
    for name in ["32B", "64B", "128B", "128B_ATOM_32B", "128B_ATOM_64B"] {
        let swizzle: Swizzle = name.parse().unwrap();
        let cells = pictures(name)[0].concat();
        let chunks = swizzle.span() / 16;
        for (index, offset) in (0..).zip(tile_offsets(swizzle)) {
            let wanted = format!("{}:{}", index / chunks, index % chunks);
            assert_eq!(cells[offset as usize / 16], wanted, "{name}");
        }
    }
    assert_eq!(pictures("CU_TENSOR_MAP_SWIZZLE_64B"), pictures("swizzle64b"));
}

#[test]
fn svg_has_the_same_cells_as_text() {
    let form = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16";
    let svg =
        tir(&["explain", form, "--layout", "--svg"]).says(0, &["<svg xmlns=", "</svg>\n"]).out;
    let labels =
        svg.lines().filter_map(|line| line.split_once("middle\">")?.1.strip_suffix("</text>"));
    let cells = Vec::from_iter(labels.filter(|label| label.contains(':')));
    assert_eq!(cells, pictures(form).concat().concat());
}

#[test]
fn what_has_no_layout_says_why() {
    let refused = |subject, why| tir(&["explain", subject, "--layout"]).says(1, &[why]);
    refused("add.f32", "layouts are drawn for `mma`");
    refused("wmma.load.a.sync.aligned.row.m16n16k16.f16", "does not publish");
    refused("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32", "four multiplies");
    refused("96B", "is no swizzle");
    tir(&["explain", "--layout"]).says(2, &["<SPELLING>"]);
}
