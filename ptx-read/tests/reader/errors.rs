use crate::{HEADER, assert_one_error, errors, kernel};

#[test]
fn each_bad_statement_gives_one_error_that_names_its_cause() {
    let top = ".func (.param .b32 r) f(.param .align 8 .b8 a[16]) {} .entry other {}";
    for (body, part) in [
        ("ad.s32 %r0, %r1, 1;", "not a PTX instruction"),
        ("add.s32 %r0, %f1, 1;", "not a `.f32` register"),
        ("add.s32 %r0, %r1;", "2 operands were given"),
        ("add.s32 %r0, %r1 %r2;", "expected `,` or `;`"),
        ("add.s32 %r0, , %r2;", "expected an operand"),
        ("add.s32 %r0, %r1, 1", "expected `;`"),
        ("add.s32 %r0, %r8, 1;", "`%r8` is not declared"),
        ("{ .reg .b32 t; } mov.b32 t, 1;", "`t` is not declared"),
        ("mov.b64 %d0, {%r0, %r1;", "expected `}`"),
        ("mov.b64 %d0, %r0, %r1};", "3 operands were given"),
        ("mov.b32 %r0, 1 / (2 - 2);", "divides by zero"),
        ("mov.b32 %r0, 18446744073709551616;", "at most 64 bits"),
        ("mov.b32 %r0, 08;", "not a number"),
        ("mov.f32 %f0, 1.0 + 1;", "cannot mix"),
        ("mov.f32 %f0, -0f3F800000;", "written `0f...`"),
        ("mov.b32 %r0,\u{A0}1;", "U+00A0"),
        ("mov.b32 %r0, %r1.x;", "has no part `.x`"),
        (".reg .v2 .b32 v; mov.b32 %r0, v.z;", "no element `.z`"),
        ("ld.global.u32 %r0, [%d0-4];", "`+-`"),
        ("mov.b32 %r0 + 1, %r1;", "cannot have an offset"),
        ("mov.b64 %d0, {%r0 + 1, %r1};", "cannot have an offset"),
        ("st.f32 [%d0], %f0 + 1;", "cannot have an offset"),
        ("selp.b32 %r0, 1, 2, %p0 + 1;", "cannot have an offset"),
        ("vadd.u32.u32.u32 %r0, %r1 + 1, %r2;", "cannot have an offset"),
        ("mov.b32 %r0, %tid.x + 1;", "only to a bare name"),
        ("mov.b64 %d0, f + 4;", "the address of a function"),
        (".local .u32 a[2]; ld.local.u32 %r0, [a[1]];", "without brackets"),
        ("T: .branchtargets L<2>; L0: ret;", "no label `L1`"),
        ("T: .branchtargets L<4000000000>;", "past the limit"),
        ("@%r0 ret;", "not a `.pred` register"),
        ("bra L; { L: }", "no label `L`"),
        ("L: L:", "declared twice"),
        ("L: brx.idx %r0, L;", "`.branchtargets` list"),
        (".reg .b32 %r3;", "declared twice"),
        (".reg .b32 t2; .reg .b32 t<3>;", "declared twice"),
        (".reg .b32 t[2];", "cannot be an array"),
        (".reg .bf16 t;", "as `.b16`"),
        (".shared .align 3 .b8 s[4];", "power of two"),
        (".shared .b8 s[] ;", "needs a length"),
        (".shared .b8 s = 1;", "initialiser"),
        (".loc 1 x 1", "a line number"),
        ("call (%r0), f, ();", "has 1 argument, but the call has 0"),
        (".param .align 8 .b8 a[16]; call f, (a);", "has 1 result"),
        (".param .align 4 .b8 a[16]; call (%r0), f, (a);", "16 bytes aligned to 8"),
        (".param .align 8 .b8 a[16]; call (%d0), f, (a);", "must be a `.b32`, not a `.b64`"),
        ("call other;", "is a kernel"),
        ("call %d0, (%r0);", "must end with a prototype"),
        ("P: .callprototype _ (); call %d0, (%r0), P;", "has 0 arguments"),
    ] {
        assert_one_error(&kernel(top, &format!("{body}\nmov.b32 %r0, 0;")), 6, part);
    }
}

#[test]
fn each_bad_directive_gives_one_error_that_names_its_cause() {
    for (top, part) in [
        (".global .u32 a; .const .u32 a;", "declared twice"),
        (".global .u32 a[2] = {1, 2, 3};", "only 2 elements"),
        (".global .f32 a = 1;", "with a float"),
        (".global .u64 a = b;", "`b` is not declared"),
        (".shared .u32 s; .global .u64 a = s;", "global or const variable"),
        (".global .u8 a = 0xF0(1);", "one whole byte"),
        (".global .samplerref s;", "texmode_independent"),
        (".reg .b32 a;", "only within a function"),
        (".func f() {} .func f() {}", "defined already"),
        (".func f(.reg .b32 a); .func f() {}", "earlier declaration"),
        (".func f(); .func g(); .alias g, f;", "has no body"),
        (".func f() {} .func g(.reg .b32 a); .alias g, f;", "parameters and results"),
        (".func f(); .func g(.reg .b32 a); .entry e { T: .calltargets f, g; }", "differ"),
        (".func f() .maxnreg 32 {}", "only an `.entry`"),
        (".entry e(.param .u32) { mov.b32 a, b; }", "expected a name"),
        (".entry e(.reg .u32 a) {}", "must be a `.param`"),
        (".entry e .maxntid 1 .reqntid 1 {}", "cannot have both"),
        (".entry e {", "never closed"),
        (".file 1 \"open", "not closed"),
        (".section .debug_info { .b8 1, } ", "expected a constant"),
        ("ret;", "expected a kernel"),
    ] {
        assert_one_error(&kernel(top, "ret;"), 4, part);
    }
}

#[test]
fn a_bad_start_is_explained() {
    assert_one_error("", 1, "empty");
    assert_one_error("__global__ void k() { return; }", 1, "`.version`");
    assert_one_error(".version 9.0\n.entry k {}", 1, "`.target` must follow");
    assert_one_error(".version 9.0\n.target sm_91\n.entry k {}", 2, "unknown target `sm_91`");
    assert_one_error(".version 9.0\n.target sm_90\n.address_size 32", 3, "must be 64");
    assert_one_error(&format!("{HEADER}/* open\n\n"), 4, "never closed");
}

#[test]
fn reading_and_checking_go_on_after_an_error() {
    let body = "nope;\nmov.b32 %r0, {;\nret\nsetmaxnreg.inc.sync.aligned.u32 64;\n{ nope }\nbra L;";
    let text = kernel(".global .b33 a;", body) + ".entry second { nope; }";
    let lines: Vec<u32> = errors(&text).into_iter().map(|(line, _)| line).collect();
    assert_eq!(lines, [4, 6, 7, 8, 9, 10, 11, 13]);
}

#[test]
fn an_error_points_at_the_operand_and_offers_help() {
    let text = kernel(
        "",
        "add.s32 %r0, %f1, 1;\nld.globl.u32 %r0, [%d0];\nmov.u32 %r0, %lanid;\nmov.b32 %r8, 0;",
    );
    let errors = ptx_read::read(&text).unwrap_err();
    let [operand, opcode, special, register] = errors.diagnostics() else { panic!("{errors}") };
    assert_eq!((&text[operand.span.range()], operand.span.column), ("%f1", 14));
    assert!(opcode.help().unwrap().contains("`ld.global.u32`"));
    assert!(special.help().unwrap().contains("`%laneid`"));
    assert_eq!(register.related.as_ref().unwrap().1, "this declares `%r0` to `%r7`");
}
