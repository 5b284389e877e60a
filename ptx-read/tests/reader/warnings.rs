//! The mistakes that ptxas accepts.

use std::collections::HashSet;
use std::fmt::Write;

use super::{kernel, read};

/// Sets `%d0` to a buffer, `%r7` to the thread, and `%p0` and `%p1` to unrelated conditions.
const PROLOGUE: &str = "ld.param.u64 %d0, [out]; mov.u32 %r7, %tid.x; setp.lt.u32 %p0, %r7, 16; \
                        ld.global.u32 %r6, [%d0]; setp.ne.u32 %p1, %r6, 0;";

fn kinds_in(text: &str) -> Vec<String> {
    read(text).warnings().iter().map(|warning| warning.rule.to_string()).collect()
}

#[track_caller]
fn assert_rows(top: &str, rows: &[(&str, &str)]) {
    for (wanted, body) in rows {
        let body = body
            .replace("LD", "ld.global.u32 %r0, [%d0];")
            .replace("ST", "st.global.u32 [%d0], %r0;");
        let text = kernel(top, &format!("{PROLOGUE}\n{body}")).replace("sm_90", "sm_90a");
        assert_eq!(kinds_in(&text).join(" "), *wanted, "in\n{body}");
    }
}

#[test]
fn an_undefined_value_is_found_where_it_is_used() {
    let rows = [
        ("undefined", "@%p0 LD add.u32 %r0, %r0, 1; ST"),
        ("unwritten", "@%p0 bra L; mov.u32 %r0, 1; L: ST"),
        (
            "unwritten",
            "L: add.u32 %r0, %r0, 1; add.u32 %r6, %r6, -1; setp.ne.u32 %p2, %r6, 0; @%p2 bra L;",
        ),
        ("unwritten", "L: add.u32 %r1, %r0, 1; mov.u32 %r0, %r1; @%p1 bra L; ST"),
        ("unwritten", "ld.global.u32 %r0, [%d1];"),
        ("unwritten", "@%p2 bra L; L:"),
        ("unwritten", "addc.u32 %r0, %r7, 1; ST"),
        ("unwritten", "shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; ST"),
        ("unwritten", "st.global.v2.u32 [%d0], {%r0, %r1};"),
        ("undefined", "@%p0 LD and.b32 %r0, %r0, 255; @%p1 ST"),
        ("unwritten", "T: .branchtargets A, B; brx.idx %r6, T; A: LD B: ST"),
        ("unwritten", "L: xor.b32 %r0, %r0, %r7; @%p1 bra L; ST"),
        ("unwritten", "not.pred %p2, %p3; @%p2 ret;"),
        ("undefined", "L: @%p0 LD ST @%p1 bra L;"),
        ("undefined", "@%p0 LD L: add.u32 %r6, %r6, 1; M: @%p1 bra L; ST ret; bra M;"),
        (
            "unwritten",
            "@%p0 bra S; mov.u32 %r1, 0; L: add.u32 %r2, %r0, 1; mov.u32 %r0, %r2; add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, 9; @%p2 bra L; bra D; S: LD D: ST",
        ),
        (
            "undefined",
            "add.s32 %r1, %r7, 128; setp.lt.s32 %p2, %r1, %r6; @%p2 LD add.s32 %r2, %r6, -127; setp.gt.s32 %p3, %r2, %r7; @%p3 ST",
        ),
        (
            "unwritten",
            "L: ld.global.u32 %r2, [%d0]; setp.ne.u32 %p2, %r2, 7; @%p2 bra M; LD M: @%p1 bra L; ST",
        ),
        ("overlap", "ld.global.v2.u32 {%r0, %r0}, [%d0]; ST"),
    ];
    assert_rows("", &rows);
}

#[test]
fn a_value_that_is_defined_wherever_it_is_used_is_let_be() {
    let rows = [
        "@%p0 LD @!%p0 bra L; ST L:",
        "@%p0 LD @!%p0 mov.u32 %r0, 0; ST",
        "@%p0 LD selp.u32 %r0, %r0, 0, %p0; ST",
        "@%p0 LD setp.ge.u32 %p2, %r7, 8; @%p2 ret; ST",
        "@%p0 bra A; LD bra B; A: mov.u32 %r0, 1; B: ST",
        "@%p0 bra A; LD A: @%p1 bra B; @%p0 bra B; ST B:",
        // The first turn writes what the later ones read.
        "mov.u32 %r1, 0; L: setp.eq.u32 %p2, %r1, 0; @%p2 LD ST add.u32 %r1, %r1, 1; @%p1 bra L;",
        // A prefetch.
        "@%p0 LD L: @%p0 ST ld.global.u32 %r1, [%d0]; setp.ne.u32 %p0, %r1, 0; @%p0 LD @%p1 bra L;",
        // The condition is kept in an integer.
        "selp.u32 %r1, 1, 0, %p0; @%p0 LD setp.eq.u32 %p2, %r1, 0; @%p2 ret; ST",
        "mov.u32 %r1, 0; @%p0 bra A; LD mov.u32 %r1, 1; A: setp.ne.u32 %p2, %r1, 0; @%p2 ST",
        // A compiler has moved a constant to the other side of a signed comparison.
        "add.s32 %r1, %r7, 128; setp.lt.s32 %p2, %r1, %r6; @%p2 LD add.s32 %r2, %r6, -128; setp.gt.s32 %p3, %r2, %r7; @%p3 ST",
        "add.s32 %r1, %r7, 1; setp.le.s32 %p2, %r1, %r6; @%p2 LD setp.lt.s32 %p3, %r7, %r6; @%p3 ST",
        // Copies, padding, a bit-field and a spill.
        "mov.u32 %r1, %r0; mov.u32 %r2, %r1;",
        "st.global.v2.u32 [%d0], {%r7, %r0};",
        "mov.b64 %d1, {%r7, %r0}; st.global.u64 [%d0], %d1;",
        "bfi.b32 %r0, %r7, %r0, 0, 4; ST",
        ".local .u32 spill; st.local.u32 [spill], %r0;",
        "@%p0 LD shfl.sync.idx.b32 %r0, %r0, 0, 31, -1; ST",
        "ret; ST",
        ".shared .u32 slot; @%p0 LD st.shared.u32 [slot], %r0;",
        ".local .u32 spill; cvta.local.u64 %d1, spill; add.u64 %d2, %d1, 0; st.u32 [%d2], %r0;",
        "@%p0 bra A; call stop; bra B; A: LD B: ST",
        "@%p0 bra A; call fail; bra B; A: LD B: ST",
        // A flag says whether any turn has found a value.
        "mov.u32 %r1, 0; L: ld.global.u32 %r2, [%d0]; setp.ne.u32 %p2, %r2, 7; @%p2 bra M; LD mov.u32 %r1, 1; M: @%p1 bra L; and.b32 %r3, %r1, 255; setp.ne.u32 %p3, %r3, 0; @%p3 ST",
        // A remainder loop and an unrolled one.
        "@%p0 bra B; A: LD @%p1 bra A; B: @%p1 bra D; C: LD @%p0 bra C; D: ST",
    ];
    assert_rows(
        ".extern .func stop() .noreturn; .func fail() { trap; ret; }",
        &rows.map(|body| ("", body)),
    );
}

#[test]
fn the_registers_of_a_multiply_are_followed_through_copies() {
    let rows = [
        ("", "FENCE MMA MMA WAIT USE"),
        ("in_flight", "FENCE MMA USE WAIT"),
        ("in_flight", "FENCE MMA @%p1 bra L; WAIT L: USE"),
        ("in_flight", "FENCE MMA mov.b32 %r0, %f0; ST WAIT"),
        ("", "FENCE MMA mov.b32 %r0, %f0; WAIT ST"),
        ("in_flight", "FENCE L: MMA WAIT mul.f32 %f0, %f0, %f0; @%p1 bra L;"),
        ("", "L: FENCE MMA WAIT mul.f32 %f0, %f0, %f0; @%p1 bra L;"),
        ("", "FENCE mov.f32 %f0, 0.0; MMA WAIT"),
    ];
    for (wanted, body) in rows {
        let multiply = "wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%f0, %f1, %f2, %f3}, \
                        %d0, %d0, 1, 1, 1; wgmma.commit_group.sync.aligned;";
        let body = format!("ld.global.v4.f32 {{%f0, %f1, %f2, %f3}}, [%d0]; {body}")
            .replace("FENCE", "wgmma.fence.sync.aligned;")
            .replace("MMA", multiply)
            .replace("WAIT", "wgmma.wait_group.sync.aligned 0;")
            .replace("USE", "st.global.f32 [%d0], %f2;");
        assert_rows("", &[(wanted, &body)]);
    }
}

#[test]
fn divergence_is_reported_only_where_it_can_be_proved() {
    let rows = [
        ("divergent", "@%p0 bar.sync 0;"),
        ("divergent", "@%p0 bra L; bar.sync 0; L: st.global.u32 [%d0], %r7;"),
        ("divergent", "@%p0 bra L; call meet; L: st.global.u32 [%d0], %r7;"),
        ("divergent", "elect.sync _|%p2, -1; @%p2 bar.sync 0;"),
        (
            "divergent",
            "mov.u32 %r1, %laneid; and.b32 %r2, %r1, 1; setp.eq.u32 %p2, %r2, 0; @%p2 bar.sync 0;",
        ),
        ("", "@%p0 bra L; st.global.u32 [%d0], %r7; L: bar.sync 0;"),
        ("divergent", "@%p1 ret; @%p0 bar.sync 0;"),
        ("divergent", "@%p0 mov.pred %p2, 1; @!%p0 mov.pred %p2, 0; @%p2 bar.sync 0;"),
        ("divergent", "cvt.rn.f32.u32 %f0, %r7; setp.lt.f32 %p2, %f0, 3.5; @%p2 bar.sync 0;"),
        ("", "@%p0 ret; bar.sync 0;"),
        ("", "L: @!%p0 bra M; ret; M: bar.sync 0; @%p1 bra L;"),
        ("", "@%p1 bar.sync 0;"),
        ("", "@%p0 barrier.sync 0;"),
        ("", "shr.u32 %r1, %r7, 5; setp.eq.u32 %p2, %r1, 2; @%p2 bar.sync 1, 32;"),
        // Its rows may be 16 threads long.
        ("", "mov.u32 %r1, %tid.y; @%p0 bar.sync 0;"),
    ];
    assert_rows(".func meet() { bar.sync 0; }", &rows);
}

#[test]
fn constants_stay_in_their_ranges_and_arrays() {
    let rows = [
        ("range", "mov.u32 %r1, 33; bar.sync 0, %r1;"),
        ("range", "mov.u32 %r1, 8; add.u32 %r2, %r1, 8; bar.sync %r2;"),
        ("range", "st.shared.u32 [tile+64], %r7;"),
        ("range", "mov.u32 %r1, tile; mad.lo.u32 %r2, %r7, 4, %r1; st.shared.u32 [%r2+64], %r7;"),
        ("misaligned", "st.shared.u32 [tile+2], %r7;"),
        ("", "st.shared.u32 [tile+60], %r7;"),
        ("", "mov.u64 %d1, huge; add.u64 %d2, %d1, 3000000000; st.global.u32 [%d2], %r7;"),
        ("", "mov.u32 %r1, tile; add.u32 %r2, %r1, %r6; st.shared.u32 [%r2+64], %r7;"),
        ("", "bra L; st.shared.u32 [tile+64], %r7; L:"),
    ];
    assert_rows(".shared .align 16 .b8 tile[64]; .global .u32 huge[1000000000];", &rows);
}

#[derive(Clone, Copy)]
enum Action {
    Set(usize),
    Copy(usize, usize),
    Store(usize),
    /// Gives a predicate a value that nothing tells.
    Toss(usize),
    Jump(usize),
    Return,
}

/// An action, perhaps only where a predicate has a value.
type Line = (Option<(usize, bool)>, Action);

fn random_lines(random: &mut fastrand::Rng) -> Vec<Line> {
    const LENGTH: usize = 10;
    let line = |at: usize| {
        let [a, b] = [random.usize(..2), random.usize(..2)];
        let guard = (random.usize(..3) > 0).then(|| (random.usize(..3), random.bool()));
        match random.usize(..16) {
            0..5 => (guard, Action::Set(a)),
            5 => (guard, Action::Copy(a, b)),
            6..9 => (guard, Action::Store(a)),
            9..11 => (None, Action::Toss(random.usize(..3))),
            11 => (guard, Action::Return),
            _ => (guard, Action::Jump(random.usize(at + 1..=LENGTH))),
        }
    };
    (0..3).map(|p| (None, Action::Toss(p))).chain((3..LENGTH).map(line)).collect()
}

fn text_of(lines: &[Line]) -> String {
    let mut body = String::from("ld.param.u64 %d0, [out];\n");
    for (at, (guard, action)) in lines.iter().enumerate() {
        let guard = guard.map(|(p, value)| format!("@{}%p{p}", if value { "" } else { "!" }));
        let action = match action {
            Action::Set(r) => format!("mov.u32 %r{r}, 1"),
            Action::Copy(to, from) => format!("mov.u32 %r{to}, %r{from}"),
            Action::Store(r) => format!("st.global.u32 [%d0], %r{r}"),
            Action::Toss(p) => format!("ld.global.u32 %r7, [%d0]; setp.ne.u32 %p{p}, %r7, 0"),
            Action::Jump(target) => format!("bra L{target}"),
            Action::Return => "ret".to_owned(),
        };
        _ = writeln!(body, "L{at}: {} {action};", guard.unwrap_or_default());
    }
    kernel("", &format!("{body}L{}:", lines.len()))
}

/// Tries every way through, and says whether one stores an undefined value.
fn can_go_wrong(lines: &[Line]) -> bool {
    let mut pending = vec![(0, [false; 3], [false; 2])];
    let mut seen = HashSet::new();
    while let Some(state @ (at, mut predicates, mut defined)) = pending.pop() {
        let Some(&(guard, action)) = lines.get(at).filter(|_| seen.insert(state)) else { continue };
        let mut next = at + 1;
        match action {
            _ if guard.is_some_and(|(p, value)| predicates[p] != value) => {}
            Action::Set(r) => defined[r] = true,
            Action::Copy(to, from) => defined[to] = defined[from],
            Action::Store(r) if !defined[r] => return true,
            Action::Store(_) => {}
            Action::Toss(p) => {
                pending.push((next, predicates, defined));
                predicates[p] = !predicates[p];
            }
            Action::Jump(target) => next = target,
            Action::Return => continue,
        }
        pending.push((next, predicates, defined));
    }
    false
}

#[test]
fn with_no_loop_a_warning_means_exactly_that_some_run_goes_wrong() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut counts = [0; 2];
    for _ in 0..3000 {
        let lines = random_lines(&mut random);
        let text = text_of(&lines);
        assert_eq!(!kinds_in(&text).is_empty(), can_go_wrong(&lines), "in\n{text}");
        counts[usize::from(can_go_wrong(&lines))] += 1;
    }
    assert!(counts.iter().all(|&count| count > 500), "{counts:?}");
}

#[test]
fn in_a_loop_what_goes_wrong_on_the_first_turn_has_a_warning() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut wrong = 0;
    for _ in 0..3000 {
        let mut lines = random_lines(&mut random);
        let goes_wrong = can_go_wrong(&lines);
        lines.extend([(None, Action::Toss(0)), (Some((0, true)), Action::Jump(3))]);
        let text = text_of(&lines);
        assert!(!goes_wrong || !kinds_in(&text).is_empty(), "in\n{text}");
        wrong += usize::from(goes_wrong);
    }
    assert!(wrong > 500, "{wrong}");
}
