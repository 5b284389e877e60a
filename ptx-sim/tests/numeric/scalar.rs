//! Arithmetic, comparisons and conversions, at the values where they are easiest to get wrong.

use ptx_sim::{Device, FaultKind, LaunchConfig};
use ptx_table::{Form, Type};

use crate::harness::Kernel;

/// The result of `opcode` on these bits.
fn evaluate(opcode: &str, sources: &[u64]) -> u64 {
    let form = Form::parse(opcode).unwrap_or_else(|error| panic!("{opcode}: {error}"));
    let fitting =
        form.signatures().iter().find(|signature| signature.leaves.len() == sources.len() + 1);
    let mut before = String::new();
    let mut after = String::new();
    let mut operands = Vec::new();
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

/// 00800000 is the least normal number. Just below it, the last bit is worth 2^-24 of it if the
/// exponent has no bound, and 2^-23 among the subnormal numbers.
#[test]
fn ftz_rounds_as_if_the_exponent_had_no_bound_and_then_flushes() {
    check(
        "
        mul.rn.f32 00800000 3f7fffff = 00800000
        mul.rn.ftz.f32 00800000 3f7fffff = 0
        mul.rn.ftz.f32 3f7fffff 80800000 = 80000000
        mul.rp.ftz.f32 00800000 3f7fffff = 0
        mul.ftz.sat.f32 00800000 3f7fffff = 0
        mul.rn.ftz.f32 00800001 3f7ffffe = 00800000
        mul.rp.ftz.f32 00800001 3f7ffffe = 00800000
        mul.rz.ftz.f32 00800001 3f7ffffe = 0
        mul.rn.ftz.f32 7f000000 0 = 0
        mul.rn.ftz.f32 7f000000 00800000 = 40000000
        mul.rn.ftz.f32x2 00800001_00800000 3f7ffffe_3f7fffff = 00800000_00000000
        fma.rn.ftz.f32 00800000 3f7fffff 0 = 0
        fma.rn.ftz.f32 00800000 b3000000 00800000 = 00800000
        fma.rn.ftz.f32 00800000 b3000001 00800000 = 0
        fma.rn.ftz.f32 7f000000 0 00800000 = 00800000
        mad.rn.ftz.sat.f32 00800000 b3000001 00800000 = 0
        div.rn.f32 00ffffff 40000000 = 00800000
        div.rn.ftz.f32 00ffffff 40000000 = 0
        div.rp.ftz.f32 00ffffff 40000000 = 0
        rcp.rp.ftz.f32 7e800001 = 0
        rcp.rn.ftz.f32 7e800000 = 00800000
        mul.rn.f16 0400 3bff = 0400
        mul.rn.ftz.f16 0400 3bff = 0
        fma.rn.ftz.f16x2 0401_0400 3bfe_3bff 0 = 0400_0000
        cvt.rn.f32.f64 380fffffe0000000 = 00800000
        cvt.rn.ftz.f32.f64 380fffffe0000000 = 0
        cvt.rn.ftz.f32.f64 380ffffff0000000 = 00800000
        cvt.rm.ftz.f32.f64 b80fffffe0000000 = 80000000
        cvt.rm.ftz.f32.f64 b80fffffe0000001 = 80800000
        ",
    );
}

#[test]
fn ftz_does_not_flush_the_source_of_an_f16() {
    check(
        "
        cvt.rp.ftz.f16.f32 00000001 = 0001
        cvt.rm.ftz.f16.f32 807fffff = 8001
        cvt.rp.ftz.sat.f16.f32 00000001 = 0001
        cvt.rp.ftz.bf16.f32 00000001 = 0
        ",
    );
}

#[test]
fn only_32_bit_fields_take_their_place_and_length_modulo_256() {
    check(
        "
        bfe.u32 ff 100 8 = ff
        bfe.u64 ff 100 8 = 0
        bfe.u64 ff0 4 100 = ff
        bfe.s64 8000000000000000 104 8 = ffffffffffffffff
        bfe.s64 8000000000000000 3c 100 = fffffffffffffff8
        bfi.b32 f 0 104 104 = f0
        bfi.b64 f 1 104 4 = 1
        bfi.b64 f ff00000000000001 4 100 = f1
        ",
    );
}

#[test]
fn conversions_treat_nans_as_recorded() {
    check(
        "
        cvt.rn.f32.f64 7ff8000000000000 = 7fc00000
        cvt.rz.ftz.f32.f64 fff0000020000001 = ffc00001
        cvt.rn.f16.f64 fff4000000000000 = ff00
        cvt.rn.bf16.f64 7ff0200000000000 = 7fc1
        cvt.rn.sat.f32.f64 7ff8000000000000 = 0
        cvt.rni.f64.f64 fff0000000000001 = fff8000000000001
        cvt.f64.f32 ff800001 = fff8000020000000
        cvt.f64.f16 fc01 = fff8040000000000
        cvt.f64.bf16 7f81 = 7ff8200000000000
        cvt.ftz.f64.f32 7fc00000 = 7fffffffe0000000
        cvt.ftz.f64.f32 ff800001 = 7fffffffe0000000
        cvt.f32.f32 ff800001 = ff800001
        cvt.f32.bf16 ff81 = ff810000
        cvt.ftz.f32.f32 ff800001 = 7fffffff
        cvt.ftz.f32.bf16 ff81 = 7fffffff
        cvt.rni.f32.f32 7fc00000 = 7fffffff
        cvt.f32.f16 fe00 = 7fffffff
        cvt.rn.f16.f32 ffc00000 = 7fff
        cvt.rn.tf32.f32 ffc00000 = 7fffe000
        cvt.rna.tf32.f32 7fc00000 = 7fc00000
        cvt.rna.tf32.f32 ffffffff = ffffe000
        cvt.rna.tf32.f32 7f800001 = 7f800000
        cvt.rna.tf32.f32 7fc01000 = 7fc00000
        cvt.rna.satfinite.tf32.f32 7fc00000 = 7fbfe000
        cvt.rna.satfinite.tf32.f32 ff800001 = ff7fe000
        cvt.rna.satfinite.tf32.f32 7f7ff000 = 7f7fe000
        ",
    );
}

#[test]
fn four_numbers_round_stochastically_with_shared_random_bits() {
    let convert = |opcode: &str, sources: [f32; 4], random: u32| {
        let mut kernel = Kernel::new("sm_100a", 1);
        let sources = kernel.input(4, |_, at| sources[at].to_bits());
        kernel.input(1, |_, _| random);
        kernel.output(1);
        let statements = match opcode.contains("e2m1") {
            true => {
                format!(".reg .b16 d; cvt.rs.{opcode}.f32 d, {sources}, %i4; cvt.u32.u16 %o0, d;")
            }
            false => format!("cvt.rs.{opcode}.f32 %o0, {sources}, %i4;"),
        };
        kernel.run(&statements).outputs[0][0]
    };
    // Each is halfway from 1 to the next number, so the first of its random bits decides.
    for (ty, halfway, one) in [
        ("e4m3", 1.0625, 0x38),
        ("e5m2", 1.125, 0x3c),
        ("e2m3", 1.0625, 0x08),
        ("e3m2", 1.125, 0x0c),
    ] {
        for (bit, raised) in [(16, 0x0100_0000), (31, 0x0001_0000), (0, 0x0100), (15, 1), (7, 0)] {
            let got = convert(&format!("satfinite.{ty}x4"), [halfway; 4], 1 << bit);
            assert_eq!(got, one * 0x0101_0101 + raised, "{ty}, bit {bit}");
        }
    }
    for (bit, raised) in [(8, 0x1000), (31, 0x0100), (0, 0x0010), (23, 1), (15, 0)] {
        assert_eq!(convert("satfinite.e2m1x4", [1.25; 4], 1 << bit), 0x2222 + raised, "bit {bit}");
    }
    // All 16 bits count: this is 2^-16 of the way to the next number.
    let barely = [1.0 + 1.0 / 524_288.0; 4];
    assert_eq!(convert("satfinite.e4m3x4", barely, 0xffff_fffe), 0x3939_3838);
    let extremes = [449.0, f32::NEG_INFINITY, f32::NAN, -0.001];
    assert_eq!(convert("satfinite.e4m3x4", extremes, !0), 0x7efe_7f81);
    assert_eq!(convert("relu.satfinite.e5m2x4", extremes, !0), 0x6000_7f00);
    assert_eq!(convert("satfinite.e2m1x4", extremes, !0), 0x7f79);
}
