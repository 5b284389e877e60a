//! Arithmetic, comparisons and conversions, at the values where they are easiest to get wrong.

use ptx_sim::{Device, FaultKind, LaunchConfig};
use ptx_table::{Form, Type};

use crate::harness::Kernel;

/// The result of `opcode` on these bits.
fn evaluate(opcode: &str, sources: &[u64]) -> u64 {
    let form = Form::parse(opcode).unwrap_or_else(|error| panic!("{opcode}: {error}"));
    let fitting =
        form.signatures().iter().find(|signature| signature.leaves.len() == sources.len() + 1);
    let (mut before, mut after, mut operands) = (String::new(), String::new(), Vec::new());
    for (at, leaf) in fitting.expect(opcode).leaves.iter().enumerate() {
        let (bits, place) = (leaf.ty.bits(), format!("[data+{}]", 8 * at));
        let (declaration, load, store) = match leaf.ty {
            Type::Pred => (
                "pred".to_owned(),
                format!("ld.u32 word, {place}; setp.ne.u32 x{at}, word, 0;"),
                "selp.u32 word, 1, 0, x0; st.u32 [data], word;".to_owned(),
            ),
            _ => (
                format!("b{bits}"),
                format!("ld.b{bits} x{at}, {place};"),
                format!("st.b{bits} [data], x0;"),
            ),
        };
        before += &format!(".reg .{declaration} x{at}; {load}");
        after = if at == 0 { store } else { after };
        operands.push(format!("x{at}"));
    }
    let mut device = Device::new();
    let text = format!(
        ".version 9.2 .target sm_100a .address_size 64 .entry test(.param .u64 pointer) {{
        .reg .b64 data; .reg .b32 word; ld.param.u64 data, [pointer]; {before} {opcode} {};
        {after} }}",
        operands.join(", ")
    );
    let kernel = device.load(&text).and_then(|module| module.kernel("test")).expect(opcode);
    let data = device.upload(&[&[0], sources].concat()).unwrap();
    device.launch(&kernel, LaunchConfig::new(1, 1), &[&data]).expect(opcode);
    device.read(data).unwrap()[0]
}

/// Checks lines of the form `opcode sources = result`, with numbers in hexadecimal.
#[track_caller]
fn check(cases: &str) {
    let hex = |text: &str| u64::from_str_radix(&text.replace('_', ""), 16).unwrap();
    let wrong = cases.lines().filter_map(|line| {
        let (statement, expected) = line.split_once(" = ")?;
        let mut words = statement.split_whitespace();
        let got = evaluate(words.next().unwrap(), &words.map(hex).collect::<Vec<_>>());
        (got != hex(expected)).then(|| format!("{}, not {got:x}", line.trim()))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn single_precision_rounds_flushes_and_saturates() {
    check(
        "
        add.f32 3f800000 33800000 = 3f800000
        add.rp.f32 3f800000 00000001 = 3f800001
        add.rp.ftz.f32 3f800000 00000001 = 3f800000
        sub.rz.f32 3f800000 00000001 = 3f7fffff
        sub.rm.f32 3f800000 3f800000 = 80000000
        add.f32 7f800000 ff800000 = 7fffffff
        add.sat.f32 7f800000 ff800000 = 0
        mul.sat.f32 40000000 40000000 = 3f800000
        mul.rz.f32 7f7fffff 40000000 = 7f7fffff
        mul.ftz.f32 80800000 3f000000 = 80000000
        fma.rn.f32 3f800001 3f800001 bf800002 = 28800000
        fma.rn.ftz.f32 00400000 40000000 0 = 0
        mad.rm.f32 00000001 80000001 0 = 80000001
        div.rn.f32 3f800000 40400000 = 3eaaaaab
        div.rz.f32 3f800000 40400000 = 3eaaaaaa
        rcp.rp.f32 c0400000 = beaaaaaa
        sqrt.rp.f32 40000000 = 3fb504f4
        add.rz.f32x2 3f800000_40000000 80000001_3f800000 = 3f7fffff_40400000
        fma.rn.f32.f16 4000 4200 3f800000 = 40e00000
        sub.f32.bf16 4040 3f800000 = 40000000
    ",
    );
}

#[test]
fn double_precision_rounds_in_every_direction() {
    check(
        "
        add.rp.f64 3ff0000000000000 1 = 3ff0000000000001
        mul.rz.f64 7fefffffffffffff 4000000000000000 = 7fefffffffffffff
        fma.rn.f64 3ff0000000000001 3ff0000000000001 bff0000000000002 = 3970000000000000
        fma.rm.f64 1 8000000000000001 3ff0000000000000 = 3fefffffffffffff
        div.rp.f64 3ff0000000000000 4008000000000000 = 3fd5555555555556
        sqrt.rm.f64 4000000000000000 = 3ff6a09e667f3bcc
        add.f64 7ff8000000000123 0 = 7ff8000000000123
        abs.f64 fff8000000000123 = fff8000000000123
    ",
    );
}

#[test]
fn halves_round_once() {
    check(
        "
        add.f16x2 3c00_7bff 1000_4c00 = 3c00_7c00
        mul.ftz.f16 0400 b800 = 8000
        fma.rn.f16 3e00 3956 8001 = 3c00
        fma.rn.bf16 3fc0 3f2e 0001 = 3f83
        fma.rn.relu.bf16x2 bf80_7fc1 3f80_3f80 0 = 0000_7fff
        fma.rn.sat.f16x2 4000_7e00 4000_3c00 0 = 3c00_0000
        fma.rn.oob.f16x2 7ff7_7e00 3c00_3c00 3c00_3c00 = 0000_7fff
        neg.ftz.f16x2 0001_bc00 = 8000_3c00
    ",
    );
}

#[test]
fn extrema_order_zeros_and_treat_nan_as_asked() {
    check(
        "
        min.f32 0 80000000 = 80000000
        max.f32 0 80000000 = 0
        min.f32 80000000 0 = 80000000
        max.f32 80000000 0 = 0
        min.f64 0 8000000000000000 = 8000000000000000
        min.f64 8000000000000000 0 = 8000000000000000
        max.f64 0 8000000000000000 = 0
        max.f64 8000000000000000 0 = 0
        min.f32 3f800000 ffc00000 = 3f800000
        min.f32 7fc00001 ffc00000 = 7fffffff
        min.f64 7ff0000000000001 3ff0000000000000 = 3ff0000000000000
        max.f64 bff0000000000000 7ff8000000000000 = bff0000000000000
        max.f32 7fc00001 bf800000 = bf800000
        max.NaN.f32 bf800000 7fc00001 = 7fffffff
        min.xorsign.abs.f32 c0000000 3f800000 = bf800000
        max.abs.f32 3f800000 c0400000 40000000 = 40400000
        min.f16x2 7e00_4000 3c00_7e00 = 3c00_4000
        copysign.f32 80000000 40000000 = c0000000
    ",
    );
}

#[test]
fn approximations_meet_the_special_cases() {
    check(
        "
        ex2.approx.f32 c3150000 = 00000001
        ex2.approx.ftz.f32 c3150000 = 0
        ex2.approx.f16x2 fc00_4200 = 0000_4800
        lg2.approx.f32 41000000 = 40400000
        lg2.approx.ftz.f32 00000001 = ff800000
        sin.approx.f32 3fc90fdb = 3f800000
        cos.approx.f32 7f800000 = 7fffffff
        tanh.approx.bf16x2 ff80_8000 = bf80_8000
        rsqrt.approx.f32 80000000 = ff800000
        rsqrt.approx.f64 4010000000000000 = 3fe0000000000000
        div.approx.f32 7f000000 ff000000 = 80000000
        div.full.f32 7f000000 ff000000 = bf800000
        rcp.approx.ftz.f64 40080000ffffffff = 3fd5555500000000
        rsqrt.approx.ftz.f64 bff0000000000000 = 7fffffff00000000
    ",
    );
}

#[test]
fn comparisons_know_what_is_unordered() {
    check(
        "
        setp.ne.f32 7fc00000 0 = 0
        setp.neu.f32 7fc00000 0 = 1
        setp.eq.f64 8000000000000000 0 = 1
        setp.gt.ftz.f32 1 0 = 0
        setp.lt.xor.f16 bc00 3c00 1 = 0
        set.ge.f32.f64 0 0 = 3f800000
        set.nan.u32.f32 0 7fc00000 = ffffffff
        set.lt.bf16x2.bf16x2 3f80_4000 4000_3f80 = 3f80_0000
        set.le.u32.f16x2 7e00_3c00 0000_3c00 = 0000_ffff
        testp.normal.f32 0 = 1
        testp.subnormal.f64 1 = 1
        testp.finite.f32 ff800000 = 0
    ",
    );
}

#[test]
fn integers_convert_by_their_signs() {
    check(
        "
        cvt.s64.s8 80 = ffffffffffffff80
        cvt.u16.s8 80 = ff80
        cvt.s32.u16 8000 = 8000
        cvt.sat.u8.s32 ffffffff = 0
        cvt.sat.s32.u64 8000000000000000 = 7fffffff
        cvt.pack.sat.s16.s32 10000 ffff0000 = 7fff8000
        cvt.pack.sat.u4.s32.b32 11 3 abcdef12 = cdef12f3
        cvt.rni.s32.f32 40200000 = 2
        cvt.rmi.u8.f32 44000000 = ff
        cvt.rpi.ftz.s32.f32 1 = 0
        cvt.rzi.s32.f32 7fc00000 = 0
        cvt.rzi.s32.f64 7ff8000000000000 = 80000000
        cvt.rzi.u64.f32 7fc00000 = 8000000000000000
        cvt.rzi.s64.f32 7fc00000 = 8000000000000000
        cvt.rzi.u32.f32 ffc00000 = 0
        cvt.rzi.s16.f32 7fc00000 = 0
        cvt.rzi.u8.f32 7fc00000 = 0
        cvt.rzi.s32.f16 7e00 = 0
        cvt.rzi.s64.f16 7e00 = 8000000000000000
        cvt.rzi.s64.f64 7ff8000000000000 = 8000000000000000
        cvt.rzi.u32.f64 7ff8000000000000 = 80000000
        cvt.rzi.u16.f64 7ff8000000000000 = 8000
        cvt.rzi.s16.f64 7ff8000000000000 = 8000
        cvt.rzi.u8.f64 7ff8000000000000 = 80
        cvt.rzi.s8.f64 7ff8000000000000 = 80
        cvt.rn.f32.u64 8000008000000001 = 5f000001
        cvt.rz.f64.s64 7fffffffffffffff = 43dfffffffffffff
        cvt.rm.f16.s32 20000 = 7bff
    ",
    );
}

#[test]
fn floats_convert_between_all_formats() {
    check(
        "
        cvt.rni.f32.f32 bf000000 = 80000000
        cvt.rn.f16.f64 3ff0020000000001 = 3c01
        cvt.rn.ftz.f32.f64 3800000000000000 = 0
        cvt.rn.satfinite.f16x2.f32 ff800000 47800000 = fbff_7bff
        cvt.rz.relu.bf16x2.f32 bf800000 3f80ffff = 0000_3f80
        cvt.rs.f16x2.f32 3f801000 3f801000 1000_0fff = 3c01_3c00
        cvt.rs.bf16x2.f32 bf800001 3f800001 ffff_fffe = bf81_3f80
        cvt.rna.tf32.f32 3f801000 = 3f802000
        cvt.rn.tf32.f32 3f801000 = 3f800000
        cvt.rn.satfinite.e4m3x2.f32 7fc00000 c4000000 = 7f_fe
        cvt.rn.satfinite.e5m2x2.f16x2 7c00_3c80 = 7b_3c
        cvt.rn.satfinite.e2m3x2.f32 7fc00000 be000000 = 1f_21
        cvt.rn.satfinite.e2m1x2.f32 40a00000 be800000 = 68
        cvt.rn.f16x2.e3m2x2 3f_01 = cf00_2c00
        cvt.rn.relu.f16x2.e2m1x2 f3 = 0000_3e00
        cvt.rp.satfinite.ue8m0x2.f32 3f800001 7f7fffff = 80_fe
        cvt.rn.bf16x2.ue8m0x2 ff_00 = 7fff_0040
        cvt.rn.scaled::n2::ue8m0.bf16x2.e4m3x2 38_c0 81_7e = 4080_bf80
        cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.f32 40400000 c1000000 80_7f = 60_80
        cvt.rn.bf16x2.s2f6x2 80_01 = c000_3c80
    ",
    );
}

#[test]
fn an_undefined_half_spoils_only_its_own_result() {
    let mut kernel = Kernel::new("sm_90", 1);
    kernel.output(1);
    let sum = ".reg .b16 low, high; mov.b16 low, 0x3c00; mov.b32 %r1, {low, high};
        add.f16x2 %r1, %r1, %r1; mov.b32 {low, high}, %r1;";
    assert_eq!(kernel.run(&format!("{sum} cvt.f32.f16 %o0, low;")).outputs, [[0x4000_0000]]);
    kernel.assert_faults(
        &format!("{sum} cvt.f32.f16 %o0, high;"),
        FaultKind::UndefinedValue,
        "register",
    );
}

#[test]
fn transcendental_functions_give_the_same_bits_on_every_host() {
    check(
        "
        sin.approx.f32 3f800000 = 3f576aa4
        sin.approx.f32 40490fdb = b3bbbd2e
        sin.approx.f32 7149f2ca = bf4a89b0
        cos.approx.f32 3f800000 = 3f0a5140
        cos.approx.f32 3fc90fdb = b33bbd2e
        cos.approx.f32 7149f2ca = bf1c9222
        lg2.approx.f32 40400000 = 3fcae00d
        lg2.approx.f32 3f7fffff = b3b8aa3c
        lg2.approx.f32 00000003 = c3136a40
        ex2.approx.f32 3e99999a = 3f9d9624
        ex2.approx.f32 42ffffff = 7f7fffa7
        ex2.approx.f32 c30c8000 = 0000016a
        tanh.approx.f32 3f000000 = 3eec9a9f
        tanh.approx.f32 3a83126f = 3a83126c
        tanh.approx.f32 c1000000 = bf7ffffc
        ",
    );
}
