//! A cooperative launch gives the grid a workspace, in which its blocks can meet.

use ptx_sim::FaultKind::{Race, Trap};

use crate::harness::{Test, kernel};

/// Every block counts itself in the workspace, and waits for the others.
const MEET: &str = "bar.sync 0; @%p1 bra met;
    red.release.gpu.add.u32 [%rd0 + 4], 1; mov.u32 %r3, %nctaid.x;
    poll: ld.acquire.gpu.u32 %r2, [%rd0 + 4]; setp.ne.u32 %p2, %r2, %r3; @%p2 bra poll;
    met: bar.sync 0;";

/// The threads of the first half of the grid add what those of the second have stored.
fn exchange() -> Test {
    let test = kernel(format!(
        "mov.u32 %r0, %envreg2; mov.u32 %r1, %envreg1; mov.b64 %rd0, {{%r0, %r1}};
         setp.eq.u64 %p0, %rd0, 0; @%p0 trap; setp.ne.u32 %p1, %t, 0;
         st.u32 [%own], %i; {MEET}
         setp.ge.u32 %p3, %i, 320; @%p3 ret;
         ld.u32 %r0, [%own + 1280]; add.u32 %r0, %r0, %i; st.u32 [%own], %r0;"
    ));
    let mut test = test.on(20, 32);
    test.config.cooperative = true;
    test
}

#[test]
fn blocks_meet_in_the_workspace() {
    for threads in [1, 3] {
        let test = exchange().with(|options| options.threads = threads);
        test.gives(|i| if i < 320 { 2 * i + 320 } else { i });
    }
    exchange().replacing(MEET, "").faults(Race);
}

#[test]
fn an_ordinary_launch_has_no_workspace() {
    let mut test = exchange();
    test.config.cooperative = false;
    test.faults(Trap);
}
