//! What is read can be printed, and reads back the same.

use ptx_read::Module;

use super::{HEADER, read, terms};

const EVERYTHING: &str = r#"
.file 1 "a.cu"
.extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);
.func (.reg .u32 sum) add(.reg .u32 a, .reg .u32 b) { add.u32 sum, a, b; ret; }
.func (.reg .u32 sum) plus(.reg .u32 a, .reg .u32 b);
.alias plus, add;
.visible .global .v2 .f32 pair = {1.5, -0.0};
.const .align 16 .s16 steps[2][3] = {{1, -2}, {3}};
.global .u64 table[3] = {add, generic(pair) + 4};
.global .u8 second = 0xFF00(pair);
.global .texref image;
.extern .shared .align 128 .b8 dynamic[];
.visible .entry k(.param .u64 out, .param .align 64 .b8 map[128]) .maxntid 64, 2 .minnctapersm 3 {
    .reg .pred %p; .reg .u32 %u<3>; .reg .v2 .f32 %v; .reg .b64 %d;
    .loc 1 7 2
    ld.global.v2.f32 %v, [pair];
    ld.const.s16 %u0, [steps + 2];
    mov.u64 %d, table[%u0 + 1];
    { .local .u32 pair; st.local.u32 [pair], %u0; }
    { .local .u32 pair; setp.lt.and.f32 %p|_, %v.x, 0f3F800000, !%p; }
again:
    .pragma "nounroll";
    P: .callprototype (.reg .u32 _) _ (.reg .u32 _, .reg .u32 _);
    call (%u1), %d, (%u0, %u0), P;
    @!%p call.uni (%u2), plus, (%u1, 4);
    T: .branchtargets again, done;
    @%p brx.idx %u2, T;
    mov.u32 %u0, %tid.y;
    @%p bra again;
done:
}
"#;

fn printed(module: &Module) -> String {
    let mut text = String::new();
    module.print(&mut text, true);
    text
}

#[test]
fn a_printed_module_reads_back_the_same() {
    let first = read(&format!("{HEADER}{EVERYTHING}"));
    let text = printed(&first);
    let second = read(&text);
    assert_eq!(printed(&second), text);

    let globals = |module: &Module| -> Vec<_> {
        let globals = module.variables.iter().filter(|variable| variable.owner.is_none());
        let facts = globals.map(|it| {
            let relocations: Vec<_> = it
                .relocations
                .iter()
                .map(|to| (to.offset, to.generic, to.addend, to.shift))
                .collect();
            (
                it.name.clone(),
                it.space,
                it.linkage,
                it.size,
                it.align,
                it.initializer.clone(),
                relocations,
            )
        });
        facts.collect()
    };
    assert_eq!(globals(&second), globals(&first));
    let [before, after] = [&first, &second].map(|module| module.functions.last().unwrap());
    assert_eq!(after.tuning, before.tuning);
    assert_eq!(after.never_unrolled, [5]);
    assert_eq!(after.branch_targets, before.branch_targets);
    assert_eq!(after.statements[0].location, before.statements[0].location);
    let shapes = |module: &Module| -> Vec<Vec<_>> {
        terms(module).iter().map(|all| all.iter().map(std::mem::discriminant).collect()).collect()
    };
    assert_eq!(shapes(&second), shapes(&first));
    let offsets = |function: &ptx_read::Function| -> Vec<_> {
        function.operands.iter().map(|operand| operand.offset).collect()
    };
    assert_eq!(offsets(after), offsets(before));
}
