//! What is easy to get wrong in inline asm while it still assembles. Each kernel is for one thread,
//! reads `data`, and overwrites it.

use ptx_asm::{B32, F16, Ptr, ptx};

/// `data[..4]` becomes the 256-bit sum of the two halves of `data`. `data[4]` and `data[5]` become
/// the results of a chain that reads what it wrote.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn carries(data: *mut [u64; 8]) {
    let mut d = unsafe { *data };
    let (first, second): (u64, u64);
    unsafe {
        ptx!({
            add.cc.u64 d[0], d[0], d[4];
            addc.cc.u64 d[1], d[1], d[5];
            addc.cc.u64 d[2], d[2], d[6];
            addc.u64 d[3], d[3], d[7];
            add.cc.u64 first, d[4], d[4];
            addc.u64 second, first, d[4];
        });
    }
    d[4] = first;
    d[5] = second;
    unsafe { *data = d };
}

/// Swaps `data[2]` into `data[0]` if that is `data[1]`. `data[1]` gets what was there.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn swap_128(data: Ptr<u128>) {
    let (expected, new, old): (u128, u128, u128);
    unsafe {
        ptx!({
            ld.global.b128 expected, [data + 16];
            ld.global.b128 new, [data + 2 * size_of::<u128>()];
            atom.global.cas.b128 old, [data], expected, new;
            st.global.b128 [data + 16], old;
        });
    }
}

/// Guarded writes to each kind of destination. `data[0]` is the source, and the rest are results.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn preserved(data: Ptr<u64>, guard: u32) {
    let p = guard != 0;
    let mut flag = true;
    let mut byte = 0x11_u8;
    let mut wider = 0x1234_5678_9abc_def0_i64;
    let mut half = F16(0x3c00);
    let mut pair = [7_u32, 8];
    let mut wide = 1_u128 << 64 | 2;
    unsafe {
        ptx!({
            #[preserve_dst] @p setp.eq.u32 flag, guard, 0;
            #[preserve_dst] @p ld.global.u8 byte, [data];
            #[preserve_dst] @p ld.global.s8 wider, [data];
            #[preserve_dst] @p add.f16 half, half, half;
            #[preserve_dst] @p ld.global.v2.u32 pair, [data];
            #[preserve_dst] @p mov.b128 wide, {3_u64, 4_u64};
        });
        let out = data.to_generic();
        *out.add(1) = flag.into();
        *out.add(2) = byte.into();
        *out.add(3) = wider as u64;
        *out.add(4) = half.0.into();
        *out.add(5) = u64::from(pair[1]) << 32 | u64::from(pair[0]);
        *out.add(6) = wide as u64;
        *out.add(7) = (wide >> 64) as u64;
    }
}

/// `lop3` with a table that is a generic parameter.
fn logic<const TABLE: u8>(a: u32, b: u32, c: u32) -> u32 {
    let d: u32;
    unsafe { ptx!(lop3.b32 d, a, b, c, const { TABLE }) };
    d
}

/// One spelling with three signatures, narrow sources with a sign, and constants of every kind.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn operands(data: *mut [u64; 8]) {
    const MAJORITY: u8 = 0xe8;
    let source = unsafe { (*data)[0] };
    let (words, halves, whole): ([B32; 2], [u16; 4], u64);
    let (extended, majority, scaled): (i64, u32, f32);
    unsafe {
        ptx!({
            mov.b64 words, source;
            mov.b64 halves, source;
            mov.b64 whole, {halves[3], halves[2], halves[1], halves[0]};
            cvt.s64.s8 extended, source as i8;
            lop3.b32 majority, 0xf0, 0xcc, source as u32, MAJORITY;
            fma.rn.f32 scaled, f32::from(halves[0]), 0.5, -0f3F800000;
        });
        *data = [
            words[1].0.into(),
            halves[2].into(),
            whole,
            extended as u64,
            majority.into(),
            scaled.to_bits().into(),
            logic::<{ (0xf0 & 0xcc) | 0xaa }>(0xff00, 0x0ff0, 1).into(),
            0,
        ];
    }
}
