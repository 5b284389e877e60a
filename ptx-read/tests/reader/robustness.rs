use ptx_read::{DecodeError, decode, limits};

use crate::{HEADER, assert_one_error, errors, kernel, read};

const SAMPLE: &str = include_str!("sample.ptx");

/// What a module means, and the line and column of each statement.
fn summary(bytes: &[u8]) -> String {
    let module = read(&decode(bytes).unwrap());
    let statements = module.functions.iter().flat_map(|function| {
        function.statements.iter().map(|statement| {
            (
                statement.span.line,
                statement.span.column,
                statement.operation,
                function.operands(statement),
            )
        })
    });
    format!("{:?}", statements.collect::<Vec<_>>())
}

#[test]
fn the_way_that_a_file_was_saved_changes_nothing() {
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("{mark}{SAMPLE}").encode_utf16().flat_map(bytes).collect()
    };
    let variants = [
        SAMPLE.replace('\n', "\r\n").into_bytes(),
        SAMPLE.replace('\n', "\r").into_bytes(),
        SAMPLE.replace(' ', "\t").into_bytes(),
        SAMPLE.trim_end().into(),
        format!("\u{FEFF}{SAMPLE}").into_bytes(),
        format!("{SAMPLE}\0").into_bytes(),
        // Latin-1.
        SAMPLE.chars().map(|character| u8::try_from(character).unwrap_or(b'?')).collect(),
        utf16("\u{FEFF}", u16::to_le_bytes),
        utf16("\u{FEFF}", u16::to_be_bytes),
        utf16("", u16::to_le_bytes),
        utf16("", u16::to_be_bytes),
    ];
    for (at, variant) in variants.iter().enumerate() {
        assert_eq!(summary(variant), summary(SAMPLE.as_bytes()), "variant {at}");
    }
}

#[test]
fn bytes_that_are_not_text_are_named() {
    assert_eq!(decode(b"\x7FELF\x02\x01"), Err(DecodeError::Elf));
    assert_eq!(decode(b"ab\n\0cd"), Err(DecodeError::Binary(2)));
    assert_eq!(decode(b"\xFF\xFEa\0b"), Err(DecodeError::Truncated));
    assert_eq!(decode(b"\xFF\xFE\0\0a\0\0\0"), Err(DecodeError::Utf32));
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let blocks =
        |depth| kernel("", &format!("bra L; {}{} L:", "{".repeat(depth), "}".repeat(depth)));
    read(&blocks(limits::NESTING));
    assert_one_error(&blocks(limits::NESTING + 1), 6, "limit of 256");
    assert_one_error(&blocks(100_000), 6, "limit of 256");

    for (before, after) in [("(", ")"), ("-", ""), ("1?1:", ""), ("(.s64)", "")] {
        let nested = |depth| {
            kernel("", &format!("mov.b32 %r0, {}1{};", before.repeat(depth), after.repeat(depth)))
        };
        read(&nested(limits::EXPRESSION_NESTING));
        assert_one_error(&nested(20_000), 6, "limit of 128");
    }
    assert_one_error(
        &kernel(&format!(".global .b8 a{};", "[1]".repeat(9999)), ""),
        4,
        "256 dimensions",
    );
}

#[test]
fn huge_sizes_are_refused_before_anything_is_allocated() {
    for top in [
        ".global .b64 a[4294967296][4294967296];",
        ".global .b8 a[2][100000000000] = {{1}, {1}};",
        ".global .b8 a[][1000000000000] = {{}, {}};",
    ] {
        assert_one_error(&kernel(top, ""), 4, "past the limit");
    }
}

#[test]
fn a_long_chain_of_calls_needs_no_stack() {
    let mut text =
        format!("{HEADER}.shared .b8 s[50000]; .func f0 {{ .reg .b32 r; mov.u32 r, s; }}");
    text.extend((1..30_000).map(|at| format!(".func f{at} {{ call f{}; }}", at - 1)));
    assert_one_error(&(text + "\n.entry k { call f29999; }"), 5, "50000 bytes");
}

#[test]
fn kernels_times_callees_is_bounded() {
    let callees: String = (0..5000).map(|at| format!(".func f{at} {{}}")).collect();
    let calls: String = (0..5000).map(|at| format!("call f{at};")).collect();
    let kernels: String = (0..4000).map(|at| format!(".entry k{at} {{ call hub; }}")).collect();
    let shared = ".func other { .shared .b8 a[40000]; } .func hub { .shared .b8 b[40000];";
    assert_one_error(&format!("{HEADER}{callees}{shared}{calls}}}{kernels}"), 4, "steps");
}

#[test]
fn every_error_is_reported() {
    assert_eq!(errors(&kernel("", &"nope;".repeat(20_000))).len(), 20_000);
}

#[test]
fn mutated_text_gives_a_module_or_errors_within_the_text() {
    let pieces: Vec<&str> = SAMPLE.split_inclusive(|it: char| !it.is_alphanumeric()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..2000 {
        let mut mutant = pieces.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..mutant.len());
            match random.u8(..8) {
                0 => mutant.truncate(at + 1),
                1..4 => mutant[at] = "",
                _ => mutant.insert(at, pieces[random.usize(..pieces.len())]),
            }
        }
        let text = mutant.concat();
        let Err(errors) = crate::check(&text) else { continue };
        refused += 1;
        for error in errors.diagnostics() {
            let before = &text[..error.span.range().start];
            assert!(text.get(error.span.range()).is_some(), "{error} in\n{text}");
            assert_eq!(
                before.matches('\n').count() + 1,
                error.span.line as usize,
                "{error} in\n{text}"
            );
        }
    }
    assert!((1000..2000).contains(&refused), "{refused}");
}
