//! The most heap that building takes, at 10,000 statements and at 100,000. Prints one JSON object.
//!
//! It is a program of its own because a counting allocator slows the peers more than it does us.

#[path = "../../tir/examples/gamma.rs"]
#[expect(dead_code, reason = "only the chains are measured")]
mod gamma;
#[path = "build/workloads.rs"]
#[expect(dead_code, reason = "only the chains are measured")]
mod workloads;

use serde_json::{Value, json};
use workloads::{branching, chain, typed};

#[global_allocator]
static MEMORY: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

fn scaling(groups: u32, build: fn(u32) -> String) -> Value {
    // The table is built on first use, and is not the kernel's.
    build(1);
    let [small, large] = [groups, 10 * groups].map(|groups| {
        MEMORY.reset_peak_usage();
        let before = MEMORY.current_usage();
        std::hint::black_box(build(groups));
        (MEMORY.peak_usage() - before) as f64 / f64::from(1 << 20)
    });
    json!({ "10k_mib": small, "100k_mib": large, "memory_ratio": large / small })
}

fn main() {
    let figures = json!({
        "scaling_straight": scaling(2000, |groups| chain(groups, typed).ptx()),
        "scaling_branching": scaling(1000, |groups| chain(groups, branching).ptx()),
    });
    println!("{figures}");
}
