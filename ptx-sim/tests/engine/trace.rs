//! Timelines, read back as JSON.

use serde_json::Value;

use crate::harness::{Test, kernel};

struct Timeline {
    document: Value,
}

fn text<'a>(event: &'a Value, key: &str) -> &'a str {
    event[key].as_str().unwrap()
}

fn span(slice: &Value) -> std::ops::Range<u64> {
    let start = slice["ts"].as_u64().unwrap();
    start..start + slice["dur"].as_u64().unwrap()
}

impl Timeline {
    /// It also checks what a viewer relies on: that the slices of each track nest.
    fn of(test: &Test) -> Self {
        let (mut device, _) = test.clone().with(|options| options.trace = true).launch();
        let document = serde_json::from_str(&device.take_trace().unwrap().to_string()).unwrap();
        let timeline = Self { document };
        let mut open = std::collections::HashMap::<_, Vec<u64>>::new();
        for slice in timeline.events("X") {
            let ends = open.entry(slice["tid"].as_u64()).or_default();
            ends.retain(|&end| end > span(slice).start);
            assert!(ends.iter().all(|&end| span(slice).end <= end), "{slice}");
            ends.push(span(slice).end);
        }
        timeline
    }

    fn events(&self, phase: &str) -> impl Iterator<Item = &Value> {
        let all = self.document["traceEvents"].as_array().unwrap();
        all.iter().filter(move |event| event["ph"] == phase)
    }

    /// As in "warp 1 wait: bar.sync".
    fn label(&self, slice: &Value) -> String {
        let names_track = |it: &&Value| it["name"] == "thread_name" && it["tid"] == slice["tid"];
        let track = self.events("M").find(names_track).unwrap();
        format!("{} {}", text(&track["args"], "name"), text(slice, "name"))
    }

    fn slices(&self) -> Vec<String> {
        self.events("X").map(|slice| self.label(slice)).collect()
    }

    /// Each arrow, between the innermost slices at its two ends, in alphabetical order.
    fn arrows(&self) -> Vec<String> {
        let slice_at = |end: &Value| {
            let time = end["ts"].as_u64().unwrap();
            let holds = |it: &&Value| it["tid"] == end["tid"] && span(it).contains(&time);
            self.events("X").filter(holds).last().unwrap()
        };
        let mut arrows = Vec::from_iter(self.events("s").map(|start| {
            let finish = self.events("f").find(|it| it["id"] == start["id"]).unwrap();
            let [from, to] = [start, finish].map(slice_at);
            // Perfetto draws an arrow from the slice that began first.
            assert!(span(from).start < span(to).start, "{from} -> {to}");
            format!("{} -> {}", self.label(from), self.label(to).replace("wake:", "wait:"))
        }));
        arrows.sort();
        arrows
    }
}

fn seeds(test: Test) -> impl Iterator<Item = Timeline> {
    (0..3).map(move |seed| Timeline::of(&test.clone().with(|options| options.seed = seed)))
}

/// Warp 1 has a copy fill `s`, which warp 0 waits for.
const PIPELINE: &str = "
    setp.eq.u32 %p0, %t, 32; setp.ge.u32 %p1, %t, 32;
    @%p0 mbarrier.init.shared.b64 [bar], 1;
    fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
    @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 64;
    @%p0 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [s], [%out], 64, [bar];
    @%p1 ret;
    again: mbarrier.try_wait.parity.shared.b64 %p2, [bar], 0; @!%p2 bra again;
    mov.b32 %r0, 0;
    mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r1, %r2}, {%r0, %r0}, {%r0}, {%r0, %r0};";

#[test]
fn an_arrow_goes_from_each_arrival_to_the_wait_that_it_ends() {
    let copy = "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes";
    let wait = "warp 0 wait: mbarrier.try_wait.parity.shared.b64";
    let wanted = [
        "warp 0 arrive: barrier.cluster.arrive -> warp 1 wait: barrier.cluster.wait".to_owned(),
        "warp 1 arrive: barrier.cluster.arrive -> warp 0 wait: barrier.cluster.wait".to_owned(),
        format!("warp 1 arrive: mbarrier.arrive.expect_tx.shared.b64 -> {wait}"),
        format!("warp 1 complete: {copy} -> {wait}"),
    ];
    for timeline in seeds(kernel(PIPELINE).on(1, 64)) {
        assert_eq!(timeline.arrows(), wanted);
        let slices = timeline.slices();
        assert!(slices.contains(&format!("warp 1 copy: {copy}")), "{slices:?}");
        assert!(slices.last().unwrap().starts_with("warp 0 multiply: mma"), "{slices:?}");
        assert_eq!(slices.iter().filter(|slice| *slice == wait).count(), 1);
        assert_eq!(timeline.document["otherData"]["axis"], "the axis is order, not time");
    }
}

#[test]
fn arrows_keep_to_their_own_phase_and_barrier() {
    let body = "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [bar], 64; bar.sync 0;
        mov.u32 %r0, 0;
        top: mbarrier.arrive.shared.b64 %rd0, [bar];
        again: mbarrier.test_wait.shared.b64 %p1, [bar], %rd0; @!%p1 bra again;
        bar.sync 1; add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 3; @%p1 bra top;";
    for timeline in seeds(kernel(body).on(2, 64)) {
        let arrows = timeline.arrows();
        let count = |part: &str| arrows.iter().filter(|it| it.matches(part).count() == 2).count();
        // In each of two blocks: 3 phases with 2 arrivals and 2 waits, and 4 barriers of 2 warps.
        assert_eq!([count("mbarrier"), count("bar.sync"), arrows.len()], [24, 16, 40]);
    }
}

#[test]
fn a_deadlock_shows_where_each_warp_stayed() {
    let short = kernel(PIPELINE).on(1, 64).replacing("[bar], 64", "[bar], 80");
    let flag =
        "again: ld.volatile.global.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;";
    let unfinished = |timeline: Timeline| {
        let is_last = |slice: &String| slice.contains("never") || slice.contains("stopped");
        Vec::from_iter(timeline.slices().into_iter().filter(is_last))
    };
    for timeline in seeds(short) {
        let wanted = ["warp 0 wait that never ends: mbarrier.try_wait.parity.shared.b64"];
        assert_eq!(unfinished(timeline), wanted);
    }
    assert_eq!(unfinished(Timeline::of(&kernel(flag))), ["warp 0 stopped at: bra"]);
}

#[test]
fn a_long_run_keeps_its_start_and_its_end() {
    let body = "mov.u32 %r0, 0;
        top: bar.sync 0; add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 120; @%p0 bra top;
        bar.sync 1, 2048;";
    let timeline = Timeline::of(&kernel(body).on(1, 1024).with(|options| options.checks = false));
    assert!(timeline.document["otherData"]["dropped"].as_u64().unwrap() > 0);
    assert!(timeline.events("X").count() + timeline.events("s").count() <= 100_000 + 32);
    assert_eq!(timeline.events("X").next().unwrap()["ts"], 2);
    assert_eq!(timeline.events("X").filter(|it| text(it, "name").contains("never")).count(), 32);
}

#[test]
fn names_stay_text() {
    let file = ".file 1 \"C:\\\\new\\\\<b>é\t.cu\"";
    let timeline = Timeline::of(&kernel(".loc 1 3 0\n bar.sync 0;").after(file));
    let slice = timeline.events("X").next().unwrap();
    assert_eq!(slice["args"]["source"], "C:\\new\\<b>é\t.cu:3");
}
