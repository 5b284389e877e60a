//! What both back ends print for control flow, calls, names and line information.

use tir::prelude::*;
use tir::{B128, Version};

use crate::{compile, mistake, module, run};

#[test]
fn loops_take_the_same_turns_however_they_are_unrolled() {
    let unrolls = [Unroll::Auto, Unroll::Never, Unroll::By(3), Unroll::Full];
    let compiled = compile(Target::Sm80, 1, |k, data| {
        let stop = data.load().cast::<i32>();
        for (at, unroll) in (1..).zip(unrolls) {
            let mut digits = k.var(0_i32);
            k.for_(range(-3, 12).step(2).unroll(unroll), |i: Reg<i32>| {
                k.if_(i.eq(1), || k.continue_());
                k.break_if(i.gt(stop));
                k.for_(range(4, 4).unroll(unroll), |_: Reg<u32>| digits.set(0));
                k.if_else(i.lt(0), || digits.set(digits * 10 - i), || digits.set(digits * 10 + i));
            });
            k.while_(|| (digits % 10).ne(0), move || digits += 1);
            (data + at).store(digits.cast::<u64>());
        }
        k.if_(stop.eq(7), || k.return_(()));
        data.store(0);
    });
    assert_eq!(run(&compiled, 1, &[7, 0, 0, 0, 0]).0, [7, 31360, 31360, 31360, 31360]);
    assert_eq!(compiled.ptx().matches("setp.gt.s32").count(), 1 + 1 + 3 + 8);
}

#[test]
fn calls_pass_and_return_every_kind_of_value() {
    type All = (Reg<bool>, Reg<i8>, Reg<f16>, Reg<f64>, Reg<B128>, Ptr<u64, Shared>);
    let m = ModuleBuilder::new();
    // Recursion keeps it a real call.
    let echo = m.declare::<(Reg<u32>, All), (Reg<u32>, All)>("echo");
    m.define(echo, |k, (depth, all)| {
        k.if_(depth.eq(0), || k.return_((depth + 1, all)));
        let (below, all) = k.call(echo, (depth - 1, all));
        (below * depth, all)
    });
    m.exposed("test", |k| {
        let data = k.param::<Ptr<u64>>("data");
        k.device_entry(Launch::new(1, 1), || {
            let cell = k.shared::<u64>("cell", 1);
            let local = k.local::<u64>("local", 2) + 1;
            local.to_generic().store(77);
            cell.to_generic().to_space::<Shared>().store(local.load());
            let given =
                (k.var(true), k.var(-5_i8), k.var(f16::ONE), k.var(0.5), data.cast().load(), cell);
            let (factorial, (flag, byte, half, double, wide, cell)) =
                k.call(echo, (k.var(5), given));
            (data + 2).cast().store(wide);
            let words = [
                factorial.cast(),
                flag.cast(),
                byte.cast(),
                half.cast::<f32>().cast(),
                double.bitcast(),
                cell.load(),
            ];
            (4..).zip(words).for_each(|(at, word): (u32, Reg<u64>)| (data + at).store(word));
        });
    });
    let (data, _) = run(
        &m.finish().unwrap().compile(Target::Sm90).unwrap(),
        1,
        &[8, 9, 0, 0, 0, 0, 0, 0, 0, 0],
    );
    assert_eq!(data[2..], [8, 9, 120, 1, (-5_i64).cast_unsigned(), 1, 0.5_f64.to_bits(), 77]);
}

#[test]
fn names_and_formats_stay_names_and_text() {
    const HOSTILE: &str = "\"); asm(\"trap;\"); /* ??/ \\ é\n";
    let m = ModuleBuilder::new();
    let helpers = ["class", "r1", "printf", "a b", "a_b", "", HOSTILE]
        .map(|name| m.private(name, |_, x: Reg<u32>| x + 1));
    m.exposed("3 int", |k| {
        let data = k.param::<Ptr<u64>>("__global__");
        k.device_entry(Launch::new(1, 1), || {
            let arrays = ["float", "float", "%r0", HOSTILE].map(|name| k.shared::<u32>(name, 1));
            (0..).zip(arrays).for_each(|(value, array)| array.store(value));
            let count =
                helpers.iter().fold(arrays[1].load(), |count, &helper| k.call(helper, count));
            let values = (count, k.var(-3_i16), k.var(1.5_f32), data.load(), k.var(true));
            k.printf(&format!("{HOSTILE}%u %d %.2f %#llx %d 100%%"), values);
            k.assert(count.eq(8), HOSTILE);
        });
    });
    let module = m.finish().unwrap();
    assert_eq!(Module::parse(&module.to_string(), "text").unwrap(), module);
    let (_, printed) = run(&module.compile(Target::Sm80).unwrap().with_line_info(), 1, &[1 << 40]);
    assert_eq!(printed, format!("{HOSTILE}8 -3 1.50 0x10000000000 1 100%"));
}

#[test]
fn line_information_and_assertions_point_at_the_rust_source() {
    let line = line!() + 2;
    let compiled = compile(Target::Sm80, 1, |k, data| {
        ptx!(k, st.global.u64[data + 8], 1);
        k.assert(data.load().eq(1), "it is one");
    });
    assert!(!compiled.ptx().contains(".loc") && !compiled.cuda().contains("#line"));
    for binary in tests::assemble(&compiled.with_line_info()) {
        let mut device = ptx_sim::Device::new();
        let kernel = device.load(&binary.ptx).unwrap().kernel("test_kernel").unwrap();
        let faults = [1, 2].map(|length| {
            let buffer = device.upload(&vec![0_u64; length]).unwrap();
            device
                .launch(&kernel, ptx_sim::LaunchConfig::new(1, 1), &[&buffer])
                .unwrap_err()
                .to_string()
        });
        assert!(faults[0].contains(&format!("backends.rs:{line}")), "{}", faults[0]);
        assert!(
            faults[1].contains("it is one")
                && faults[1].contains(&format!("backends.rs:{}", line + 1)),
            "{}",
            faults[1]
        );
    }
}

#[test]
fn the_version_is_the_lowest_that_ptxas_takes() {
    type Body = fn(&Kernel, Ptr<u64>);
    let cases: [(Target, Version, &str, Body); 3] = [
        (
            Target::Sm75,
            Version::new(6, 5),
            "6.4",
            |k, _| ptx!(k, ldmatrix.sync.aligned.m8n8.x1.shared.b16 {k.reg::<u32>()}, [k.shared::<u32>("s", 32)]),
        ),
        (Target::Sm90, Version::new(8, 1), "8.0", |k, _| {
            _ = k.read_special(special::AGGR_SMEM_SIZE)
        }),
        (Target::Sm80, Version::new(8, 3), "8.2", |k, _| _ = k.var(B128::from(1))),
    ];
    for (target, version, earlier, body) in cases {
        let compiled = compile(target, 32, body);
        assert_eq!(compiled.version(), version);
        tests::assemble(&compiled);
        let older =
            compiled.ptx().replace(&format!(".version {version}"), &format!(".version {earlier}"));
        assert!(ptx_toolkit::Ptxas::find().unwrap().assemble(&older, target).is_err());
    }
}

#[test]
fn a_missing_instruction_names_the_targets_that_have_it() {
    let message = mistake(
        module(32, |k, _| _ = k.read_special(special::CLUSTERID_X)).unwrap().compile(Target::Sm80),
    );
    assert_eq!(message, "`%clusterid.x` is not on sm_80; it is on sm_90 and later");
}

#[test]
fn launch_attributes_and_parameters_reach_both_outputs() {
    let build = |launch: Launch| {
        let module = Module::build("f", |k| {
            let flag = k.param::<Reg<bool>>("flag");
            let map = k.param::<TensorMapPtr>("map");
            let byte = k.param::<Reg<u8>>("byte");
            k.device_entry(launch.shared_bytes(1024), || {
                ptx!(k, @flag prefetch.tensormap [map]);
                k.dynamic_shared::<u8>(1024).store(byte);
            });
        });
        module.unwrap().compile(Target::Sm90a).unwrap()
    };
    let bounded = build(Launch::new(2, 64).max_threads(128).min_blocks(3).cluster(2, 1, 1));
    for binary in tests::assemble(&bounded) {
        let directives = [
            ".maxntid 128",
            ".minnctapersm 3",
            ".reqnctapercluster 2, 1, 1",
            ".extern .shared .align 1024",
        ];
        assert!(
            directives.iter().all(|directive| binary.ptx.contains(directive)),
            "{}",
            binary.ptx
        );
        let kernel = ptx_sim::Device::new().load(&binary.ptx).unwrap().kernel("f_kernel").unwrap();
        assert_eq!(
            kernel.parameters().iter().map(|parameter| parameter.offset).collect::<Vec<_>>(),
            [0, 128, 256]
        );
    }
    assert!(
        tests::assemble(&build(Launch::new(1, 32).max_registers(40)))
            .iter()
            .all(|binary| binary.ptx.contains(".maxnreg 40"))
    );
}

#[test]
fn an_offset_is_not_a_new_helper_and_output_is_deterministic() {
    let build = || {
        compile(Target::Sm80, 1, |k, data| {
            (0..100).for_each(|at| ptx!(k, st.global.u64[data + 8 * at], at))
        })
    };
    let first = build();
    let second = std::thread::spawn(build).join().unwrap();
    assert_eq!(first.cuda().matches("asm").count(), 1);
    assert!(!first.cuda().contains("#include"));
    assert_eq!((first.cuda(), first.ptx()), (second.cuda(), second.ptx()));
    assert_eq!(run(&first, 1, &[0; 100]).0, Vec::from_iter(0..100));
}

#[test]
fn a_shared_pointer_is_widened_where_ptxas_wants_64_bits() {
    let compiled = compile(Target::Sm107a, 1, |k, data| {
        let large = k.reg::<bool>();
        let map = k.shared_aligned::<u8>("map", 128, 128);
        ptx!(k, tensormap.query.alloc_class_large.shared::cta.b1024 large, [map]);
        data.store(large.cast::<u64>());
    });
    assert_eq!(&Module::parse(&compiled.ir().to_string(), "text").unwrap(), compiled.ir());
    assert!(tests::assemble(&compiled).iter().all(|binary| binary.ptx.contains("tensormap.query")));
}

#[test]
fn an_index_is_widened_before_it_is_multiplied() {
    let compiled = compile(Target::Sm80, 1, |k, data| {
        let unsigned = k.var(0x8000_0001_u32);
        let signed = k.var(-0x4000_0000_i32);
        data.store((data + unsigned).addr() - data.addr());
        (data + 1).store(data.addr() - (data + signed).addr());
    });
    assert_eq!(run(&compiled, 1, &[0, 0]).0, [0x4_0000_0008, 0x2_0000_0000]);
}
