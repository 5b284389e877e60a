//! Facts about memory accesses and synchronisation that are easy to get wrong.

use ptx_table::Target::*;
use ptx_table::{Allows, Effect, Form, Leaf, Space, Target, Traits, Type, Value};

fn form(opcode: &str) -> &'static Form {
    Form::parse(opcode).unwrap_or_else(|error| panic!("{opcode}: {error}"))
}

/// The places called `name`, over all the signatures of `opcode`.
fn places(opcode: &str, name: &str) -> Vec<Leaf> {
    let leaves = form(opcode).signatures().iter().flat_map(|signature| &signature.leaves);
    let places: Vec<_> = leaves.copied().filter(|leaf| leaf.name == name).collect();
    assert!(!places.is_empty(), "`{opcode}` has no operand `{name}`");
    places
}

#[test]
fn what_ptxas_crashes_on_or_miscompiles_is_refused() {
    for (opcode, cause) in [
        ("red.async.release.sys.global.max.u32", "takes only `.add`"),
        ("ld.shared.v8.u16", "32-bit type"),
        ("ld.global.v4.f64.proxy::readonly", "256-bit"),
        ("cvta.local.u32", "`.u32`"),
    ] {
        let error = Form::parse(opcode).expect_err(opcode).to_string();
        assert!(error.contains(cause), "{opcode}: {error}");
    }
}

#[test]
fn versions_depend_on_combinations() {
    let cases: &[(&str, Target, Option<&str>)] = &[
        ("st.relaxed.gpu.b128", Sm75, Some("8.3")),
        ("st.relaxed.sys.b128", Sm75, Some("8.4")),
        ("st.mmio.relaxed.sys.u8", Sm80, Some("8.2")),
        ("st.mmio.release.sys.u8", Sm80, Some("9.3")),
        ("ld.volatile.local.f32", Sm80, Some("9.1")),
        ("ld.v4.u64", Sm90a, None),
        ("red.add.f32", Sm89, Some("7.8")),
        ("red.add.noftz.f32", Sm89, None),
        ("fence.mbarrier_init.release.cluster", Sm90, Some("8.0")),
        ("fence.release.cluster", Sm90, Some("8.6")),
        ("mbarrier.expect_tx.relaxed.cta.b64", Sm90, Some("8.0")),
        ("mbarrier.arrive.relaxed.cta.b64", Sm90, Some("8.6")),
        ("multimem.st.e5m2x4", Sm120a, Some("8.7")),
        ("multimem.st.e5m2x4", Sm120f, None),
    ];
    for &(opcode, target, expected) in cases {
        let version = form(opcode).availability().version_on(target);
        assert_eq!(version.map(|version| version.to_string()).as_deref(), expected, "{opcode}");
    }
}

#[test]
fn operands_take_what_ptxas_takes() {
    let [word, double] = [Type::B32, Type::B64].map(Value::Register);
    for (opcode, name, taken, refused) in [
        ("ld.v4.u32", "d", double, Value::Register(Type::B16)),
        ("ld.v8.u32", "d", word, double),
        ("st.v8.f32", "b", double, Value::Register(Type::B128)),
        ("atom.cas.b128", "c", Value::Register(Type::B128), Value::Integer(7)),
        ("atom.exch.b64", "a", Value::Symbol(Space::Shared), Value::Symbol(Space::Local)),
        ("st.L2::cache_hint.u8", "a", Value::Symbol(Space::Global), Value::Symbol(Space::Shared)),
        ("st.v2.f64", "b", double, Value::Register(Type::B128)),
        ("red.add.v2.f32", "a", Value::Symbol(Space::Global), Value::Symbol(Space::Shared)),
        ("prefetch.local.L1", "a", double, Value::Integer(64)),
        ("st.param.b32", "a", Value::Symbol(Space::Param), double),
        ("st.bulk.shared::cta", "a", word, Value::Symbol(Space::Shared)),
        ("multimem.st.async.release.gpu.s16", "b", word, Value::Register(Type::B128)),
        ("multimem.st.async.release.gpu.f32", "b", word, double),
        ("mbarrier.inval.b64", "addr", Value::Symbol(Space::Shared), Value::Symbol(Space::Global)),
        ("prefetch.L2", "a", Value::Symbol(Space::Global), Value::Symbol(Space::Local)),
        ("prefetch.local.L2", "a", Value::Symbol(Space::Local), Value::Symbol(Space::Global)),
        ("redux.sync.xor.b32", "src", word, Value::Register(Type::F32)),
        ("bar.sync", "b", Value::Integer(0), Value::Integer(48)),
        ("bar.arrive", "b", Value::Integer(96), Value::Integer(0)),
        ("mbarrier.init.b64", "count", Value::Integer((1 << 20) - 1), Value::Integer(1 << 20)),
        ("mbarrier.arrive.shared::cluster.b64", "state", Value::Sink, double),
        ("cvta.to.shared.u64", "a", Value::Pointer(Space::Generic), Value::Symbol(Space::Shared)),
    ] {
        let takes = |value| places(opcode, name).iter().any(|place| place.takes(value));
        assert!(takes(taken), "{opcode} refuses {taken} as `{name}`");
        assert!(!takes(refused), "{opcode} takes {refused} as `{name}`");
    }
}

#[test]
fn sinks_and_lone_braces_differ_between_instructions() {
    for (opcode, name, what, expected) in [
        ("ld.v2.b32", "d", Allows::SINK, true),
        ("ld.b32", "d", Allows::SINK, false),
        ("st.v4.b64", "b", Allows::SINK, true),
        ("st.v4.b32", "b", Allows::SINK, false),
        ("st.b32", "b", Allows::EITHER_BRACING, true),
        ("red.or.b32", "b", Allows::EITHER_BRACING, false),
    ] {
        assert_eq!(places(opcode, name)[0].allows.contains(what), expected, "{opcode}: {what:?}");
    }
}

#[test]
fn an_access_covers_its_whole_vector() {
    for (opcode, bytes) in [("ld.s8", 1), ("st.v8.f32", 32), ("atom.max.noftz.v4.f16", 8)] {
        assert_eq!(places(opcode, "a")[0].access, bytes, "{opcode}");
    }
}

#[test]
fn waits_order_memory_and_exchanges_are_collective() {
    for opcode in ["mbarrier.try_wait.parity.b64", "griddepcontrol.wait", "bar.warp.sync"] {
        assert_eq!(form(opcode).effect(), Effect::Memory, "{opcode}");
    }
    for opcode in ["activemask.b32", "elect.sync", "match.any.sync.b64", "barrier.red.or.pred"] {
        assert!(form(opcode).traits().contains(Traits::COLLECTIVE), "{opcode}");
    }
    assert!(form("bar.cta.sync").traits().contains(Traits::ALIGNED));
    assert!(!form("barrier.cta.sync").traits().contains(Traits::ALIGNED));
}
