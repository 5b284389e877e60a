//! On the simulator, a kernel is held to the slices that it is given, and to its pool's arrays.

use tir::prelude::*;
use tir::runtime::{Buffer, Device, FaultKind, Function, Result};

use crate::{assert_fails, compile, load};

/// A buffer that counts from 0, and the middle two of its four slices of 16.
fn neighbours(device: &Device) -> [Buffer<u32>; 3] {
    let all = device.upload(&Vec::from_iter(0..64)).unwrap();
    [all.slice(16..32).unwrap(), all.slice(32..48).unwrap(), all]
}

type Body = fn(&Kernel, Ptr<u32>, Ptr<u32>, Reg<i32>);

/// `f(a, b, n)` from each back end, with the device that it is on.
fn functions(body: Body) -> [(Device, Function); 2] {
    tests::tools();
    let compiled = compile(|k| {
        let [a, b] = ["a", "b"].map(|name| k.param::<Ptr<u32>>(name));
        body(k, a, b, k.param("n"));
    });
    tests::BACKENDS.map(|backend| {
        let device = Device::simulator();
        let function = device.load(&compiled, backend).unwrap().function("f").unwrap();
        (device, function)
    })
}

fn once(k: &Kernel, body: impl FnOnce()) {
    k.device_entry(Launch::new(1, 1), body);
}

#[track_caller]
fn assert_leaves(outcome: Result<impl std::fmt::Debug>, place: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.fault().map(|fault| fault.kind), Some(FaultKind::OutOfBounds), "{error}");
    let text = error.to_string();
    assert!(text.contains(place) && text.contains(file!()), "{text}");
}

#[test]
fn an_access_outside_a_slice_faults_though_the_neighbour_is_an_argument() {
    let bodies: [Body; 9] = [
        |k, a, b, n| once(k, || (a + n).store(b.load())),
        |k, a, b, n| once(k, || b.store((a + n).load())),
        |k, a, _, n| once(k, || _ = (a + n).atomic_update(|old| old + 1)),
        |k, a, b, n| {
            once(k, || {
                let staged = k.shared::<u32>("staged", 1);
                let from = a + n;
                ptx!(k, cp.async.ca.shared.global [staged], [from], 4);
                ptx!(k, cp.async.wait_all);
                b.store(staged.load());
            })
        },
        |k, a, b, n| {
            once(k, || {
                k.for_(range(n.min(0), n.max(0) + 1), |i| b.store(b.load() + (a + i).load()))
            })
        },
        // The kernel chooses.
        |k, a, b, n| {
            k.device_entry(Launch::new(1, 2), || {
                let chosen = b + 0;
                k.if_(k.thread_index().eq(1), || chosen.set(a + n));
                chosen.store(1);
            })
        },
        // The host moves the pointer, or chooses it.
        |k, a, _, n| {
            let moved = a + n;
            once(k, || moved.store(1));
        },
        |k, a, b, n| {
            let chosen = b + 0;
            k.if_(n.lt(100), || chosen.set(a));
            once(k, || (chosen + n).store(1));
        },
        // A loop on the host swaps the two, and only `a`'s turn goes as far as `n`.
        |k, a, b, n| {
            let [this, other] = [b, a].map(Ptr::cast::<u32>);
            k.for_(0..2, |turn| {
                once(k, || (this + n * turn).store(1));
                let last = this.cast();
                this.set(other);
                other.set(last);
            });
        },
    ];
    for (device, f) in bodies.into_iter().flat_map(functions) {
        let [a, b, all] = neighbours(&device);
        for n in [0, 15] {
            f.call((&a, &b, n)).unwrap();
        }
        for n in [16, -1] {
            let slice = "the slice `a`, which has 64 bytes (bytes 64..128 of its buffer)";
            let before = all.read().unwrap();
            assert_leaves(f.call((&a, &b, n)), &format!("at byte {} of {slice}", 4 * n));
            assert_eq!(all.read().unwrap()[..16], before[..16]);
        }
    }
}

#[test]
fn a_slice_is_followed_through_private_functions() {
    tests::tools();
    let m = ModuleBuilder::new();
    let second = m.private("second", |_, p: Ptr<u32>| p + 1);
    // It recurses, so that neither back end inlines it.
    let descend = m.declare::<(Ptr<u32>, Reg<i32>), ()>("descend");
    m.define(descend, |k, (p, n)| {
        k.if_(n.gt(0), || k.call(descend, (p + 1, n - 1)));
        p.store(7);
    });
    m.exposed("f", |k| {
        let [a, b] = ["a", "b"].map(|name| k.param::<Ptr<u32>>(name));
        let n = k.param::<Reg<i32>>("n");
        let start = k.call(second, a);
        once(k, || {
            k.call(descend, (b, k.var(15)));
            k.call(descend, (start, n - 1));
        });
    });
    let compiled = m.finish().unwrap().compile(Target::Sm90).unwrap();
    for backend in tests::BACKENDS {
        let device = Device::simulator();
        let program = device.load(&compiled, backend).unwrap();
        let [a, b, _] = neighbours(&device);
        program.call("f", (&a, &b, 15)).unwrap();
        assert_leaves(program.call("f", (&a, &b, 16)), "at byte 64 of the slice `a`");
    }
}

#[test]
fn prepared_calls_and_graphs_keep_their_slices() {
    for (device, f) in functions(|k, a, _, n| once(k, || (a + n).store(99))) {
        let [a, b, all] = neighbours(&device);
        assert_leaves(f.prepare((&a, &b, 16)).unwrap().launch(), "the slice `a`");
        let mut graph = device.graph();
        let recording = graph.record(|it| it.call(&f, (&a, &b, 15))).unwrap();
        graph.launch().unwrap();
        let shorter = a.slice(..15).unwrap();
        graph.update(recording, |it| it.call(&f, (&shorter, &b, 15))).unwrap();
        assert_leaves(graph.launch(), "the slice `a`, which has 60 bytes");
        assert_leaves(f.call((&a.slice(..0).unwrap(), &b, 0)), "which has 0 bytes");
        assert_eq!(all.read().unwrap()[30..33], [30, 99, 32]);
    }
}

#[test]
fn a_program_that_stays_in_its_slices_never_faults() {
    // Each stores 99 in the first element of `b`.
    let bodies: [Body; 8] = [
        |k, a, b, _| once(k, || k.if_((a + 16).addr().eq(b.addr()), || b.store(99))),
        |k, a, b, n| once(k, || k.if_((a + n).addr().eq(b.addr()), || b.store(99))),
        |k, a, b, _| once(k, || a.byte_add(b.addr() - a.addr()).store(99)),
        |k, a, b, _| {
            let distance = b.addr() - a.addr();
            once(k, || a.byte_add(distance).store(99));
        },
        |k, a, b, _| {
            let elements = ((b.addr() - a.addr()) / 4).cast::<u32>();
            once(k, || (a + elements).store(99));
        },
        |k, a, b, n| {
            let end = a + n;
            once(k, || b.store((end + -1).load() + 68));
        },
        |k, a, b, n| {
            once(k, || k.for_(range(0, n), |i| (b + i).store((a + i).load() + (b + i).load() + 51)))
        },
        // The pointer ends its walk over `a` equal to `b`.
        |k, a, b, _| {
            once(k, || {
                let at = a.cast::<u32>();
                k.loop_(|| {
                    at.store(0);
                    at.set(at + 1);
                    k.if_(at.addr().eq(b.addr()), || k.break_());
                });
                b.store(99);
            })
        },
    ];
    for (case, body) in bodies.into_iter().enumerate() {
        for (device, f) in functions(body) {
            let [a, b, _] = neighbours(&device);
            f.call((&a, &b, 16)).unwrap_or_else(|error| panic!("case {case}: {error}"));
            assert_eq!(b.read().unwrap()[0], 99, "case {case}");
        }
    }
}

/// NVRTC cancels the whole buffer's address, and is left with the slice's.
#[test]
fn the_whole_buffer_reaches_past_a_slice_whose_place_it_is_told() {
    let bodies: [Body; 2] = [
        |k, a, all, n| once(k, || (all.byte_add(a.addr() - all.addr()) + n).store(99)),
        |k, a, all, n| once(k, || (all + (a.addr() - all.addr()) / 4 + n).store(99)),
    ];
    for (device, f) in bodies.into_iter().flat_map(functions) {
        let [a, _, all] = neighbours(&device);
        f.call((&a, &all, 16)).unwrap();
        assert_eq!(all.read().unwrap()[31..34], [31, 99, 33]);
    }
}

#[test]
fn a_subtraction_frees_a_slice_only_for_the_other_buffer() {
    let own_length: Body =
        |k, a, b, n| once(k, || a.byte_add((a + n).addr() - a.addr()).store(b.load()));
    let distance: Body =
        |k, a, b, n| once(k, || (a + 2 * n).store((b.addr() - a.addr()).cast::<u32>()));
    for (device, f) in [own_length, distance].into_iter().flat_map(functions) {
        let [a, b, _] = neighbours(&device);
        f.call((&a, &b, 15)).unwrap();
        assert_leaves(f.call((&a, &b, 16)), "at byte 64 of the slice");
    }
}

/// NVRTC uses one of two equal pointers for both.
#[test]
fn slices_with_one_start_keep_their_own_ends() {
    let in_place: Body = |k, a, b, n| {
        once(k, || k.if_(a.addr().eq(b.addr()), || (b + n).store((a + 1).load())));
    };
    let reversed: Body = |k, a, b, n| {
        once(k, || k.if_(b.addr().eq(a.addr()), || (b + n).store((a + 1).load())));
    };
    for (device, f) in [in_place, reversed].into_iter().flat_map(functions) {
        let [long, _, all] = neighbours(&device);
        let short = long.slice(..2).unwrap();
        f.call((&short, &long, 15)).unwrap();
        assert_eq!(long.read().unwrap()[15], 17);
        assert_leaves(f.call((&short, &long, 16)), "at byte 64 of the slice");
        f.call((&all.slice(..2).unwrap(), &all, 63)).unwrap();
        assert_eq!(all.read().unwrap()[63], 1);
    }
}

#[test]
fn overlapping_slices_still_race() {
    let compiled = compile(|k| {
        let [a, b] = ["a", "b"].map(|name| k.param::<Ptr<u32>>(name));
        k.device_entry(Launch::new(1, 16), || {
            (a + k.thread_index()).store((b + k.thread_index()).load());
        });
    });
    let device = Device::simulator();
    let [a, _, all] = neighbours(&device);
    let outcome = load(&device, &compiled).call("f", (&a, &all.slice(24..40).unwrap()));
    assert_fails(outcome, "error[race]");
}

/// What NVRTC makes of `body`, for `n`. `a` and `b` are neighbouring arrays of 16 words.
fn in_cuda(body: &str) -> impl Fn(i32) -> Result<(), ptx_sim::Error> + use<> {
    let source = format!(
        r#"extern __shared__ __align__(1024) unsigned char a_bytes_64_to_128[];
        extern __shared__ __align__(1024) unsigned char b_bytes_128_to_192[];
        __device__ __noinline__ void set(int* p, int at) {{ p[at] = 1; }}
        extern "C" __global__ void f(int* out, int n) {{
            int* a = (int*)(a_bytes_64_to_128 + 64);
            int* b = (int*)(b_bytes_128_to_192 + 128);
            for (int i = 0; i < 16; i++) {{ a[i] = i; b[i] = -i; }}
            __syncthreads();
            {body}
            __syncthreads();
            *out = a[out[0]] + b[out[0]];
        }}"#
    );
    tests::tools();
    let ptx = ptx_toolkit::Nvrtc::find().unwrap().compile_to_ptx(&source, Target::Sm90).unwrap();
    move |n| {
        let mut device = ptx_sim::Device::new();
        let kernel = device.load(&ptx)?.kernel("f")?;
        let out = device.allocate::<i32>(1)?;
        let config = ptx_sim::LaunchConfig::new(1, 1).with_dynamic_shared_bytes(256);
        device.launch(&kernel, config, &[&out, &n]).map(drop)
    }
}

#[test]
fn nvrtc_s_code_is_held_to_arrays_of_dynamic_shared_memory() {
    for body in [
        "a[n] = 7;",
        "if (n == 15) a[15] = 7; else a[16] = 7;",
        "atomicAdd(a + n, 1);",
        "for (int i = 0; i <= n; i++) b[i & 15] += a[i];",
        "for (int* p = a; p != a + n + 1; p++) *p += 1;",
        "(n > 0 ? a : b)[n] = 7;",
        "set(b, 15); set(a, n);",
        r#"asm volatile("st.u32 [%0], 7;" :: "l"(a + n) : "memory");"#,
        r#"unsigned at = (unsigned)__cvta_generic_to_shared(a) + 4 * n;
           asm volatile("st.shared.u32 [%0], 7;" :: "r"(at ^ (at >> 3 & 4)) : "memory");"#,
    ] {
        let run = in_cuda(body);
        run(15).unwrap_or_else(|error| panic!("{body}: {error}"));
        let error = run(16).expect_err(body).to_string();
        assert!(error.contains("byte 64 of the array `a_bytes_64_to_128`"), "{body}: {error}");
    }
}
