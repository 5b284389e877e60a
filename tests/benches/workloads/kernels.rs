//! Everyday kernels, written as a first attempt would be. Each needs whole blocks.

use tir::prelude::*;

/// The threads of a block, where each has one element.
pub const THREADS: u32 = 256;
const TILE: u32 = 16;

/// `c = a * b` through tiles in shared memory, where `b` is square. Rows have `n` elements.
pub fn tiled_gemm() -> tir::Result<Module> {
    Module::build("kernel", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<Ptr<f32>>(name));
        let [m, n] = ["m", "n"].map(|name| k.param::<Reg<u32>>(name));
        k.device_entry(Launch::new((n / TILE, m / TILE), (TILE, TILE)), || {
            let [left, right] =
                ["left", "right"].map(|name| k.shared::<f32>(name, (TILE * TILE) as usize));
            let x = k.read_special(special::TID_X);
            let y = k.read_special(special::TID_Y);
            let row = k.read_special(special::CTAID_Y) * TILE + y;
            let column = k.read_special(special::CTAID_X) * TILE + x;
            let own = y * TILE + x;
            let sum = k.var(0.0_f32);
            k.for_(range(0_u32, n).step(TILE), |first| {
                (left + own).store((a + (row * n + first + x)).load());
                (right + own).store((b + ((first + y) * n + column)).load());
                ptx!(k, bar.sync 0);
                let factors = left + y * TILE;
                let others = right + x;
                for step in 0..TILE {
                    sum.set((factors + step).load().mul_add((others + step * TILE).load(), sum));
                }
                ptx!(k, bar.sync 0);
            });
            (c + (row * n + column)).store(sum);
        });
    })
}

/// The same product by `wmma`, straight from global memory. Each of four warps has one tile.
pub fn tensor_gemm() -> tir::Result<Module> {
    Module::build("kernel", |k| {
        let [a, b] = ["a", "b"].map(|name| k.param::<Ptr<f16>>(name));
        let c = k.param::<Ptr<f32>>("c");
        let [m, n] = ["m", "n"].map(|name| k.param::<Reg<u32>>(name));
        k.device_entry(Launch::new((n / (4 * TILE), m / TILE), 128), || {
            let row = k.read_special(special::CTAID_Y) * TILE;
            let column = (k.read_special(special::CTAID_X) * 4 + k.thread_index() / 32) * TILE;
            let sums = k.vars::<f32, 8>(0.0);
            k.for_(range(0_u32, n).step(TILE), |first| {
                let [left, right] = [(); 2].map(|()| k.regs::<B32, 8>());
                let from_a = a + (row * n + first);
                let from_b = b + (first * n + column);
                k.instruction(
                    "wmma.load.a.sync.aligned.row.m16n16k16.global.f16",
                    (left, from_a, n),
                );
                k.instruction(
                    "wmma.load.b.sync.aligned.row.m16n16k16.global.f16",
                    (right, from_b, n),
                );
                let multiply = "wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32";
                k.instruction(multiply, (sums, left, right, sums));
            });
            let to = c + (row * n + column);
            k.instruction("wmma.store.d.sync.aligned.row.m16n16k16.global.f32", (to, sums, n));
        });
    })
}

/// The sum of each block's elements. If it `is_atomic`, they are all added to the first of `sums`.
pub fn reduce(is_atomic: bool) -> tir::Result<Module> {
    Module::build("kernel", |k| {
        let [x, sums] = ["x", "sums"].map(|name| k.param::<Ptr<f32>>(name));
        let count = k.param::<Reg<u32>>("count");
        k.device_entry(Launch::new(count / THREADS, THREADS), || {
            let shares = k.shared::<f32>("shares", THREADS as usize / 32);
            let thread = k.thread_index();
            let share = k.group(32).reduce((x + k.global_index32()).load(), |a, b| a + b);
            k.if_(k.lane().eq(0), || (shares + thread / 32).store(share));
            ptx!(k, bar.sync 0);
            k.if_(thread.eq(0), || {
                let sum = (1..THREADS / 32).fold(share, |sum, warp| sum + (shares + warp).load());
                match is_atomic {
                    true => k.instruction("red.global.add.f32", (sums, sum)),
                    false => (sums + k.block_index()).store(sum),
                }
            });
        });
    })
}

/// `y = change(x)`, with a thread for each element.
pub fn map<T: tir::Data>(change: fn(Reg<T>) -> Reg<T>) -> tir::Result<Module> {
    Module::build("kernel", |k| {
        let [x, y] = ["x", "y"].map(|name| k.param::<Ptr<T>>(name));
        let count = k.param::<Reg<u32>>("count");
        k.device_entry(Launch::new(count / THREADS, THREADS), || {
            let index = k.global_index32();
            (y + index).store(change((x + index).load()));
        });
    })
}
