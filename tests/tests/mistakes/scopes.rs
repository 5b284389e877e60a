//! How often the code in a GPU scope, and beside it, runs.

use tir::FindingKind::{Scope, Synchronization};
use tir::prelude::Axis::{BlockX, ThreadX, ThreadY};
use tir::prelude::*;

use crate::{count, expose, host, kernel, launch, module, once};

const OUTSIDE: &str = "would run once for each of that scope's turns";

#[test]
fn what_is_beside_a_scope_is_not_repeated_by_it() {
    kernel(|k, out, _| {
        k.thread_loop(ThreadX, 5, 6, |_| count(k, out));
        k.thread_loop(ThreadX, 0, 4, |_| count(k, out + 1));
    })
    .is_refused(Scope, OUTSIDE);
    kernel(|k, out, _| {
        k.thread_extent(BlockX, 4, |_| count(k, out + 1));
        k.printf("once", ());
    })
    .is_refused(Scope, "`%ctaid.x` being 0");
    host(|k, out, _| {
        k.thread_extent(BlockX, 1, |_| {
            k.thread_loop(ThreadX, 0, 2, |_| count(k, out));
            k.thread_loop(ThreadY, 0, 3, |_| count(k, out + 1));
        });
    })
    .is_refused(Scope, OUTSIDE);
    module(|m| {
        let bump = m.private("bump", |k, out| count(k, out));
        expose(m, |k, out, n| {
            once(k, || {
                k.call(bump, out);
                k.thread_extent(ThreadX, n, |_| count(k, out + 1));
            });
        });
    })
    .is_refused(Scope, OUTSIDE);
}

#[test]
fn it_may_compute_and_wait_and_choose_its_thread() {
    kernel(|k, out, n| {
        let words = k.shared::<u32>("words", 4);
        let base = (out + 15).load() + n;
        k.thread_extent(ThreadX, 4, |t| (words + t).store(base + t));
        ptx!(k, bar.sync 0);
        k.thread_extent(ThreadX, 4, |t| (out + t).store((words + (3 - t)).load()));
        k.if_(k.thread_index().eq(0), || count(k, out + 4));
    })
    .gives(&[6, 5, 4, 3, 1]);
    kernel(|k, out, _| {
        k.thread_extent(ThreadX, 2, |_| ());
        count(k, out + k.thread_index());
    })
    .warns(Scope, "give the `Launch` that extent")
    .computes(&[1, 1]);
}

#[test]
fn only_a_test_of_the_axis_own_index_chooses_a_thread() {
    kernel(|k, out, _| {
        k.thread_extent(ThreadX, 4, |_| ());
        out.store(out.load() + 1);
    })
    .is_refused(Scope, OUTSIDE);
    kernel(|k, out, _| {
        k.thread_loop(ThreadX, 0, 4, |t| k.if_(t.ge(100), || k.return_(())));
        count(k, out);
    })
    .is_refused(Scope, OUTSIDE);
    kernel(|k, out, _| {
        k.thread_extent(ThreadX, 128, |_| ());
        k.if_(k.lane().eq(0), || count(k, out));
    })
    .warns(Scope, OUTSIDE);
    kernel(|k, out, _| {
        let leads = k.var(false);
        k.thread_extent(ThreadX, 4, |t| k.if_(t.eq(0), || leads.set(true)));
        k.if_(leads, || count(k, out));
    })
    .gives(&[1]);
}

#[test]
fn what_may_be_meant_beside_a_scope_still_builds() {
    type Body = fn(&Kernel, Ptr<u32>, Reg<u32>);
    let beside = |body: Body| {
        kernel(|k, out, n| {
            k.thread_extent(ThreadX, 4, |_| ());
            body(k, out, n);
        })
    };
    let doubtful: [Body; 5] = [
        |_, out, _| out.store((out + 1).load()),
        |k, out, n| ptx!(k, red.global.max.u32[out], n),
        |k, out, n| k.for_(range(k.thread_index(), n).step(4), |_| count(k, out)),
        |k, out, _| k.if_(k.thread_index().lt(1000), || count(k, out)),
        |k, out, _| {
            k.if_(k.global_index().ge(1000), || k.return_(()));
            count(k, out);
        },
    ];
    doubtful.into_iter().for_each(|body| _ = beside(body).warns(Scope, OUTSIDE));
    beside(|k, out, _| {
        ptx!(k, @(k.thread_index().ne(0)) exit);
        count(k, out);
    })
    .gives(&[1]);
    beside(|k, out, _| {
        k.for_(0..2_u32, |_| {
            k.if_(k.thread_index().gt(0), || k.continue_());
            count(k, out);
        });
    })
    .gives(&[2]);
    kernel(|k, _, _| {
        let barrier = tir::library::Barrier::new(tir::library::SharedPool::new(k), 4);
        ptx!(k, bar.sync 0);
        k.thread_extent(ThreadX, 4, |_| barrier.arrive());
        barrier.wait(0);
    })
    .gives(&[]);
}

#[test]
fn a_return_in_a_called_functions_scope_ends_the_thread() {
    module(|m| {
        let g = m.private("g", |k, n: Reg<u32>| {
            k.thread_extent(ThreadX, 2, |t| k.if_(t.eq(0), || k.return_(())));
            n + 1
        });
        expose(m, |k, out, n| {
            k.device_entry(Launch::new(1, 2), || (out + k.thread_index()).store(k.call(g, n)));
        });
    })
    .gives(&[0, 4]);
}

#[test]
fn each_block_fills_its_own_shared_memory() {
    kernel(|k, out, n| {
        let word = k.shared::<u32>("word", 1);
        word.store(n);
        k.thread_extent(BlockX, 2, |block| (out + block).store(word.load()));
    })
    .gives(&[3, 3]);
}

#[test]
fn a_called_function_is_judged_by_where_its_effects_are() {
    let beside_scope = |body: fn(&Kernel, Ptr<u32>)| {
        module(|m| {
            let g = m.private("g", body);
            expose(m, |k, out, _| {
                once(k, || {
                    k.call(g, out);
                    k.thread_extent(ThreadX, 8, |_| ());
                });
            });
        })
    };
    beside_scope(|k, out| k.if_(k.thread_index().eq(0), || count(k, out))).gives(&[1]);
    beside_scope(|k, out| k.thread_extent(ThreadX, 8, |_| count(k, out))).gives(&[8]);
    beside_scope(|k, out| {
        count(k, out);
        k.thread_extent(ThreadX, 8, |_| ());
    })
    .is_refused(Scope, OUTSIDE);
}

#[test]
fn siblings_on_two_axes_of_a_launch_get_a_warning() {
    launch(Launch::new(1, (2, 3)), |k, out, _| {
        k.thread_loop(ThreadX, 0, 2, |_| count(k, out));
        k.thread_loop(ThreadY, 0, 3, |_| count(k, out + 1));
    })
    .warns(Scope, "put it in a scope on that axis too");
}

#[test]
fn an_empty_scope_takes_nothing_with_it() {
    kernel(|k, out, n| {
        out.store(1);
        k.thread_loop(ThreadX, 3, n, |_| count(k, out + 1));
    })
    .warns(Scope, OUTSIDE)
    .computes(&[1]);
    for (start, turns) in [(3, 0), (1, 2)] {
        kernel(|k, out, n| {
            k.if_(k.thread_index().eq(0), || count(k, out));
            k.thread_loop(ThreadX, start, n, |_| count(k, out + 1));
        })
        .gives(&[1, turns]);
    }
    host(|k, out, n| k.thread_loop(ThreadX, 3, n, |_| count(k, out))).gives(&[]);
}

#[test]
fn scopes_on_one_axis_do_not_nest() {
    let words = "inside another on the axis `thread_x`";
    host(|k, out, _| {
        k.thread_loop(ThreadX, 0, 3, |_| k.thread_loop(ThreadX, 0, 3, |_| count(k, out)))
    })
    .is_refused(Scope, words);
    module(|m| {
        let inner = m.private("inner", |k, out| k.thread_extent(ThreadX, 3, |_| count(k, out)));
        expose(m, |k, out, _| k.thread_extent(ThreadX, 3, |_| k.call(inner, out)));
    })
    .is_refused(Scope, words);
    host(|k, out, _| {
        k.thread_extent(ThreadX, 3, |_| k.thread_loop(ThreadX, 5, 6, |i| count(k, out + i)))
    })
    .gives(&[0, 0, 0, 0, 0, 3]);
}

#[test]
fn scopes_on_one_axis_have_one_extent() {
    kernel(|k, out, n| {
        k.thread_loop(ThreadX, 1, n, |i| count(k, out + i));
        k.thread_loop(ThreadX, 1, n, |i| count(k, out + i));
        k.thread_extent(ThreadX, 2, |i| count(k, out + i));
    })
    .gives(&[1, 3, 2]);
    kernel(|k, out, n| {
        k.thread_loop(ThreadX, 1, n, |i| count(k, out + i));
        k.thread_loop(ThreadX, 0, n, |i| count(k, out + i));
    })
    .fails("as many turns as the launch has");
}

#[test]
fn a_scope_in_a_called_function_must_fit_the_launch() {
    let called_by = |threads: fn(Reg<u32>) -> Launch| {
        module(|m| {
            let eight =
                m.private("eight", |k, out| k.thread_loop(ThreadX, 0, 8, |_| count(k, out)));
            expose(m, |k, out, n| k.device_entry(threads(n), || k.call(eight, out)));
        })
    };
    called_by(|_| Launch::new(1, 1))
        .is_refused(Scope, "8 turns, but its kernel is launched with 1");
    called_by(|_| Launch::new(1, 8)).gives(&[8]);
    called_by(|n| Launch::new(1, n + 5)).gives(&[8]);
    called_by(|n| Launch::new(1, n)).fails("as many turns as the launch has");
}

#[test]
fn a_return_ends_only_its_virtual_thread() {
    host(|k, out, n| {
        k.virtual_thread(4, |v| {
            k.if_(v.eq(0), || k.return_(()));
            k.for_(range(0, n), |i| {
                k.loop_(|| {
                    k.if_(v.eq(2) & i.eq(1), || k.return_(()));
                    k.break_();
                });
                count(k, out + v);
            });
            count(k, out + v);
        });
    })
    .gives(&[0, 4, 1, 4]);
}

#[test]
fn a_virtual_threads_index_is_not_written() {
    host(|k, _, _| k.virtual_thread(8, |v| k.if_(v.eq(1), || v.set(8))))
        .is_refused(Scope, "write a copy of it");
}

#[test]
fn their_number_is_read_once() {
    kernel(|k, out, n| {
        k.virtual_thread(n, |_| {
            n.set(0);
            count(k, out);
        });
    })
    .gives(&[3]);
}

#[test]
fn virtual_threads_do_not_meet() {
    host(|k, _, _| k.virtual_thread(2, |_| ptx!(k, bar.sync 0)))
        .warns(Synchronization, "virtual threads do not meet");
    launch(Launch::new(1, 32), |k, out, _| {
        k.virtual_thread(2, |v| {
            let sum = k.group(32).reduce(v, |a, b| a + b);
            k.if_(k.lane().eq(0), || (out + v).store(sum));
        });
    })
    .warns(Synchronization, "use `for_`")
    .computes(&[0, 32]);
}

#[test]
fn a_kernel_that_starts_early_should_wait() {
    let early = Launch::new(1, 1).programmatic();
    host(|k, _, _| k.device_entry(early, || ptx!(k, griddepcontrol.launch_dependents)))
        .warns(Synchronization, "griddepcontrol.wait");
    module(|m| {
        let wait = m.private("wait", |k, ()| ptx!(k, griddepcontrol.wait));
        expose(m, |k, _, _| k.device_entry(early, || k.call(wait, ())));
    })
    .gives(&[]);
}
