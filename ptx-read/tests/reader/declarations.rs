use ptx_read::{Linkage, Symbol, Variable};
use ptx_table::{Space, Target};

use crate::{HEADER, kernel, read};

fn last_variable(text: &str) -> Variable {
    read(&format!("{HEADER}{text}")).variables.pop().unwrap()
}

#[test]
fn initialisers_become_bytes() {
    for (text, size, bytes) in [
        (".global .s16 a = -2;", 2, &[0xFE, 0xFF][..]),
        (".global .u8 a[3][2] = {{1}, {2, 3}};", 6, &[1, 0, 2, 3]),
        (".global .u8 a[][2] = {{1}, {2}, {}};", 6, &[1, 0, 2]),
        (".const .v2 .u8 a[2] = {{1, 2}, {3, 4}};", 4, &[1, 2, 3, 4]),
        (".const .f32 a[] = {.5, 0f7F800001};", 8, &[0, 0, 0, 0x3F, 1, 0, 0x80, 0x7F]),
        (".global .u8 a[] = {0xFF00(0x1234), WARP_SZ};", 2, &[0x12, 32]),
        (".global .b8 a[1000000000000] = {7};", 1_000_000_000_000, &[7]),
    ] {
        let variable = last_variable(text);
        assert_eq!((variable.size, &variable.initializer.unwrap()[..]), (size, bytes), "{text}");
    }
}

#[test]
fn addresses_in_initialisers_become_relocations() {
    let describe = |text: &str| -> Vec<_> {
        let relocations =
            last_variable(&format!(".func f() {{}} .const .u32 c; {text}")).relocations;
        let is_function = |symbol| matches!(symbol, Symbol::Function(_));
        let parts = relocations.into_iter();
        parts
            .map(|it| (it.offset, it.size, is_function(it.symbol), it.generic, it.addend, it.shift))
            .collect()
    };
    assert_eq!(
        describe(".global .u64 a[] = {5, generic(c) + 4, f};"),
        [(8, 8, false, true, 4, 0), (16, 8, true, false, 0, 0)]
    );
    assert_eq!(describe(".global .u8 a[] = {0, 0xFF0000(c+1)};"), [(1, 1, false, false, 1, 16)]);
}

#[test]
fn alignment_is_declared_or_that_of_an_element() {
    assert_eq!(last_variable(".global .v4 .f32 a[2];").align, 16);
    let dynamic = last_variable(".extern .shared .align 128 .b8 a[];");
    assert_eq!((dynamic.align, dynamic.size, dynamic.space), (128, 0, Space::Shared));
    // This alignment is the pointee's.
    assert_eq!(last_variable(".entry e(.param .u64 .ptr.global.align 2 a) {}").align, 8);
}

#[test]
fn a_definition_completes_an_extern_declaration() {
    let module =
        read(&format!("{HEADER}.extern .global .u8 a[]; .visible .global .u8 a[2] = {{1}};"));
    let [only] = &module.variables[..] else { panic!("{:?}", module.variables) };
    assert_eq!((only.linkage, only.size), (Linkage::Visible, 2));
}

#[test]
fn an_extern_function_may_be_declared_in_a_body() {
    let module = read(&kernel("", ".extern .func f(.reg .b32 %r0); call f, (%r0); ret;"));
    assert_eq!(module.functions[0].statements.len(), 2);
}

#[test]
fn numbered_names_cost_nothing_until_used() {
    let body = ".reg .b32 a<4000000000>; .shared .b32 s<4000000000>;
        ld.shared.b32 a3999999999, [s17]; st.shared.b32 [s17], a3999999999;";
    let module = read(&kernel("", body));
    let function = &module.functions[0];
    assert_eq!((function.registers.len(), function.variables.len()), (1, 1));
    assert_eq!(module[function.variables[0]].name, "s17");
}

#[test]
fn older_names_of_targets_are_understood() {
    for (version, name, target) in [
        ("5.0", "sm_52", Target::Sm75),
        ("8.0", "compute_90a", Target::Sm90a),
        ("8.6", "sm_101a", Target::Sm110a),
    ] {
        let text = format!(".version {version} .target {name} .entry k {{ ret; }}");
        assert_eq!(read(&text).target, target);
    }
}
