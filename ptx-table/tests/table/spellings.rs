//! From opcodes to forms, or to errors that name the cause.

use ptx_table::{Effect, Form, Modifier, Spelling, Target, Traits, Version, nearest_spelling};

fn form(opcode: &str) -> &'static Form {
    Form::parse(opcode).unwrap_or_else(|error| panic!("{opcode}: {error}"))
}

#[test]
fn modifiers_resolve_in_any_order_that_ptxas_takes() {
    for (written, printed) in [
        ("add.f32.sat.ftz.rm", "add.rm.ftz.sat.f32"),
        ("cvt.f16.rz.f64", "cvt.rz.f16.f64"),
        ("mad.hi.s64.cc", "mad.hi.cc.s64"),
        ("setp.s16.xor.ge", "setp.ge.xor.s16"),
        ("vshr.wrap.s32.sat.u32.u32", "vshr.s32.u32.u32.sat.wrap"),
    ] {
        assert!(std::ptr::eq(form(written), form(printed)));
        assert_eq!(form(written).opcode(), printed);
    }
    assert_ne!(form("cvt.u16.s64"), form("cvt.s64.u16"));
}

#[test]
fn errors_name_the_cause() {
    for (opcode, message) in [
        ("", "`` is not a PTX instruction"),
        ("frob.u32", "`frob.u32` is not a PTX instruction"),
        ("rem.wide.u32", "`rem` has no modifier `.wide`"),
        ("rem.ünsigned", "`rem` has no modifier `.ünsigned`"),
        ("rem..u32", "`rem` has no modifier `.`"),
        ("sqrt.rn.rz.f32", "`.rn` and `.rz` cannot go together"),
        ("sqrt.rn.ftz.ftz.f32", "`.ftz` is given too often"),
        ("cvt.pack.sat.s32.u16", "`.u16` cannot come after `.s32`"),
        ("mad.u32.lo", "`.lo` must come right after `mad`"),
        ("bar.sync.cta", "`.cta` must come right after `bar`"),
        ("brev", "`brev` needs its type: `.b32` or `.b64`"),
        ("mul.wide.u64", "`.wide` needs a 16-bit or 32-bit type"),
        ("cvt.sat.s64.u16", "every value of the source fits, so `.sat` has no meaning"),
    ] {
        assert_eq!(Form::parse(opcode).unwrap_err().to_string(), message, "{opcode}");
    }
}

#[test]
fn a_modifier_put_in_the_wrong_slot_is_refused() {
    let mut spelling = Spelling::parse("popc.b32").unwrap();
    spelling.set(0, Some(Modifier::F32));
    assert_eq!(Form::get(spelling).unwrap_err().to_string(), "`.f32` cannot be the type of `popc`");
}

#[test]
fn the_nearest_spelling_mends_slips() {
    for (opcode, nearest) in [
        ("ex2.aprox.f32", Some("ex2.approx.f32")),
        ("shlf.sync.idx.b32", Some("shfl.sync.idx.b32")),
        ("ex2.f32", Some("ex2.approx.f32")),
        ("rsqtr.approx.f64", Some("rsqrt.approx.f64")),
        ("ex2.approx.bf16x2", Some("ex2.approx.ftz.bf16x2")),
        ("cvt.rz.s32.f32", Some("cvt.rzi.s32.f32")),
        ("add.sat.u64", Some("add.u64")),
        ("cvt.rn.e5m2x2.f32", Some("cvt.rn.satfinite.e5m2x2.f32")),
        ("mad.s16.hi", Some("mad.hi.s16")),
        ("setmaxnreg.inc.u32", Some("setmaxnreg.inc.sync.aligned.u32")),
        ("setmaxnreg", None),
        ("quaternion.f32", None),
        ("", None),
    ] {
        let found = nearest_spelling(opcode).map(|spelling| spelling.to_string());
        assert_eq!(found.as_deref(), nearest, "{opcode}");
    }
    assert_eq!(nearest_spelling(&format!("add{}", ".u32".repeat(10_000))), None);
}

#[test]
fn availability_is_a_version_for_each_target() {
    let on = |opcode, target| form(opcode).availability().version_on(target);
    let to_fp8 = "cvt.rn.satfinite.e4m3x2.f32";
    assert_eq!(on(to_fp8, Target::Sm86), None);
    assert_eq!(on(to_fp8, Target::Sm89), Some(Version::new(8, 1)));
    assert_eq!(on(to_fp8, Target::Sm90), Some(Version::new(7, 8)));
    let to_fp4 = "cvt.rn.satfinite.e2m1x2.f32";
    assert_eq!(on(to_fp4, Target::Sm120), None);
    assert_eq!(on(to_fp4, Target::Sm120a), Some(Version::new(8, 7)));
}

#[test]
fn carry_instructions_are_never_pure() {
    let reads = Traits::READS_CARRY;
    let writes = Traits::WRITES_CARRY;
    for (opcode, effect, traits) in [
        ("sub.u64", Effect::Pure, Traits::empty()),
        ("sub.cc.u64", Effect::Volatile, writes),
        ("mad.lo.cc.u32", Effect::Volatile, writes),
        ("addc.s32", Effect::Volatile, reads),
        ("madc.hi.cc.u32", Effect::Volatile, reads | writes),
    ] {
        assert_eq!((form(opcode).effect(), form(opcode).traits()), (effect, traits), "{opcode}");
    }
}
