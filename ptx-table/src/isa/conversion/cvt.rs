//! Conversions between types.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family =
    Family { name: "conversion", summary: "Conversions between types.", build: || vec![cvt()] };

const INTEGERS: [Modifier; 8] = [U8, U16, U32, U64, S8, S16, S32, S64];
const FLOATS: [Modifier; 4] = [F16, Bf16, F32, F64];

fn cvt() -> Entry {
    let mut e = Entry::new("cvt", Effect::Pure, "Converts a value to another type.");
    let rnd = e.optional("rnd", [Rn, Rz, Rm, Rp, Rni, Rzi, Rmi, Rpi]);
    e.flag(Ftz);
    e.flag(Sat);
    let d = e.required("dtype", [&INTEGERS[..], &FLOATS, &[F16x2, Bf16x2]].concat());
    let a = e.required("atype", [&INTEGERS[..], &FLOATS].concat());
    e.forbid(rnd & d.is(INTEGERS) & a.is(INTEGERS), "integers convert with no rounding");
    e.needs(d.is([Bf16, F16x2, Bf16x2]) | a.is([Bf16]), SM_80);
    e.operands([
        destination("d", d).allow(Allows::WIDER),
        source("a", a).allow(Allows::WIDER | Allows::SPECIAL),
        source("b", a).when(d.is([F16x2, Bf16x2])),
    ]);
    e
}
