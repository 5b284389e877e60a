use ptx_read::{Callee, Constant, Operation, Parameter, Term};
use ptx_table::{Form, Type};

use crate::{kernel, read, terms};

fn constant(ty: &str, expression: &str) -> Constant {
    let module = read(&kernel("", &format!(".reg .{ty} x; mov.{ty} x, {expression};")));
    let Term::Constant(constant) = terms(&module)[0][1] else { panic!("{expression}") };
    constant
}

#[test]
fn integer_expressions_follow_the_rules_of_signedness() {
    for (expression, value) in [
        ("0x1F + 017 + 0b11 + 4U", 53),
        ("2 + 3 * 4 << 1", 28),
        ("10 - 3 - 2", 5),
        ("1 | 6 ^ 3 & 2", 5),
        ("WARP_SZ / 2", 16),
        ("-7 / 2", -3),
        ("-8U / 2", i64::MAX - 3),
        ("-1 % 10", 5),
        ("-16 >> 2", -4),
        ("~15 >> 60", 15),
        ("(.s64)~15 >> 60", -1),
        ("-1 < 0", 1),
        ("(.u64)-1 < 0", 0),
        ("0xFFFFFFFFFFFFFFFF > 1", 1),
        ("!3 || 2 && 1.5 >= 1.25", 1),
        ("0 ? 1 : 2 == 2 ? 8 : 9", 8),
        ("(.s64)0x8000000000000000 / -1", i64::MIN),
    ] {
        assert_eq!(constant("s64", expression), Constant::Integer(value), "{expression}");
    }
}

#[test]
fn floats_keep_their_bits() {
    assert_eq!(constant("f32", "0f7FA00001").bits(Type::F32), 0x7FA0_0001);
    assert_eq!(constant("f64", "0DFFF0000000000001").bits(Type::F64), 0xFFF0_0000_0000_0001);
    assert_eq!(constant("f32", "-.5e-1 * 2.").bits(Type::F32), (-0.1_f32).to_bits().into());
    assert_eq!(constant("f64", "1E+3").bits(Type::F64), 1000_f64.to_bits());
    assert_eq!(constant("s16", "-2").bits(Type::S16), 0xFFFE);
}

#[test]
fn registers_are_numbered_on_first_use_and_inner_ones_hide_outer() {
    let body = "mov.b32 %r7, %r1; { .reg .f32 %r<2>; mov.b32 %r7, %r1; } mov.b32 %r7, %r1;";
    let module = read(&kernel("", body));
    let registers = module.functions[0].registers.iter().map(|it| (&it.name[..], it.ty));
    let wanted = [("%r7", Type::B32), ("%r1", Type::B32), ("%r1", Type::F32)];
    assert_eq!(registers.collect::<Vec<_>>(), wanted);
    let terms = terms(&module);
    assert_eq!((&terms[0], terms[0][0]), (&terms[2], terms[1][0]));
    assert_ne!(terms[0][1], terms[1][1]);
}

#[test]
fn a_vector_register_is_its_elements() {
    let body = ".reg .v4 .f32 v; ld.global.v4.f32 v, [%d0]; add.f32 v.w, v.x, v.g;";
    let terms = terms(&read(&kernel("", body)));
    assert_eq!(terms[0].len(), 5);
    assert_eq!(terms[1], [terms[0][3], terms[0][0], terms[0][1]]);
}

#[test]
fn a_jump_goes_to_the_innermost_label_even_if_that_comes_later() {
    let body = "L: bra E; { bra L; bra E; L: ret; } { L: bra L; } bra L; E:";
    let jumps: Vec<_> = terms(&read(&kernel("", body))).concat();
    assert_eq!(jumps, [6, 3, 6, 4, 0].map(Term::Label));
}

#[test]
fn a_jump_table_lists_statements() {
    let module = read(&kernel("", "A: T: .branchtargets B, A, C; brx.idx %r0, T; B: ret; C: ret;"));
    assert_eq!(terms(&module)[0][1], Term::BranchTargets(0));
    assert_eq!(module.functions[0].branch_targets, [[1, 0, 2]]);
}

#[test]
fn operands_keep_offsets_signs_and_selectors() {
    let body = "ld.global.u32 %r0, [g + 2 * 4]; ld.global.u32 %r0, g[3]; mov.u64 %d0, g[%r1 + 1];
        setp.lt.and.s32 %p0|%p1, %r0, 1, !%p2; vadd.u32.u32.u32 %r0, %r1.b2, %r2.h1;";
    let module = read(&kernel(".global .u32 g[8];", body));
    let function = &module.functions[0];
    let operand =
        |statement: usize, at: usize| function.operands(&function.statements[statement])[at];
    assert_eq!([0, 1, 2].map(|statement| operand(statement, 1).offset), [8, 12, 4]);
    assert!(
        matches!(operand(2, 1).term, Term::Element { index, .. } if function[index].name == "%r1")
    );
    assert!(operand(3, 4).decoration.not && !operand(3, 1).decoration.not);
    assert_eq!(operand(4, 1).decoration.selector.unwrap().to_string(), ".b2");
}

#[test]
fn only_an_opaque_variable_names_a_texture() {
    let fetch = |name| {
        kernel(".global .texref t; .global .u64 g;", &format!("txq.width.b32 %r0, [{name}];"))
    };
    assert!(matches!(terms(&read(&fetch("t")))[0][1], Term::Variable(_)));
    crate::assert_one_error(&fetch("g"), 6, "not a global variable");
}

#[test]
fn an_opcode_may_be_spread_out_and_hold_a_ratio() {
    let module = read(&kernel("", "add /* why */ .sat\n.s32%r0,%r1,1;"));
    let (form, _) = module.functions[0].statements[0].operation.instruction().unwrap();
    assert_eq!(form, Form::parse("add.sat.s32").unwrap());
    crate::assert_one_error(&kernel("", "add.sp::2:4 %r0;"), 6, "`.sp::2:4`");
}

#[test]
fn calls_list_results_then_arguments_and_aliases_resolve() {
    let top = ".func (.reg .b32 r) f(.reg .v2 .b32 a, .param .b64 b) { mov.b32 r, a.y; } \
        .func (.reg .b32 r) g(.reg .v2 .b32 a, .param .b64 b); .alias g, f;";
    let module = read(&kernel(top, ".reg .v2 .b32 v; .param .b64 p; call.uni (%r0), g, (v, p);"));
    let f = module.function_named("f").unwrap();
    let g = module.function_named("g").unwrap();
    assert_eq!(module.definition(g), f);
    let Operation::Call(call) = module.functions[2].statements[0].operation else { panic!() };
    assert_eq!((call.callee, call.results, call.uniform), (Callee::Direct(g), 1, true));
    let passed = &terms(&module)[0];
    assert_eq!((passed.len(), passed[3]), (4, Term::Variable(module.functions[2].variables[0])));
    let Parameter::Register(y) = module[f].parameters[1] else { panic!() };
    assert_eq!(module[f].operands(&module[f].statements[0])[1].term, Term::Register(y));
}

#[test]
fn a_compiler_s_layout_reads_with_its_line_information() {
    let module = read(include_str!("sample.ptx"));
    assert_eq!(module.files[&1], "dir\\café.cu");
    let sample = &module[module.function_named("sample").unwrap()];
    assert_eq!(sample.tuning.max_threads, Some([128, 1, 1]));
    let lines = sample.statements.iter().map(|it| (it.span.line, it.location.unwrap().line));
    assert_eq!(lines.take(4).collect::<Vec<_>>(), [(36, 7), (37, 7), (37, 7), (39, 2)]);
    assert_eq!(sample.statements[2].span.column, 34);
    assert!(sample.statements[3].guard.unwrap().negated);
    let defined: Vec<_> = module.functions.iter().map(|function| function.is_defined).collect();
    assert_eq!(defined, [false, true, true]);
}
