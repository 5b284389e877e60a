//! Padding and bit-fields do no harm until the host reads them.

use ptx_sim::FaultKind::{UndefinedValue, UninitializedSharedRead};
use ptx_sim::{Buffer, Device, Error, Fault, LaunchConfig};

use crate::harness::{Test, assert_contains, kernel};

/// Leaves 0b1010 in the low four bits of `%r1`, whose other bits nothing wrote.
const FIELD: &str = "ld.shared.u32 %r1, [s]; bfi.b32 %r1, 10, %r1, 0, 4;";

fn with_field(statements: &str) -> Test {
    kernel(format!("{FIELD} {statements}; st.u32 [%out], %r0;"))
}

#[test]
fn a_field_stays_defined_beside_bits_that_are_not() {
    for (statements, expected) in [
        ("and.b32 %r0, %r1, 15", 10),
        ("add.u32 %r1, %r1, 3; and.b32 %r0, %r1, 15", 13),
        ("neg.s32 %r1, %r1; and.b32 %r0, %r1, 15", 6),
        ("mul.lo.u32 %r0, %r1, 0x10000000", 0xa000_0000),
        ("cvt.u16.u32 %h0, %r1; mul.wide.u16 %r1, %h0, 4; and.b32 %r0, %r1, 63", 40),
        ("cvt.s64.s32 %rd0, %r1; shl.b64 %rd0, %rd0, 60; mov.b64 {_, %r0}, %rd0", 0xa000_0000),
        ("setp.eq.u32 %p0, %r1, 0; selp.u32 %r0, 1, 2, %p0", 2),
        (
            "shl.b32 %r2, %r1, 28; shr.u32 %r1, %r1, 4; or.b32 %r1, %r1, %r2;
          setp.lt.s32 %p0, %r1, 0; selp.u32 %r0, 1, 2, %p0",
            1,
        ),
        ("shfl.sync.idx.b32 %r2, %r1, 0, 31, 1; bfe.u32 %r0, %r2, 1, 3", 5),
        ("st.shared.u8 [s + 9], %r1; ld.shared.s8 %r2, [s + 9]; and.b32 %r0, %r2, 15", 10),
        ("st.u32 [%out], %r1; ld.u32 %r2, [%out]; and.b32 %r0, %r2, 15", 10),
        ("atom.exch.b32 %r2, [%out], %r1; atom.and.b32 %r2, [%out], 7; ld.u32 %r0, [%out]", 2),
    ] {
        with_field(statements).gives(|_| expected);
    }
}

#[test]
fn the_bit_next_to_a_field_is_still_undefined() {
    for statements in [
        "and.b32 %r0, %r1, 16",
        "mul.lo.u32 %r0, %r1, 0x8000000",
        // The carry out of an undefined bit is undefined.
        "and.b32 %r1, %r1, 16; add.u32 %r1, %r1, 16; and.b32 %r0, %r1, 32",
        "setp.eq.u32 %p0, %r1, 10; selp.u32 %r0, 1, 2, %p0",
        "st.u32 [%out], %r1; ld.u8 %r2, [%out]; shr.u32 %r0, %r2, 4",
    ] {
        with_field(statements).faults(UninitializedSharedRead);
    }
}

#[test]
fn packed_arithmetic_keeps_its_elements_apart() {
    let colours = "st.shared.u16 [s], 0x0302; st.shared.u8 [s + 2], 4; ld.shared.u32 %r1, [s];";
    let test =
        |statements| kernel(format!("{colours} mov.b32 %r2, 5; {statements}; st.u32 [%out], %r0;"));
    test("dp4a.u32.u32 %r0, %r1, 0x00010a64, 0").gives(|_| 234);
    test("dp4a.u32.u32 %r0, %r1, 0x01010a64, 0").faults(UninitializedSharedRead);
    test("max.u16x2 %r0, %r1, %r2; and.b32 %r0, %r0, 0xffff").gives(|_| 0x0302);
    test("max.u16x2 %r0, %r1, %r2; and.b32 %r0, %r0, 0x1ffff").faults(UninitializedSharedRead);
}

#[test]
fn a_narrow_field_may_be_updated_by_swapping_its_word() {
    let test = kernel(
        "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u16 [s], 0; bar.sync 0;
         ld.volatile.shared.u32 %r0, [s];
         again: mov.u32 %r1, %r0; add.u32 %r2, %r1, 1; bfi.b32 %r2, %r2, %r1, 0, 16;
         atom.shared.cas.b32 %r0, [s], %r1, %r2; setp.ne.u32 %p1, %r0, %r1; @%p1 bra again;
         bar.sync 0; ld.shared.u16 %r0, [s]; st.u32 [%own], %r0;",
    );
    let test = test.on(1, 40);
    test.gives(|_| 40);
    test.replacing("ld.shared.u16", "ld.shared.u32").faults(UninitializedSharedRead);
    test.replacing("@%p0 st.shared.u16 [s], 0;", "").faults(UninitializedSharedRead);
}

#[test]
fn a_ballot_has_a_bit_for_each_lane() {
    let test = kernel(
        "setp.lt.u32 %p0, %t, 5; @%p0 setp.ne.u32 %p1, %t, 1;
         vote.sync.ballot.b32 %r0, %p1, -1; and.b32 %r0, %r0, 31; st.u32 [%own], %r0;",
    );
    test.clone().on(1, 32).gives(|_| 0b11101);
    test.on(1, 32).replacing("31;", "63;").faults(UndefinedValue);
}

#[test]
fn the_fault_is_at_the_store_that_the_host_reads() {
    let test = kernel(
        "ld.shared.u32 %r0, [%mine];
         st.u32 [%own], %r0;
         setp.ne.u32 %p0, %i, 101; @%p0 st.u32 [%own], 0;",
    );
    for threads in [1, 3] {
        let test = test.clone().on(4, 40).with(|options| options.threads = threads);
        let fault = test.faults(UninitializedSharedRead);
        assert_eq!((fault.place.block, fault.place.thread), ([2, 0, 0], [21, 0, 0]));
        assert_eq!(fault.place.text, "st.u32 [%own], %r0");
        assert_contains(&fault, "the host reads it (byte 404 of");
        assert_contains(&fault, &format!("nothing wrote (PTX line {})", fault.place.line - 1));
        test.replacing("@%p0", "").gives(|_| 0);
    }
}

#[test]
fn asynchronous_copies_carry_undefined_bits_both_ways() {
    let test = kernel(format!(
        "{FIELD} st.shared.u32 [s], %r1; fence.proxy.async;
         cp.async.bulk.global.shared::cta.bulk_group [%out], [s], 16;
         cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;
         cp.async.cg.shared.global [s + 16], [%out], 16; cp.async.wait_all;
         ld.shared.u32 %r0, [s + 16]; and.b32 %r0, %r0, 15; st.v4.u32 [%out], {{%r0, %r0, %r0, %r0}};"
    ));
    test.clone().words(4).gives(|_| 10);
    test.words(4).replacing("15;", "31;").faults(UninitializedSharedRead);
}

/// Loads and runs `body`, with `buffer` as `%out`.
fn launch(device: &mut Device, body: &str, buffer: Buffer<u32>) -> Result<(), Error> {
    let module = device.load(&kernel(body).ptx())?;
    device.launch(&module.kernel("test")?, LaunchConfig::new(1, 1), &[&buffer])?;
    device.unload(module)
}

fn fault_of<T: std::fmt::Debug>(result: Result<T, Error>) -> Fault {
    result.unwrap_err().fault().unwrap().clone()
}

#[test]
fn undefined_bits_outlast_launches_and_copies_until_they_are_overwritten() {
    let device = &mut Device::new();
    let [first, second] = [(); 2].map(|()| device.allocate::<u32>(600).unwrap());
    launch(device, &format!("{FIELD} st.u32 [%out + 1020], %r1;"), first).unwrap();
    // It lands astride two pages.
    device.copy(second.address() + 2, first.address(), 2000).unwrap();
    launch(device, "ld.u8 %r0, [%out + 1022]; and.b32 %r0, %r0, 15; st.u32 [%out], %r0;", second)
        .unwrap();
    assert_eq!(device.bytes(second.address(), 1022).unwrap()[0], 10);
    assert_eq!(fault_of(device.read(second)).place.text, "st.u32 [%out + 1020], %r1");
    assert_contains(fault_of(device.bytes_mut(second.address(), 2400)), "byte 1022 of");
    let branch = "ld.u8 %r0, [%out + 1025]; setp.eq.u32 %p0, %r0, 0; @%p0 ret;";
    assert_eq!(fault_of(launch(device, branch, second)).kind, UninitializedSharedRead);

    device.write_bytes(second.address() + 1022, &[1, 2, 3]).unwrap();
    assert_contains(fault_of(device.read(second)), "byte 1025 of");
    launch(device, "st.u8 [%out + 1025], 4;", second).unwrap();
    assert_eq!(device.read(second).unwrap()[255..257], [0x0201_0000, 0x0403]);
    device.copy(first.address(), second.address(), 2400).unwrap();
    assert_eq!(device.read(first).unwrap(), device.read(second).unwrap());
}

#[test]
fn a_word_that_is_stored_again_and_again_keeps_its_last_store() {
    let test = kernel(
        "st.u32 [%out + 4], %r7; mov.u32 %r0, 0;
         again: st.u32 [%out], %r6; st.u32 [%out], %r5;
         add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 40000; @%p0 bra again;",
    );
    let test = test.words(2);
    assert_eq!(test.faults(UndefinedValue).place.text, "st.u32 [%out], %r5");
    let cleared = test.replacing("bra again;", "bra again; st.u32 [%out], 0;");
    assert_eq!(cleared.faults(UndefinedValue).place.text, "st.u32 [%out + 4], %r7");
}

#[test]
fn only_what_nothing_wrote_can_be_padding() {
    let device = &mut Device::new();
    let out = device.allocate::<u32>(1).unwrap();
    let fault = fault_of(launch(device, "div.u32 %r0, 1, %t; st.u32 [%out], %r0;", out));
    assert_contains(fault, "reaches global memory: it is from a result that PTX leaves undefined");
}

#[test]
fn an_undefined_word_cancels_only_itself() {
    let sum = |statements: &str| {
        kernel(format!("ld.shared.v2.u32 {{%r1, %r2}}, [s]; {statements}; st.u32 [%out], %r0;"))
    };
    for cancelled in [
        "add.u32 %r0, %r1, 5; sub.u32 %r0, %r0, %r1",
        "sub.u32 %r0, 5, %r1; add.u32 %r3, %r1, %r2; add.u32 %r0, %r0, %r3; sub.u32 %r0, %r0, %r2",
    ] {
        sum(cancelled).gives(|_| 5);
    }
    for left in [
        "add.u32 %r0, %r1, 5; sub.u32 %r0, %r0, %r2",
        "add.u32 %r0, %r1, %r1; sub.u32 %r0, %r0, %r1",
        "add.u32 %r0, %r1, 5; not.b32 %r0, %r0; sub.u32 %r0, %r0, %r1",
        "add.u32 %r0, %r1, 5; ld.shared.u32 %r1, [s + 8]; sub.u32 %r0, %r0, %r1",
    ] {
        sum(left).faults(UninitializedSharedRead);
    }
}

#[test]
fn a_scan_may_take_its_own_items_from_a_sum_with_an_unfilled_tail() {
    // Each thread has two items, and there are 21 ones.
    let step = |distance: u32| {
        format!(
            "shfl.sync.up.b32 %r5|%p1, %r4, {distance}, 0, -1; @%p1 add.s32 %r5, %r5, %r4;
             mov.b32 %r4, %r5;"
        )
    };
    let test = kernel(format!(
        "setp.le.u32 %p0, %t, 10; @%p0 mov.u32 %r1, 1; setp.lt.u32 %p1, %t, 10; @%p1 mov.u32 %r2, 1;
         add.s32 %r3, %r1, %r2; mov.b32 %r4, %r3; {}
         sub.s32 %r0, %r4, %r3; @%p0 st.u32 [%own], %r0;",
        [1, 2, 4, 8, 16].map(step).concat()
    ));
    let test = test.on(1, 32);
    test.gives(|t| if t <= 10 { 2 * t } else { 0 });
    test.replacing("@%p0 st", "st").faults(UndefinedValue);
}
