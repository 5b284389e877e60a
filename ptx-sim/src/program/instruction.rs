//! What decoding makes of a statement.

use super::Operand;
use crate::fault::Outcome;
use crate::machine::{Lanes, Queue, Value, Warp};

type Body<T> = Box<dyn Fn(&mut Warp) -> Outcome<T> + Send + Sync>;

/// What a warp does at a statement.
///
/// The scheduler applies the guard. For an `.aligned` form it first gathers the warp's lanes, and
/// orders their accesses before and after.
pub(crate) enum Instruction {
    Run(Body<()>),
    /// Runs again and again, letting others run, until it returns true.
    Retry {
        waits_for: &'static str,
        attempt: Body<bool>,
    },
    /// Completes a queue's operations: all, or its closed groups but the newest so many.
    Wait {
        queue: Queue,
        newest: Option<u32>,
    },
}

impl Instruction {
    pub(crate) fn new(body: impl Fn(&mut Warp) -> Outcome + Send + Sync + 'static) -> Self {
        Self::Run(Box::new(body))
    }

    /// `waits_for` completes "waits for ..." in a deadlock's report.
    pub(crate) fn retry(
        waits_for: &'static str,
        attempt: impl Fn(&mut Warp) -> Outcome<bool> + Send + Sync + 'static,
    ) -> Self {
        Self::Retry { waits_for, attempt: Box::new(attempt) }
    }

    /// `d = f(a)`. This and its siblings call `f` for inactive lanes too, so it must not panic.
    pub(crate) fn map1<A: Value, D: Value>(
        [d, a]: [Operand; 2],
        f: impl Fn(A) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |warp| {
            let a = warp.read::<A>(a);
            let undefined = a.undefined.in_lanes(a.undefined.lanes());
            warp.write(d, &Lanes::from_fn(undefined, |lane| f(a[lane])));
            Ok(())
        })
    }

    pub(crate) fn map2<A: Value, B: Value, D: Value>(
        [d, a, b]: [Operand; 3],
        f: impl Fn(A, B) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |warp| {
            let (a, b) = (warp.read::<A>(a), warp.read::<B>(b));
            warp.write(d, &Lanes::from_fn(a.undefined | b.undefined, |lane| f(a[lane], b[lane])));
            Ok(())
        })
    }

    pub(crate) fn map3<A: Value, B: Value, C: Value, D: Value>(
        [d, a, b, c]: [Operand; 4],
        f: impl Fn(A, B, C) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |warp| {
            let (a, b, c) = (warp.read::<A>(a), warp.read::<B>(b), warp.read::<C>(c));
            let undefined = a.undefined | b.undefined | c.undefined;
            warp.write(d, &Lanes::from_fn(undefined, |lane| f(a[lane], b[lane], c[lane])));
            Ok(())
        })
    }
}
