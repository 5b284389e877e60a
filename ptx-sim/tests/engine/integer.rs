//! Integer, bit, comparison and video instructions, at the edges of their definitions.

use crate::harness::kernel;

/// Each case leaves its result in `%r0`, and may use `A` and `B`, which are in registers.
#[track_caller]
fn check(cases: &[(&str, u32)]) {
    const SET_UP: &str = ".reg .b32 A, B; mov.b32 A, 0x80ff7f01; mov.b32 B, 0x7f0280ff;";
    for (statements, expected) in cases {
        let got = kernel(format!("{SET_UP} {statements}; st.u32 [%out], %r0;")).run()[0];
        assert_eq!(got, *expected, "{statements}: got {got:#x}");
    }
}

/// Each case leaves its result in `%rd0`.
#[track_caller]
fn check_long(cases: &[(&str, u64)]) {
    for (statements, expected) in cases {
        let words = kernel(format!("{statements}; st.u64 [%out], %rd0;")).words(2).run();
        assert_eq!(u64::from(words[1]) << 32 | u64::from(words[0]), *expected, "{statements}");
    }
}

#[test]
fn sums_wrap_or_saturate() {
    check(&[
        ("add.u32 %r0, 0xffffffff, 3", 2),
        ("add.sat.s32 %r0, 0x7fffffff, 3", 0x7fff_ffff),
        ("sub.sat.s32 %r0, -0x7fffffff, 3", 0x8000_0000),
        ("add.u16 %h0, 0xffff, 2; mov.b32 %r0, {%h0, %h0}", 0x0001_0001),
        ("add.u16x2 %r0, A, B", 0x0001_0000),
        ("add.sat.u8x4 %r0, A, B", 0xffff_ffff),
        ("sub.sat.s8x4 %r0, A, B", 0x80fd_7f02),
        ("sad.s32 %r0, -5, 7, 100", 112),
        ("sad.u32 %r0, 0xfffffffb, 7, 0", 0xffff_fff4),
        ("abs.s32 %r0, 0x80000000", 0x8000_0000),
        ("neg.s8x4 %r0, A", 0x8001_81ff),
        ("min.s32 %r0, -1, 1", u32::MAX),
        ("min.u32 %r0, -1, 1", 1),
        ("min.relu.s32 %r0, -1, 1", 0),
        ("max.s16x2 %r0, A, B", 0x7f02_7f01),
        ("max.u16x2 %r0, A, B", 0x80ff_80ff),
    ]);
    check_long(&[
        ("sub.u64 %rd0, 0x100000000, 1", 0xffff_ffff),
        ("max.s64 %rd0, -9, -4", -4_i64 as u64),
    ]);
}

#[test]
fn products_and_quotients() {
    check(&[
        ("mul.hi.u32 %r0, 0xffffffff, 0xffffffff", 0xffff_fffe),
        ("mul.hi.s32 %r0, -2, 3", u32::MAX),
        ("mul.wide.s16 %r0, -300, 300", -90_000_i32 as u32),
        ("mad.lo.s32 %r0, -3, 5, 1", -14_i32 as u32),
        ("mad.hi.sat.s32 %r0, 0x7fffffff, 0x7fffffff, 0x7fffffff", 0x7fff_ffff),
        ("mul24.lo.s32 %r0, 0x55ffffff, 2", -2_i32 as u32),
        ("mul24.hi.u32 %r0, 0xffffff, 0xffffff", 0xffff_fe00),
        ("mad24.lo.u32 %r0, 0x1000002, 3, 4", 10),
        ("div.s32 %r0, -7, 2", -3_i32 as u32),
        ("rem.s32 %r0, -7, 2", u32::MAX),
        ("div.s32 %r0, 0x80000000, -1", 0x8000_0000),
        ("div.u32 %r0, -7, 2", 0x7fff_fffc),
        ("dp4a.u32.u32 %r0, A, B, 1", 255 + 127 * 128 + 255 * 2 + 128 * 127 + 1),
        ("dp4a.s32.u32 %r0, A, B, 0", 255 + 127 * 128 - 2 - 128 * 127),
        ("dp2a.hi.u32.s32 %r0, A, B, 0", 0x7f01 * 2 + 0x80ff * 127),
    ]);
    check_long(&[
        ("mul.hi.u64 %rd0, -1, -1", u64::MAX - 1),
        ("mul.hi.s64 %rd0, -1, 5", u64::MAX),
        ("mul.wide.s32 %rd0, -2, 0x40000000", -(1_i64 << 31) as u64),
        ("mad.wide.u32 %rd0, 0xffffffff, 2, 2", 1 << 33),
        ("clmad.lo.u64 %rd0, 3, 3, 1", 4),
        ("clmad.hi.u64 %rd0, 0x8000000000000000, 6, 0", 3),
    ]);
}

#[test]
fn carries_pass_along_a_chain() {
    check(&[
        ("add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 10, 0", 11),
        ("add.cc.s32 %r1, 0x7fffffff, 1; addc.s32 %r0, 0, 0", 0),
        ("sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 10, 0", 9),
        ("sub.cc.u32 %r1, 5, 5; addc.u32 %r0, 0, 0", 1),
        ("sub.cc.u32 %r1, 4, 5; addc.u32 %r0, 0, 0", 0),
        ("add.cc.u32 %r1, 1, 1; subc.u32 %r0, 7, 2", 4),
        ("mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", u32::MAX),
        ("add.cc.u64 %rd1, -1, 1; addc.u32 %r0, 0, 0; addc.u32 %r0, %r0, 0", 2),
    ]);
    let per_lane = "add.cc.u32 %r0, %t, -16; addc.u32 %r0, 0, 0; st.u32 [%own], %r0;";
    kernel(per_lane).on(1, 32).gives(|t| u32::from(t >= 16));
}

#[test]
fn shifts_clamp_their_amounts() {
    check(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shr.u32 %r0, A, 40", 0),
        ("shr.s32 %r0, A, 40", u32::MAX),
        ("shr.s16 %h0, 0x8000, 4; shr.u16 %h1, 0x8000, 4; mov.b32 %r0, {%h0, %h1}", 0x0800_f800),
        ("shl.b16 %h0, 0x8001, 1; shr.u16 %h0, %h0, 1; mov.b32 %r0, {%h0, %h0}", 0x0001_0001),
        ("shf.l.wrap.b32 %r0, A, B, 40", 0x0280_ff80),
        ("shf.l.clamp.b32 %r0, A, B, 40", 0x80ff_7f01),
        ("shf.r.wrap.b32 %r0, A, B, 8", 0xff80_ff7f),
        ("shf.r.clamp.b32 %r0, A, B, 40", 0x7f02_80ff),
    ]);
    check_long(&[("shl.b64 %rd0, 3, 63", 1 << 63), ("shr.s64 %rd0, -256, 70", u64::MAX)]);
}

#[test]
fn bit_fields() {
    check(&[
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1e", 0x1e),
        ("lop3.or.b32 %r1|%p0, 1, 2, 0, 0x80, 0; selp.u32 %r0, 5, 6, %p0", 6),
        ("cnot.b32 %r0, 0", 1),
        ("not.b32 %r0, A", 0x7f00_80fe),
        ("popc.b64 %r0, -1", 64),
        ("clz.b32 %r0, 0", 32),
        ("clz.b64 %r0, 0x100000000", 31),
        ("brev.b32 %r0, 6", 0x6000_0000),
        ("bfind.u32 %r0, 0", u32::MAX),
        ("bfind.s32 %r0, -9", 3),
        ("bfind.shiftamt.u64 %r0, 5", 61),
        ("fns.b32 %r0, 0xaaaaaaaa, 2, 2", 5),
        ("fns.b32 %r0, 0xaaaaaaaa, 3, -2", 1),
        ("fns.b32 %r0, 0xaaaaaaaa, 2, 0", u32::MAX),
        ("bfe.u32 %r0, A, 28, 8", 8),
        ("bfe.s32 %r0, A, 28, 8", -8_i32 as u32),
        ("bfe.s32 %r0, A, 8, 7", u32::MAX),
        ("bfe.s32 %r0, A, 40, 0", 0),
        ("bfi.b32 %r0, 0x35, A, 28, 8", 0x50ff_7f01),
        ("szext.clamp.s32 %r0, 0x1c, 4", -4_i32 as u32),
        ("szext.wrap.u32 %r0, A, 32", 0),
        ("szext.clamp.u32 %r0, A, 33", 0x80ff_7f01),
        ("bmsk.clamp.b32 %r0, 28, 40", 0xf000_0000),
        ("bmsk.wrap.b32 %r0, 33, 34", 6),
        ("prmt.b32 %r0, A, B, 0x9b70", 0x00ff_7f01),
        ("prmt.b32.f4e %r0, A, B, 3", 0x0280_ff80),
        ("prmt.b32.b4e %r0, A, B, 1", 0x027f_017f),
        ("prmt.b32.ecl %r0, A, B, 1", 0x80ff_7f7f),
        ("prmt.b32.ecr %r0, A, B, 2", 0xffff_7f01),
        ("prmt.b32.rc8 %r0, A, B, 7", 0x8080_8080),
        ("prmt.b32.rc16 %r0, A, B, 1", 0x80ff_80ff),
    ]);
    check_long(&[
        ("bfi.b64 %rd0, -1, 0, 30, 4", 0xf << 30),
        ("bfe.s64 %rd0, 0x500000000, 32, 3", -3_i64 as u64),
    ]);
}

#[test]
fn comparisons_and_selection() {
    const BOTH: &str = "selp.u32 %r1, 2, 0, %p1; selp.u32 %r0, 1, 0, %p0; or.b32 %r0, %r0, %r1";
    check(&[
        (&format!("setp.lt.s32 %p0|%p1, -1, 0; {BOTH}"), 1),
        (&format!("setp.lo.u32 %p0|%p1, -1, 0; {BOTH}"), 2),
        (&format!("setp.ge.s16 %p0|%p1, 0x8000, 0; {BOTH}"), 2),
        (&format!("setp.gt.u64 %p0|%p1, 0x100000000, 1; {BOTH}"), 1),
        (&format!("setp.eq.u32 %p2, 0, 0; setp.ne.and.u32 %p0|%p1, 1, 2, !%p2; {BOTH}"), 0),
        (&format!("setp.eq.u32 %p2, 0, 0; setp.le.xor.u32 %p0|%p1, 2, 2, %p2; {BOTH}"), 2),
        (&format!("mov.pred %p2, 1; not.pred %p0, %p2; xor.pred %p1, %p0, %p2; {BOTH}"), 2),
        ("set.lt.u32.s32 %r0, -1, 0", u32::MAX),
        ("set.lt.f32.s32 %r0, -1, 0", 0x3f80_0000),
        ("slct.u32.s32 %r0, 1, 2, 0", 1),
        ("slct.u32.f32 %r0, 1, 2, 0f80000001", 2),
        ("slct.ftz.u32.f32 %r0, 1, 2, 0f80000001", 1),
        ("slct.u32.f32 %r0, 1, 2, 0f7fffffff", 2),
    ]);
}

#[test]
fn moves_pack_and_unpack() {
    check(&[
        ("mov.b32 {%h0, %h1}, A; mov.b32 %r0, {%h1, %h0}", 0x7f01_80ff),
        (
            "mov.b64 %rd0, {A, B}; mov.b64 {_, %h1, %h2, _}, %rd0; mov.b32 %r0, {%h2, %h1}",
            0x80ff_80ff,
        ),
        ("mov.b128 %q0, {1, 2, 3, 4}; mov.b128 {%rd0, %rd1}, %q0; mov.b64 {_, %r0}, %rd1", 4),
        ("mov.v2.b32 {A, B}, {B, A}; mov.b32 %r0, B", 0x80ff_7f01),
        ("mov.v4.u32 {%r1, %r2, %r0, %r3}, %ntid", 1),
    ]);
}

#[test]
fn video_instructions_select_parts() {
    check(&[
        ("vadd.s32.s32.u32 %r0, A.b3, B.b0", 127),
        ("vsub.u32.u32.u32.sat %r0, A.b0, B.h1", 0),
        ("vabsdiff.s32.s32.s32.add %r0, A.b2, B.b2, 10", 13),
        ("vmax.s32.u32.u32.sat %r0.b1, A.b2, B.b2, 0x11223344", 0x1122_7f44),
        ("vshl.u32.u32.u32.clamp %r0, A.b0, B.b2", 4),
        ("vshr.s32.s32.u32.wrap %r0, A.h1, B.b0", u32::MAX),
        ("vset.s32.u32.lt %r0, A.b3, B.b2", 1),
        ("vmad.s32.u32.u32 %r0, -A.b1, B.b2, 4", -250_i32 as u32),
        ("vmad.u32.u32.u32.po.shr7 %r0, A.b2, B.b0, 510", 512),
        ("mov.b32 %r1, 0; vadd4.u32.u32.u32.sat %r0, A, B, %r1", u32::MAX),
        ("mov.b32 %r1, 1; vabsdiff4.u32.u32.u32.add %r0, A, B, %r1", 254 + 1 + 253 + 1 + 1),
        ("vmin2.s32.s32.s32 %r0.h0, A.h01, B.h22, B", 0x7f02_80ff),
        ("vavrg4.s32.s32.s32 %r0.b21, A, B, A", 0x8001_ff01),
        ("vset2.u32.u32.gt %r0, A, B, A", 0x0001_0000),
    ]);
}
