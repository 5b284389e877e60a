//! Functions, the stack, `printf` and `assert`.

use ptx_sim::FaultKind::{Assertion, InvalidOperand, OutOfBounds, StackOverflow};

use crate::harness::{Test, assert_contains, kernel};

const FIBONACCI: &str = ".func (.param .u32 result) fibonacci(.param .u32 n) {
    .reg .pred %p; .reg .u32 %n, %a, %b; .param .u32 argument, returned;
    ld.param.u32 %n, [n]; st.param.u32 [result], %n; setp.lt.u32 %p, %n, 2; @%p ret;
    sub.u32 %n, %n, 1; st.param.u32 [argument], %n; call (returned), fibonacci, (argument);
    ld.param.u32 %a, [returned];
    sub.u32 %n, %n, 1; st.param.u32 [argument], %n; call (returned), fibonacci, (argument);
    ld.param.u32 %b, [returned]; add.u32 %a, %a, %b; st.param.u32 [result], %a; ret;
}";

#[test]
fn each_lane_recurses_to_its_own_depth() {
    kernel(
        ".param .u32 n, f; st.param.u32 [n], %t; call (f), fibonacci, (n); ld.param.u32 %r0, [f];
         activemask.b32 %r1; shl.b32 %r1, %r1, 8; add.u32 %r0, %r0, %r1; st.u32 [%own], %r0;",
    )
    .after(FIBONACCI)
    .on(1, 9)
    .gives(|t| 0x1_ff00 + [0, 1, 1, 2, 3, 5, 8, 13, 21][t as usize]);
}

#[test]
fn lanes_call_through_different_pointers() {
    let test = kernel(
        "and.b32 %r1, %t, 1; mov.u64 %rd0, table; mad.wide.u32 %rd0, %r1, 8, %rd0;
         ld.global.u64 %rd1, [%rd0]; unary: .callprototype (.reg .u32 _) _ (.reg .u32 _);
         call (%r0), %rd1, (%t), unary; st.u32 [%own], %r0;",
    )
    .after(
        ".func (.reg .u32 y) twice(.reg .u32 x) { add.u32 y, x, x; }
         .func (.reg .u32 y) square(.reg .u32 x) { mul.lo.u32 y, x, x; }
         .global .u64 table[2] = {twice, square};",
    )
    .on(1, 32);
    test.gives(|t| if t % 2 == 0 { 2 * t } else { t * t });
    test.replacing("ld.global.u64 %rd1, [%rd0]", "mov.u64 %rd1, 0").faults(InvalidOperand);
}

#[test]
fn endless_recursion_overflows() {
    kernel("call forever;").after(".func forever() { call forever; }").faults(StackOverflow);
}

#[test]
fn allocated_stack_ends_when_it_is_restored() {
    let test = kernel(
        "stacksave.u64 %rd0; add.u64 %rd1, 0, 40; alloca.u64 %rd2, %rd1, 8;
         st.local.u32 [%rd2 + 36], %t; /**/ ld.local.u32 %r0, [%rd2 + 36]; st.u32 [%own], %r0;",
    )
    .on(1, 4);
    test.gives(|t| t);
    test.replacing("/**/", "stackrestore.u64 %rd0;").faults(OutOfBounds);
    test.replacing("0, 40", "0, 0x100000").faults(StackOverflow);
}

fn string(name: &str, text: &str) -> String {
    let bytes: Vec<_> = text.bytes().map(|byte| byte.to_string()).collect();
    format!(".global .b8 {name}[{}] = {{{}}};", text.len() + 1, bytes.join(", "))
}

/// Prints `arguments`, each a type and a value. `%rd1` points to the string "word".
fn printing(format: &str, arguments: &[(&str, &str)]) -> Test {
    let mut stores = String::new();
    let mut offset = 0_usize;
    for (ty, value) in arguments {
        let size = if ty.ends_with("64") { 8 } else { 4 };
        offset = offset.next_multiple_of(size) + size;
        stores += &format!("st.local.{ty} [list + {}], {value};", offset - size);
    }
    kernel(format!(
        ".local .align 8 .b8 list[128]; .param .b64 a, b; .param .b32 count;
         cvta.global.u64 %rd1, word; {stores}
         cvta.global.u64 %rd0, format; st.param.b64 [a], %rd0;
         cvta.local.u64 %rd0, list; st.param.b64 [b], %rd0; call (count), vprintf, (a, b);"
    ))
    .after(&format!(
        ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 list); {}{}",
        string("format", format),
        string("word", "word"),
    ))
}

#[test]
fn printf_formats_as_c_does() {
    let cases = [
        ("%d|%5d|%-5d|%05d|%+d|% d|%.3d", "s32", "-42", "-42|  -42|-42  |-0042|-42|-42|-042"),
        ("%u|%x|%#X|%#o|%hd|%hhu|%c", "u32", "0x10141", "65857|10141|0X10141|0200501|321|65|A"),
        ("%lld|%llu|%p", "s64", "-1", "-1|18446744073709551615|0xffffffffffffffff"),
        (
            "%f|%.0f|%8.2f|%e|%G|%a|%+.1a",
            "f64",
            "2.5",
            "2.500000|2|    2.50|2.500000e+00|2.5|0x1.4p+1|+0x1.4p+1",
        ),
        (
            "%g|%.2g|%#g|%010.1E",
            "f64",
            "-0.000012345",
            "-1.2345e-05|-1.2e-05|-1.23450e-05|-001.2E-05",
        ),
        ("%g|%.7g", "f64", "999999.5", "1e+06|999999.5"),
        ("%f|%05F", "f64", "0d7ff0000000000000", "inf|  INF"),
        ("%s|%6s|%.2s|100%%|%y", "u64", "%rd1", "word|  word|wo|100%|%y"),
        ("%*d", "s32", "3", "  3"),
    ];
    for (format, ty, value, expected) in cases {
        assert_eq!(printing(format, &[(ty, value); 7]).try_run().unwrap().1, expected);
    }
}

#[test]
fn output_comes_in_the_order_of_blocks() {
    let test = printing("%d:%ld ", &[("u32", "%i"), ("u64", "7")]).on(3, 2);
    for seed in 0..3 {
        let output = test.clone().with(|options| options.seed = seed).try_run().unwrap().1;
        assert_eq!(output, "0:7 1:7 2:7 3:7 4:7 5:7 ");
    }
}

#[test]
fn a_failed_assertion_gives_its_text() {
    let fault = kernel(
        ".param .b64 message, file, function, size; .param .b32 line;
         setp.ne.u32 %p0, %i, 37; @%p0 ret;
         cvta.global.u64 %rd0, text; st.param.b64 [message], %rd0; st.param.b32 [line], 12;
         cvta.global.u64 %rd0, name; st.param.b64 [file], %rd0; st.param.b64 [function], %rd0;
         st.param.b64 [size], 1; call __assertfail, (message, file, line, function, size);",
    )
    .after(&format!(
        ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d,
         .param .b64 e); {}{}",
        string("text", "i != 37"),
        string("name", "k.rs"),
    ))
    .on(2, 32)
    .faults(Assertion);
    assert_contains(&fault, "error[assertion]: `i != 37` failed at k.rs:12");
    assert_eq!((fault.place.block, fault.place.thread), ([1, 0, 0], [5, 0, 0]));
}
