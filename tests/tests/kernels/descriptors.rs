//! Descriptors of matrices in shared memory.

use tir::FindingKind::{Misaligned, Range};
use tir::library::{MatrixLayout, SharedPool, Swizzle, Tcgen05Descriptor, WgmmaDescriptor};
use tir::prelude::*;
use tir::runtime::{Device, FaultKind};

use crate::{assert_computes, assert_refused, block, call, run};

const PLAIN: MatrixLayout = MatrixLayout::new(16, 128, Swizzle::None);

#[test]
fn each_field_has_its_place_in_each_format() {
    let layout =
        |swizzle| MatrixLayout { base_offset: 5, ..MatrixLayout::new(0x1230, 0x3_4560, swizzle) };
    let compiled = block::<u64>(Target::Sm100a, 1, |k, out| {
        let swizzles =
            [Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128, Swizzle::Bytes128Atom32];
        let wgmma = swizzles[..3]
            .iter()
            .map(|&it| WgmmaDescriptor::encode(k, Target::Sm90a, 0x3_ff80, layout(it)).bits());
        let tcgen05 = swizzles
            .map(|it| Tcgen05Descriptor::encode(k, Target::Sm100a, 0x3_ff80, layout(it)).bits());
        let wide = MatrixLayout { leading_offset: 0x7_fff0, ..PLAIN };
        let wide = Tcgen05Descriptor::encode(k, Target::Sm107a, 0x4_0010, wide).bits();
        wgmma
            .chain(tcgen05)
            .chain([wide])
            .enumerate()
            .for_each(|(at, bits)| (out + at).store(bits));
    });
    let expected = [
        0xc00a_3456_0123_3ff8,
        0x800a_3456_0123_3ff8,
        0x400a_3456_0123_3ff8,
        0xc00a_7456_0123_3ff8,
        0x800a_7456_0123_3ff8,
        0x400a_7456_0123_3ff8,
        0x200a_7456_0123_3ff8,
        0x0000_4008_7fff_4001,
    ];
    assert_computes(&compiled, &[0_u64; 8], &expected);
}

#[test]
fn a_tile_and_a_pointer_to_it_give_the_same_descriptor() {
    let compiled = block::<u64>(Target::Sm100a, 1, |k, out| {
        let tile = SharedPool::new(k).tiles::<bf16>(3, 16, 32, Swizzle::Bytes64).at(2);
        let layout = MatrixLayout { stride_offset: 512, swizzle: Swizzle::Bytes64, ..PLAIN };
        out.store(Tcgen05Descriptor::of(tile).bits());
        (out + 1).store(Tcgen05Descriptor::encode(k, Target::Sm100a, tile.start(), layout).bits());
        (out + 2).store(tile.start().addr().cast::<u64>());
    });
    let [of_tile, of_pointer, address] = run(&compiled, Backend::Direct, &[0_u64; 3])[..] else {
        panic!()
    };
    assert_eq!([of_tile, of_pointer], [0x8000_4020_0001_0000 | address >> 4; 2]);
}

#[test]
fn an_offset_wraps_in_the_low_lane_and_never_carries() {
    let compiled = block::<u64>(Target::Sm100a, 1, |k, data| {
        let bits = data.load();
        let units = (data + 1).load().cast::<u32>();
        let wgmma = WgmmaDescriptor::from_bits(bits);
        let tcgen05 = Tcgen05Descriptor::from_bits(bits);
        let constant = Tcgen05Descriptor::from_bits(k.var(0x4000_4040_ffff_ffff));
        let results = [
            wgmma.offset(1).bits(),
            tcgen05.offset(1).bits(),
            tcgen05.offset(units).bits(),
            tcgen05.offset(u32::MAX).bits(),
            constant.offset(2).bits(),
            tcgen05.with_low(units).bits(),
            tcgen05.low().cast(),
        ];
        results.into_iter().enumerate().for_each(|(at, bits)| (data + at).store(bits));
    });
    let high = 0x4000_4040_u64 << 32;
    let expected =
        [high, high, high | 0x3f, high | 0xffff_fffe, high | 1, high | 0x40, 0xffff_ffff];
    assert_computes(&compiled, &[high | 0xffff_ffff, 0x40, 0, 0, 0, 0, 0], &expected);
}

#[test]
fn uniform_shares_the_low_lane_and_keeps_each_high_one() {
    let compiled = block::<u64>(Target::Sm100a, 64, |k, data| {
        let mine = data + k.thread_index();
        mine.store(Tcgen05Descriptor::from_bits(mine.load()).uniform().bits());
    });
    let data: Vec<u64> = (0..64).map(|thread| (thread + 500) << 32 | (thread + 7)).collect();
    let expected: Vec<u64> =
        (0..64).map(|thread| (thread + 500) << 32 | (thread / 32 * 32 + 7)).collect();
    assert_computes(&compiled, &data, &expected);
    let ptx = compiled.ptx();
    let opcodes: Vec<_> = ptx
        .split_whitespace()
        .filter(|word| word.starts_with("shfl") || *word == "mov.b64")
        .collect();
    assert_eq!(opcodes, ["mov.b64", "shfl.sync.idx.b32", "mov.b64"]);
}

#[test]
fn a_field_that_does_not_fit_is_refused_in_both_formats() {
    let swizzled = MatrixLayout { swizzle: Swizzle::Bytes128, ..PLAIN };
    let cases = [
        (Misaligned, "start address is 1032", 1032, PLAIN),
        (Range, "start address is 262144, but its 14 bits", 1 << 18, PLAIN),
        (Misaligned, "leading offset is 24", 0, MatrixLayout { leading_offset: 24, ..PLAIN }),
        (Range, "leading offset is 262144", 0, MatrixLayout { leading_offset: 1 << 18, ..PLAIN }),
        (Misaligned, "stride offset is 1", 0, MatrixLayout { stride_offset: 1, ..PLAIN }),
        (Range, "stride offset is 262144", 0, MatrixLayout { stride_offset: 1 << 18, ..PLAIN }),
        (Range, "base offset is 8", 0, MatrixLayout { base_offset: 8, ..swizzled }),
        (Range, "base offset needs a swizzle", 0, MatrixLayout { base_offset: 1, ..PLAIN }),
    ];
    for (kind, words, start, layout) in cases {
        assert_refused(kind, words, |k| WgmmaDescriptor::encode(k, Target::Sm90a, start, layout));
        assert_refused(kind, words, |k| {
            Tcgen05Descriptor::encode(k, Target::Sm100a, start, layout)
        });
    }
}

#[test]
fn sm_107_widens_the_start_but_not_the_stride() {
    let encode = |k: &Kernel, start: u32, layout| {
        Tcgen05Descriptor::encode(k, Target::Sm107f, start, layout)
    };
    assert_refused(Range, "its 15 bits", |k| encode(k, 1 << 19, PLAIN));
    assert_refused(Range, "its 14 bits", |k| {
        encode(k, 0, MatrixLayout { stride_offset: 1 << 18, ..PLAIN })
    });
}

#[test]
fn a_layout_that_the_format_lacks_is_refused() {
    let atoms = MatrixLayout { swizzle: Swizzle::Bytes128Atom32, ..PLAIN };
    assert_refused(Range, "`wgmma` descriptor has no swizzle", |k| {
        WgmmaDescriptor::encode(k, Target::Sm90a, 0, atoms)
    });
    assert_refused(Range, "rows of 16 bytes, not 64", |k| {
        Tcgen05Descriptor::of(SharedPool::new(k).tile::<f32>(8, 16, Swizzle::None))
    });
}

#[test]
fn a_pointer_that_does_not_fit_traps() {
    let compiled = block::<u64>(Target::Sm100a, 1, |k, data| {
        let start = data.load().cast::<u32>().as_ptr::<u8, Shared>();
        data.store(Tcgen05Descriptor::encode(k, Target::Sm100a, start, PLAIN).bits());
    });
    // The top byte is a block's rank in its cluster, and no part of the descriptor.
    assert_computes(&compiled, &[0x0303_fff0_u64], &[0x0000_4008_0001_3fff]);
    let device = Device::simulator();
    for address in [0x408_u64, 0x4_0000] {
        let error = call(&device, &compiled, Backend::Direct, &device.upload(&[address]).unwrap())
            .unwrap_err();
        assert_eq!(error.fault().unwrap().kind, FaultKind::Trap);
    }
}
