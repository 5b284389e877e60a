use ptx_table::{Target, Version};

use crate::{assert_one_error, errors, kernel, read};

fn on(version: &str, target: &str, text: String) -> String {
    text.replacen("9.0", version, 1).replacen("sm_90", target, 1)
}

#[test]
fn statements_registers_and_directives_need_their_target() {
    let cases = [
        ("", "elect.sync _|%p0, -1;", 6),
        ("", "mov.u32 %r0, %clusterid.x;", 6),
        (".entry e .explicitcluster {}", "", 4),
    ];
    for (top, body, line) in cases {
        let text = kernel(top, body);
        assert_eq!(read(&text).availability().targets().to_string(), "sm_90 and later");
        assert_one_error(&on("9.0", "sm_89", text), line, "is not on sm_89; it is on sm_90 and");
    }
}

#[test]
fn the_version_must_have_the_target_and_each_statement() {
    let elect = || kernel("", "elect.sync _|%p0, -1;");
    assert_eq!(read(&elect()).availability().lowest_version(), Some(Version::new(8, 0)));
    assert_one_error(&on("7.8", "sm_90", elect()), 6, "needs PTX 8.0");
    assert_one_error(&on("7.0", "sm_90", kernel("", "ret;")), 2, "sm_90 needs PTX 7.8");
    assert_one_error(&on("9.9", "sm_90", kernel("", "ret;")), 1, "unknown");
}

#[test]
fn each_repetition_of_a_statement_is_checked() {
    let body = "elect.sync _|%p0, -1;\nmov.u32 %r0, %r1;\nmov.u32 %r0, %clusterid.x;\n".repeat(2);
    let found = errors(&on("9.0", "sm_80", kernel("", &body)));
    assert_eq!(found.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [6, 8, 9, 11]);
}

#[test]
fn the_newest_directives_are_read_and_need_their_version() {
    let source = ".nv_intermediate_source_section { .code_block { .ir_name: \"TileIR\" \
        .sourceFileName: 1 .source_begin } /* \" é .source_end } }";
    for (top, version) in [
        (source, "9.4"),
        (".func f { .loc 1 2 3 .loc_intermediate 1 4 5 ret; }", "9.4"),
        (".entry e .minperctamemory 8 { .reg .b32 r; mov.u32 r, %perctamemorysize; }", "9.4"),
        (".func f() .language \"nvvm\", 7 {}", "9.3"),
    ] {
        let module = read(&on(version, "sm_90", kernel(top, "")));
        assert_eq!(module.availability().lowest_version().unwrap().to_string(), version);
    }
    let bare = kernel("", "mov.u32 %r0, %perctamemorysize;");
    assert_one_error(&on("9.4", "sm_90", bare), 6, "needs `.minperctamemory`");
}

#[test]
fn text_older_than_a_target_can_be_checked_for_it() {
    let old = |body| ptx_read::read(&on("7.0", "sm_80", kernel("", body))).unwrap();
    assert_eq!(old("add.s32 %r0, %r0, 1;").check(Target::Sm120), Ok(()));
    assert!(old("elect.sync _|%p0, -1;").check(Target::Sm120).is_err());
}

#[test]
fn a_kernel_and_its_callees_agree_on_cta_group() {
    let group = |size| format!("tcgen05.relinquish_alloc_permit.cta_group::{size}.sync.aligned;");
    let top = format!(".func a(); .func b() {{ call a; {} }} .func a() {{ call b; }}", group(1));
    let module = |more: &str, body: &str, size| {
        on("9.0", "sm_100a", kernel(&format!("{top}{more}"), &format!("{body}{}", group(size))))
    };
    let indirect = "P: .callprototype _; call %d0, P;";
    for (more, body) in [("", "call a;"), (".global .u64 t = a;", indirect)] {
        assert_one_error(
            &module(more, body, 2),
            6,
            "`.cta_group::2` and `.cta_group::1` cannot be mixed",
        );
        read(&module(more, body, 1));
    }
    read(&module(".entry other { call a; }", indirect, 2));
}

#[test]
fn global_and_generic_addresses_have_64_bits() {
    assert_one_error(&kernel("", "ld.global.u32 %r0, [%r1];"), 6, "global address");
    assert_one_error(&kernel("", "st.u32 [%r1], %r0;"), 6, "generic address");
    read(&kernel("", "ld.shared.u32 %r0, [%r1]; ld.local.u32 %r0, [%r1];"));
}

#[test]
fn static_shared_memory_counts_the_padding_between_arrays() {
    let with = |bytes| kernel("", &format!(".shared .align 1024 .b8 a[1], b[{bytes}];"));
    read(&with(48128));
    assert_one_error(&with(49000), 5, "50024 bytes of static shared memory");
}

#[test]
fn a_calls_parameter_is_read_only_after_a_call() {
    let with = |call| {
        kernel(
            ".func (.param .b32 r) f() {}",
            &format!(".param .b32 v; {call} ld.param.b32 %r0, [v];"),
        )
    };
    read(&with("call (v), f;"));
    assert_one_error(&with(""), 6, "`v` is read before any call");
    assert_one_error(&with("st.param.b32 [v], 1;"), 6, "`v` is read before any call");
}

#[test]
fn static_shared_memory_counts_what_a_kernel_reaches() {
    let top = ".shared .b8 a[40000], unused[40000]; .extern .shared .b8 dynamic[]; \
        .func f() { .reg .b32 r; mov.u32 r, a; mov.u32 r, dynamic; }";
    let with = |bytes| kernel(top, &format!(".shared .b8 own[{bytes}]; mov.u32 %r0, a; call f;"));
    read(&with(9152));
    assert_one_error(&with(9153), 5, "49153 bytes of static shared memory");
    let targets = read(&on("9.0", "sm_90a", with(70000))).availability().targets();
    assert!(targets.contains(Target::Sm100a));
    assert!(!targets.contains(Target::Sm100f) && !targets.contains(Target::Sm120a));
}

#[test]
fn constants_and_parameters_have_limits() {
    read(&kernel(".const .b8 a[65535], b;", ""));
    assert_one_error(&kernel(".const .b8 a[65536], b;", ""), 4, "`b` brings constant memory");
    let taking =
        |bytes| kernel(&format!(".entry e(.param .b8 a, .param .align 4 .b8 b[{bytes}]) {{}}"), "");
    assert_eq!(read(&taking(32760)).availability().lowest_version(), Some(Version::new(8, 1)));
    assert_one_error(&taking(32761), 4, "the limit is 32764");
    assert_eq!(errors(&on("8.0", "sm_90", taking(4348))), []);
    assert_one_error(&on("8.0", "sm_90", taking(4349)), 4, "before PTX 8.1");
}

#[test]
fn parameters_are_used_in_their_own_direction() {
    let callee = ".func f(.param .b64 a) {}";
    for (body, part) in [
        ("st.param.u64 [out], %d0;", "cannot be written"),
        ("call f, (out);", "cannot be passed on"),
        (".param .b64 a; mov.u64 %d0, a;", "has no address"),
        (".param .b64 a; @%p0 st.param.b64 [a], 0; call f, (a);", "under a predicate"),
    ] {
        assert_one_error(&kernel(callee, body), 6, part);
    }
    let reads_result = ".func (.param .b32 r) g() { .reg .b32 x; ld.param.b32 x, [r]; }";
    assert_one_error(&kernel(reads_result, ""), 4, "cannot be read");
}
