//! A value is the same wherever and whenever it is used.

use tests::BACKENDS;
use tir::FindingKind::Side;
use tir::library::{Barrier, SharedPool, Swizzle, WgmmaDescriptor};
use tir::prelude::*;
use tir::runtime::Simulator;

use crate::{Outcome, expose, host, kernel, module, once};

#[test]
fn a_negation_keeps_its_value() {
    kernel(|k, out, n| {
        let p = n.eq(3);
        let q = !p;
        let again = !!p;
        p.set(false);
        out.store(k.var(q).cast::<u32>());
        (out + 1).store(again.cast::<u32>());
    })
    .gives(&[0, 1]);
    // The write comes after the use, but before the next turn's.
    kernel(|k, out, n| {
        let p = n.ne(3);
        let q = !p;
        k.for_(0..2_u32, |i| {
            ptx!(k, @q st.global.u32 [(out + i)], 1);
            p.set(true);
        });
    })
    .gives(&[1, 1]);
    // The write comes before the negation, but also after the last turn's.
    kernel(|k, out, _| {
        let p = k.var(false);
        let mut q = None;
        k.for_(0..4_u32, |i| {
            p.set(i.eq(3));
            k.break_if(i.eq(3));
            q = Some(!p);
        });
        out.store(k.var(q.unwrap()).cast::<u32>());
    })
    .computes(&[1]);
}

#[test]
fn and_costs_nothing_where_the_predicate_stays() {
    let outcome = kernel(|k, out, n| {
        let p = n.ne(3);
        k.for_(0..2_u32, |i| {
            ptx!(k, @!p st.global.u32 [(out + i)], 1);
            p.set(n.eq(3));
        });
    });
    outcome.gives(&[1]);
    assert_eq!(outcome.compiled().ptx().matches("mov.pred").count(), 1);
}

#[test]
fn moving_what_the_library_gave_does_not_move_the_thing() {
    kernel(|k, out, n| {
        let pool = SharedPool::new(k);
        let tile = pool.tile::<u32>(2, 4, Swizzle::None);
        let barrier = Barrier::new(pool, 1);
        let bits = n.cast::<u64>();
        let descriptor = WgmmaDescriptor::from_bits(bits);
        let mut start = tile.start();
        let mut address = barrier.address();
        let mut own = descriptor.bits();
        start += 1;
        address += 1;
        own += 5;
        bits.set(9);
        out.store(start.addr() - tile.start().addr());
        (out + 1).store(address.addr() - barrier.address().addr());
        (out + 2).store(own.cast::<u32>());
        (out + 3).store(descriptor.low());
    })
    .gives(&[4, 8, 8, 3]);
}

/// `value`, computed on the host and again in the kernel.
fn on_both_sides(value: fn(&Kernel, Reg<u32>) -> Reg<u32>) -> Outcome {
    host(|k, out, n| {
        let on_host = value(k, n);
        once(k, || {
            out.store(on_host);
            (out + 1).store(value(k, n));
        });
    })
}

#[test]
fn host_and_device_agree_on_zeros_and_nan() {
    type Value = fn(&Kernel, Reg<u32>) -> Reg<u32>;
    fn zero(n: Reg<u32>) -> Reg<f64> {
        (n - 3).cast()
    }
    fn high(x: Reg<u64>) -> Reg<u32> {
        (x >> 32).cast()
    }
    const SIGN: u32 = 1 << 31;
    let cases: [(Value, u32); 11] = [
        (|_, n| (zero(n).cast::<f32>() / zero(n).cast::<f32>()).bitcast(), !SIGN),
        (|k, _| k.var(0.0_f32).min(-0.0).bitcast(), SIGN),
        (|k, _| k.var(-0.0_f32).min(0.0).bitcast(), SIGN),
        (|k, _| k.var(-0.0_f32).max(0.0).bitcast(), 0),
        (|k, _| k.var(0.0_f32).max(-0.0).bitcast(), 0),
        (|_, n| high(zero(n).min(-zero(n)).bitcast()), SIGN),
        (|_, n| (zero(n) / zero(n)).cast::<i32>().bitcast(), 0),
        (|_, n| (zero(n) / zero(n)).cast::<i16>().cast::<u32>(), 0),
        (|_, n| high((zero(n) / zero(n)).cast::<f32>().cast::<u64>()), 0),
        (|k, _| k.var(f32::NAN).cast::<u32>(), 0),
        (|k, _| k.var(1e30_f64).cast::<i32>().bitcast(), i32::MAX as u32),
    ];
    for (value, expected) in cases {
        on_both_sides(value).gives(&[expected; 2]);
    }
}

#[test]
fn the_lowest_integer_divided_by_minus_one_wraps() {
    on_both_sides(|k, _| (k.var(i32::MIN) / -1).lt(0).cast()).gives(&[1, 1]);
    on_both_sides(|k, n| (k.var(i64::MIN) / (n.cast::<i64>() - 4)).lt(0).cast()).gives(&[1, 1]);
    on_both_sides(|k, _| (k.var(i32::MIN) % k.var(-1)).eq(0).cast()).gives(&[1, 1]);
}

#[test]
fn a_division_by_zero_that_is_not_used_does_no_harm() {
    kernel(|k, out, n| {
        k.for_(0..3, |i| {
            _ = n / i;
            (out + i).store(7);
        });
    })
    .computes(&[7, 7, 7]);
    on_both_sides(|k, n| {
        let zero = k.var(0);
        zero.eq(0).select(9, n % zero + 1)
    })
    .gives(&[9, 9]);
    on_both_sides(|_, n| ((n - 3).ne(0) & (n / (n - 3)).gt(1)).cast()).gives(&[0, 0]);
    module(|m| {
        let divide = m.private("divide", |_, (a, b): (Reg<u32>, Reg<u32>)| a / b);
        expose(m, |k, out, n| {
            let quotient = n.eq(3).select(9, k.call(divide, (n, n - 3)));
            once(k, || out.store(quotient));
        });
    })
    .gives(&[9]);
}

#[test]
fn one_that_a_kernel_may_select_away_gets_a_warning() {
    let outcome = host(|k, out, n| {
        let quotient = n / (n - 3);
        once(k, || out.store(n.eq(3).select(9, quotient + 1)));
    });
    let ((), warnings) = tir::take_warnings(|| outcome.gives(&[9]));
    assert!(warnings.len() == 2 && warnings[0].message.contains("divides by zero"));
}

#[test]
fn one_that_the_host_uses_is_an_error_at_the_division() {
    let line = line!() + 2;
    host(|k, out, n| {
        let quotient = n / (n - 3);
        let sum = quotient + 1;
        once(k, || out.store(sum));
    })
    .fails(&format!("divides by zero, at {}:{line}", file!()));
}

#[test]
fn a_value_that_is_only_assumed_takes_one_branch_or_the_other() {
    let outcome = kernel(|k, out, _| {
        let x = k.reg::<u32>();
        k.assume_defined(x);
        k.if_else(x.lt(5), || out.store(1), || out.store(2));
        (out + 1).store(x - x + 3);
    });
    tests::tools();
    let device = Simulator::new().checks(false).open();
    for backend in BACKENDS {
        let out = device.zeros::<u32>(2).unwrap();
        device.load(outcome.compiled(), backend).unwrap().call("f", (&out, 0_u32)).unwrap();
        assert!(matches!(out.read().unwrap()[..], [1 | 2, 3]), "from {backend}");
    }
}

#[test]
fn an_endless_loop_is_not_deleted() {
    type Body = fn(&Kernel, Reg<u32>);
    let loops: [Body; 3] = [
        |k, n| k.while_(|| n.eq(3), || ()),
        |k, n| k.for_(range(0, n).step(n - 3), |_| ()),
        |k, n| k.for_(range(0, n), |i| i.set(0)),
    ];
    for endless in loops {
        let outcome = kernel(|k, out, n| {
            endless(k, n);
            out.store(1);
        });
        outcome.fails("still running");
    }
}

#[test]
fn what_a_kernel_writes_to_a_register_stays_there() {
    host(|k, out, _| {
        let x = k.var(0);
        once(k, || x.set(7));
        once(k, || out.store(x));
    })
    .is_refused(Side, "a later kernel reads a register that the device wrote");
    host(|k, out, _| {
        let x = k.var(0);
        k.for_(0..2_u32, |i| {
            let seen = x + 1;
            once(k, || {
                (out + i).store(seen);
                x.set(7);
            });
        });
    })
    .is_refused(Side, "the host reads a register that the device wrote");
    host(|k, out, mut n| {
        k.for_(0..2_u32, |i| {
            once(k, || {
                n += 1;
                (out + i).store(n);
            });
        });
    })
    .warns(Side, "a later kernel reads");
    host(|k, out, _| {
        let x = k.var(0);
        once(k, || {
            x.set(out.load());
            (out + 1).store(x);
        });
        once(k, || out.store(x));
    })
    .is_refused(Side, "a later kernel reads");
}

#[test]
fn a_kernel_may_work_in_its_copy_of_a_register() {
    host(|k, out, n| {
        let x = k.var(0);
        for at in 0..2_u32 {
            once(k, || {
                x.set(n + at);
                (out + at).store(x);
            });
        }
    })
    .gives(&[3, 4]);
    host(|k, mut out, _| {
        k.for_(0..2_u32, |i| {
            k.device_entry(Launch::new(1, 2), || {
                out += k.thread_index() + 2 * i;
                out.store(5);
            });
        });
    })
    .warns(Side, "write a copy")
    .computes(&[5; 4]);
}
