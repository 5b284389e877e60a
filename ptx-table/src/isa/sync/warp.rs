//! Exchanges among the lanes of a warp.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "warp",
    summary: "Exchanges among the lanes of a warp.",
    names: &["shfl", "vote", "match", "activemask", "redux", "elect"],
    build: || vec![shfl(), vote(), match_(), activemask(), redux(), elect()],
};

fn shfl() -> Entry {
    let mut e = Entry::new("shfl", Effect::Collective, "Reads a register of another lane.");
    e.fixed([Sync]);
    e.required("mode", [Up, Down, Bfly, Idx]);
    e.fixed([B32]);
    e.operands([
        pair(destination("d", B32), destination("p", Pred).allow(Allows::SINK).optional()),
        source("a", B32),
        source("b", B32).sensibly(Range::between(0, 31)),
        source("c", B32),
        membermask(),
    ]);
    e
}

fn vote() -> Entry {
    let mut e = Entry::new("vote", Effect::Collective, "Combines a predicate across lanes.");
    e.fixed([Sync]);
    let mode = e.required("mode", [All, Any, Uni, Ballot]);
    let ty = e.required("type", [Pred, B32]);
    e.together(mode.is([Ballot]), ty.is([B32]), "`.ballot` takes `.b32`, and the others `.pred`");
    e.operands([destination("d", ty), source("a", Pred).allow(Allows::NOT), membermask()]);
    e
}

fn match_() -> Entry {
    let mut e =
        Entry::new("match", Effect::Collective, "Finds the lanes that hold the same value.");
    let mode = e.required("mode", [Any, All]);
    e.fixed([Sync]);
    let ty = e.required("type", [B32, B64]);
    let all = mode.is([All]);
    let d = destination("d", U32).allow_when(all, Allows::SINK);
    let p = destination("p", Pred).allow(Allows::SINK).when(all).optional();
    e.operands([pair(d, p), source("a", ty), membermask()]);
    e
}

fn activemask() -> Entry {
    let mut e = Entry::new("activemask", Effect::Collective, "Finds the lanes that execute it.");
    e.fixed([B32]);
    e.operands([destination("d", B32)]);
    e
}

fn redux() -> Entry {
    let mut e = Entry::new("redux", Effect::Collective, "Reduces a value across lanes.");
    e.fixed([Sync]);
    let op = e.required("op", [Add, Min, Max, And, Or, Xor]);
    let abs = e.flag(Abs);
    let nan = e.optional("nan", [NaN]);
    let ty = e.required("type", [U32, S32, B32, F32]);
    let float = ty.is([F32]);
    e.together(
        op.is([And, Or, Xor]),
        ty.is([B32]),
        "`.and`, `.or` and `.xor` take `.b32`, and no other operation does",
    );
    e.require(float, op.is([Min, Max]), "only `.min` and `.max` take `.f32`");
    e.require(abs | nan, float, "`.abs` and `.NaN` need `.f32`");
    e.available(SM_80);
    e.needs(float, SM_100F);
    // Unlike elsewhere, `.b32` takes no float register.
    let value = ty.is([B32]).choose(Type::U32, ty);
    e.operands([destination("dst", value), source("src", value), membermask()]);
    e
}

fn elect() -> Entry {
    let mut e = Entry::new("elect", Effect::Collective, "Chooses one lane as the leader.");
    e.has(Traits::ELECTS);
    e.fixed([Sync]);
    e.available(SM_90.since(8, 0));
    let leader = pair(destination("d", U32).allow(Allows::SINK), destination("p", Pred));
    e.operands([leader, membermask()]);
    e
}

fn membermask() -> Operand {
    source("membermask", U32)
}
