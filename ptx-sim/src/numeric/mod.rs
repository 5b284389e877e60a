//! Floating-point instructions and conversions, bit for bit.
//!
//! Where the manual leaves a NaN unspecified and no recording shows it, it is the canonical one.
//! Approximate instructions give the correctly rounded result, which is within every bound.

mod arithmetic;
mod atomic;
mod compare;
mod convert;
mod exact;
mod format;
mod host;
mod integer;
mod native;
mod packed;

pub(crate) use arithmetic::{Extremum, OOB_NAN};
pub(crate) use atomic::atomic;
pub(crate) use exact::Exact;
pub(crate) use format::{Format, Rounding, decode_ue8m0, power_of_two};
pub(crate) use host::vectorized;
pub(crate) use packed::{read_bits, write_bits};
use ptx_table::ModifierClass;

use crate::prelude::*;

const fn arithmetic(name: &'static str) -> Model {
    Model::new(name, arithmetic::decode).when(is_float)
}

const APPROXIMATE: &str =
    "approximate forms are correctly rounded, so hardware may differ in the last bits";

pub(crate) static MODELS: &[Model] = &[
    arithmetic("add"),
    arithmetic("sub"),
    arithmetic("mul"),
    arithmetic("mad"),
    Model::new("fma", arithmetic::decode),
    arithmetic("div").note(APPROXIMATE),
    arithmetic("abs"),
    arithmetic("neg"),
    arithmetic("copysign"),
    arithmetic("min"),
    arithmetic("max"),
    arithmetic("rcp").note(APPROXIMATE),
    arithmetic("sqrt").note(APPROXIMATE),
    arithmetic("rsqrt").note(APPROXIMATE),
    arithmetic("sin").note(APPROXIMATE),
    arithmetic("cos").note(APPROXIMATE),
    arithmetic("lg2").note(APPROXIMATE),
    arithmetic("ex2").note(APPROXIMATE),
    arithmetic("tanh").note(APPROXIMATE),
    Model::new("setp", compare::setp).when(is_float),
    Model::new("set", compare::set).when(is_float),
    Model::new("testp", compare::testp),
    Model::new("cvt", convert::decode),
    Model::new("cvt.pack", integer::pack),
];

/// Whether the form's last type, which is that of a source, holds floating-point numbers.
fn is_float(form: &Form) -> bool {
    form.modifiers_of(ModifierClass::Type).last().and_then(Format::of).is_some()
}
