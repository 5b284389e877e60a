//! Which operands a form takes, and what it says of the others.

use ptx_table::{Argument, Decoration, Form, Punctuation, Selector, Space, SpecialRegister, Value};

/// Reads operands in which a type stands for a register, `&space` for a variable and `*space`
/// for a pointer, as in `{b32, _}, -s32.h1, [*shared]`.
fn arguments(text: &str) -> Vec<Argument> {
    let text = text.replace('|', ", |");
    text.split(", ").filter(|word| !word.is_empty()).map(argument).collect()
}

fn argument(text: &str) -> Argument {
    let marks = [
        ('|', Punctuation::AFTER_BAR),
        ('[', Punctuation::OPENS_BRACKET),
        ('{', Punctuation::OPENS_BRACE),
        ('}', Punctuation::CLOSES_BRACE),
        (']', Punctuation::CLOSES_BRACKET),
    ];
    let punctuation = marks.iter().filter(|(mark, _)| text.contains(*mark)).map(|(_, p)| *p);
    let word = text.trim_matches(marks.map(|(mark, _)| mark));
    let space = || word[1..].parse::<Space>().unwrap();
    let mut decoration = Decoration::NONE;
    let value = match (word.as_bytes()[0], word.parse()) {
        (_, Ok(integer)) => Value::Integer(integer),
        (b'_', _) => Value::Sink,
        (b'%', _) => Value::Special(SpecialRegister::from_text(word).unwrap()),
        (b'&', _) => Value::Symbol(space()),
        (b'*', _) => Value::Pointer(space()),
        (b'0', _) => {
            Value::Float(format!("f{}", if word == "0f" { 32 } else { 64 }).parse().unwrap())
        }
        (first, _) => {
            let (ty, selector) = word.split_once('.').unwrap_or((word, ""));
            (decoration.not, decoration.minus) = (first == b'!', first == b'-');
            decoration.selector = Selector::from_text(selector);
            Value::Register(ty.trim_start_matches(['!', '-']).parse().unwrap())
        }
    };
    Argument { value, punctuation: punctuation.collect(), decoration }
}

fn verdict(statement: &str) -> Result<usize, (Option<usize>, String)> {
    let (opcode, operands) = statement.split_once(' ').unwrap_or((statement, ""));
    let matched = Form::parse(opcode).unwrap().match_operands(&arguments(operands));
    matched.map_err(|error| (error.argument, error.message.replace(&format!(" of `{opcode}`"), "")))
}

#[test]
fn good_operands_fit() {
    for statement in [
        "add.f64 f64, b64, 0f",
        "add.s16 u16, b16, -7",
        "and.b32 f32, s32, 0f",
        "mad.wide.s16 s32, s16, 3, b32",
        "fma.rz.f32.bf16 f32, bf16, b16, 0d",
        "cvt.s16.s8 b64, b32",
        "cvt.u64.u16 u64, %ntid.y",
        "mov.u16 u16, %ctaid.z",
        "mov.u32 u32, %gridid",
        "mov.u32 u32, &shared",
        "mov.b64 b64, {%clock, %clock_hi}",
        "mov.b128 b128, {f32, b32, 1, b32}",
        "mov.b32 {_, _, b8, _}, f32",
        "mov.v4.u16 {u16, u16, u16, _}, %tid",
        "setp.lt.or.f32 _|pred, f32, 0f, !pred",
        "lop3.and.b32 _|pred, b32, 1, b32, 232, pred",
        "alloca.u64 *local, 48, 4096",
        "vmin.s32.u32.s32 s32.h1, u32.b3, s32, s32",
        "vmad.s32.s32.s32 s32, -s32.h0, -s32, -s32",
        "vavrg4.u32.u32.u32 u32.b31, u32.b0077, u32, u32",
        "ld.shared.v2.u8 {u32, u32}, [*shared]",
        "ld.u32 u32, [&local]",
        "cp.async.ca.shared.global [u32], [u64], 8, 8",
        "brkpt",
    ] {
        assert_eq!(verdict(statement).err(), None, "{statement}");
    }
}

#[test]
fn a_bad_operand_is_pointed_at_and_explained() {
    for (statement, at, message) in [
        (
            "rem.u32 u32, u64, 1",
            1,
            "`a` must be a `.u32` register or a constant, not a `.u64` register",
        ),
        ("rem.u32 4, u32, 1", 0, "`d` must be a `.u32` register, not the integer 4"),
        (
            "abs.f32 f32, 2",
            1,
            "`a` must be a `.f32` register or a floating-point constant, not the integer 2",
        ),
        ("add.u16x2 b32, b32, 1", 2, "`b` must be a `.u32` register, not the integer 1"),
        ("cvt.f32.bf16 f32, b32", 1, "`a` must be a `.bf16` register, not a `.b32` register"),
        ("bfe.u32 u32, u32, 0, 300", 3, "`length` must be from 0 to 255, not the integer 300"),
        (
            "setmaxnreg.inc.sync.aligned.u32 44",
            0,
            "`reg_count` must be a multiple of 8 from 24 to 256, not the integer 44",
        ),
        ("not.b32 b32, {b16, b16}", 1, "`a` must be a single value, not a vector of 2"),
        ("setp.eq.f16 pred|pred, f16, f16", 0, "`p` must be a single value, not a pair `a|b`"),
        ("not.b32 b32, !b32", 1, "`a` cannot be negated with `!`"),
        ("mov.u16 u16, %laneid", 1, "`a` must be a `.u16` register or a constant, not `%laneid`"),
        (
            "mov.u32 u32, &global",
            1,
            "`a` must be a `.u32` register or a constant, not a global variable",
        ),
        ("mov.b64 {_, _}, b64", 0, "`d` cannot be all `_`"),
        ("setp.eq.u32 _|_, u32, u32", 0, "`p` cannot be all `_`"),
        ("mov.b64 b64, {f32, 1}", 2, "`a` cannot have an integer constant beside a float"),
        ("ld.v2.u16 {u16, u32}, [u64]", 1, "`d` cannot mix registers of different widths"),
        ("ld.global.u32 u32, [*shared]", 1, "`a` must be a global address, not a shared address"),
        ("ld.global.u32 u32, [u32]", 1, "`a` must be a global address, not a `.u32` register"),
        ("ld.u32 u32, [&generic]", 1, "`a` must be a generic address, not a function"),
        (
            "cvt.rna.tf32.f32 b32, 0d",
            1,
            "`a` must be a register or the bits of a float (`0f...`), not a floating-point constant",
        ),
        ("ld.u32 u32, [&const]", 1, "`a` must be a generic address, not a const variable"),
        (
            "mbarrier.inval.b64 [&global]",
            0,
            "`addr` must be a generic address in shared memory, not a global variable",
        ),
        (
            "cp.async.ca.shared.global [u32], [u64], 4, 5",
            3,
            "`src_size` cannot exceed the operand before it",
        ),
        ("vadd.u32.u32.u32 u32, u32.h10, u32", 1, "`a` cannot have this selector"),
        ("vadd.u32.u32.u32 u32, u32, u32, u32", 0, "`d` needs a selector, such as `.b0`"),
        ("vmad.s32.s32.s32 s32, s32, -s32, -s32", 3, "`c` cannot be negated when the product is"),
        ("vmad.s32.s32.s32.po s32, -s32, s32, s32", 1, "`a` cannot be negated with `-`"),
    ] {
        assert_eq!(
            verdict(statement),
            Err((Some(at), format!("operand {message}"))),
            "{statement}"
        );
    }
}

#[test]
fn text_must_declare_a_packed_format_as_bits() {
    let form = Form::parse("cvt.rn.f16x2.e5m2x2").unwrap();
    assert_eq!(form.match_declared(&arguments("f16x2, b16")), Ok(0));
    assert_eq!(form.match_operands(&arguments("f16x2, u16")), Ok(0));
    assert_eq!(
        form.match_declared(&arguments("f16x2, u16")).unwrap_err().message,
        "operand `a` of `cvt.rn.f16x2.e5m2x2` must be a `.b16` register, not a `.u16` register"
    );
}

#[test]
fn a_wrong_count_lists_what_the_form_takes() {
    for (statement, message) in [
        ("exit 0", "`exit` takes no operands, but 1 operand was given"),
        (
            "max.f32 f32, f32",
            "`max.f32` takes `d, a, b` or `d, a, b, c`, but 2 operands were given",
        ),
    ] {
        assert_eq!(verdict(statement), Err((None, message.to_owned())));
    }
}

#[test]
fn an_operand_can_narrow_where_a_statement_runs() {
    let form = Form::parse("min.f32").unwrap();
    let runs = |operands| {
        let signature = &form.signatures()[form.match_operands(&arguments(operands)).unwrap()];
        signature.availability.to_string()
    };
    assert_eq!(runs("f32, f32, f32"), "every target, from PTX 6.3");
    assert_eq!(runs("f32, f32, f32, f32"), "sm_100 and later, from PTX 8.8");
}
