//! `malloc` and `free`.

use ptx_sim::FaultKind::{InvalidOperand, OutOfBounds, Race, UndefinedValue};
use ptx_sim::{Device, LaunchConfig, limits};

use crate::harness::{Test, assert_contains, kernel};

const DECLARATIONS: &str = ".extern .func (.param .b64 block) malloc(.param .b64 size);
    .extern .func free(.param .b64 block);";

/// Puts the block in `%rd0`.
fn malloc(size: impl std::fmt::Display) -> String {
    format!(
        "{{ .param .b64 size, block; st.param.b64 [size], {size};
            call (block), malloc, (size); ld.param.b64 %rd0, [block]; }}"
    )
}

const FREE: &str = "{ .param .b64 block; st.param.b64 [block], %rd0; call free, (block); }";

fn with_heap(body: String) -> Test {
    kernel(body).after(DECLARATIONS)
}

#[test]
fn each_thread_gets_a_block_of_its_own() {
    let block = malloc(20);
    let body = "st.u32 [%rd0 + 16], %i; bar.sync 0; ld.global.u32 %r0, [%rd0 + 16];";
    with_heap(format!("{block} {body} {FREE} st.u32 [%own], %r0;")).on(3, 40).gives(|i| i);
}

#[test]
fn misuse_of_a_block_is_found() {
    for (body, kind, words) in [
        ("st.u8 [%rd0 + 20], 0;", OutOfBounds, "byte 20 of the 20 bytes that `malloc` gave"),
        ("ld.u32 %r0, [%rd0 + -4];", OutOfBounds, "byte -4 of the 20 bytes"),
        ("FREE MALLOC ld.u32 %r0, [%rd1];", OutOfBounds, "that was freed"),
        ("FREE FREE", InvalidOperand, "that was freed"),
        ("add.u64 %rd0, %rd0, 16; FREE", InvalidOperand, "not byte 16 of the 20 bytes"),
        ("mov.u64 %rd0, %out; FREE", InvalidOperand, "not byte 0 of the 4-byte buffer"),
        ("ld.u32 %r0, [%rd0]; st.u32 [%out], %r0;", UndefinedValue, "`malloc` that nothing wrote"),
    ] {
        let body = format!("MALLOC mov.u64 %rd1, %rd0; {body}");
        let body = body.replace("MALLOC", &malloc(20)).replace("FREE", FREE);
        assert_contains(with_heap(body).faults(kind), words);
    }
}

#[test]
fn a_free_must_be_ordered_after_every_use() {
    let block = malloc(8);
    let test = with_heap(format!(
        "setp.ne.u32 %p0, %t, 32; @%p0 bra share; {block} st.u32 [%rd0], 7; st.shared.u64 [s], %rd0;
         share: bar.sync 0; ld.shared.u64 %rd0, [s]; ld.u32 %r0, [%rd0]; st.u32 [%own], %r0;
         bar.sync 1; @%p0 ret; {FREE}"
    ));
    let test = test.on(1, 64);
    test.gives(|_| 7);
    let unordered = test.replacing("bar.sync 1;", "");
    let kind = unordered.try_run().unwrap_err().fault().unwrap().kind;
    assert!([Race, OutOfBounds].contains(&kind), "{kind}");
}

#[test]
fn a_full_heap_gives_null_until_something_is_freed() {
    let is_null = |word: u32| {
        format!(
            "set.eq.u32.u64 %r0, %rd0, 0; and.b32 %r0, %r0, 1; st.u32 [%out + {}], %r0;",
            4 * word
        )
    };
    let steps = [
        format!("{} {} {FREE}", malloc(-1), is_null(0)),
        format!("{} {} mov.u64 %rd1, %rd0;", malloc(limits::HEAP_BYTES), is_null(1)),
        format!("{} {} mov.u64 %rd0, %rd1; {FREE}", malloc(1), is_null(2)),
        format!("{} {}", malloc(1), is_null(3)),
    ];
    assert_eq!(with_heap(steps.concat()).words(4).run(), [1, 0, 1, 0]);
}

#[test]
fn a_block_may_have_any_alignment_that_is_a_power_of_two() {
    let test = kernel(
        "call (%rd0), __cuda_syscall_aligned_malloc, (4, 0x100000); st.u32 [%rd0], 0;
         and.b64 %rd0, %rd0, 0xfffff; st.u32 [%own], %rd0;",
    );
    let declaration = ".extern .func (.reg .b64 %block) __cuda_syscall_aligned_malloc(.reg .b64 %a, .reg .b64 %b);";
    let test = test.after(declaration).on(1, 3);
    test.gives(|_| 0);
    test.replacing("0x100000", "48").faults(InvalidOperand);
}

#[test]
fn addresses_do_not_depend_on_host_threads() {
    let test = with_heap(format!("{} shr.u64 %rd0, %rd0, 4; st.u32 [%own], %rd0;", malloc(100)));
    let run = |threads| test.clone().on(6, 3).with(|options| options.threads = threads).run();
    assert_eq!(run(1), run(4));
    assert!(run(4).is_sorted_by(|a, b| a < b));
}

#[test]
fn a_block_lasts_from_one_launch_to_the_next() {
    let mut device = Device::new();
    let out = device.allocate::<u64>(2).unwrap();
    let mut launch = |body: String| {
        let kernel = device.load(&with_heap(body).ptx())?.kernel("test")?;
        device.launch(&kernel, LaunchConfig::new(1, 1), &[&out])?;
        device.read(out)
    };
    launch(format!("{} st.u64 [%rd0], 42; st.u64 [%out], %rd0;", malloc(8))).unwrap();
    let consume =
        format!("ld.u64 %rd0, [%out]; ld.u64 %rd1, [%rd0]; st.u64 [%out + 8], %rd1; {FREE}");
    assert_eq!(launch(consume.clone()).unwrap()[1], 42);
    assert_contains(launch(consume).unwrap_err(), "that was freed");
}
