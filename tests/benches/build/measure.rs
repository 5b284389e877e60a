//! Times contenders side by side.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The median milliseconds of each contender. They take turns, so that all meet the same machine.
pub fn race<const N: usize>(contenders: [&dyn Fn() -> usize; N]) -> [f64; N] {
    const BUDGET: Duration = Duration::from_millis(1500);
    let start = Instant::now();
    let mut samples = [(); N].map(|()| Vec::new());
    // The first round pays for lazy initialisation, and is dropped.
    while samples[0].len() < 6 || (start.elapsed() < BUDGET && samples[0].len() < 2000) {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            let begun = Instant::now();
            black_box(contender());
            samples.push(begun.elapsed().as_secs_f64() * 1e3);
        }
    }
    samples.map(|mut samples| {
        samples[1..].sort_by(f64::total_cmp);
        samples[1 + (samples.len() - 1) / 2]
    })
}
