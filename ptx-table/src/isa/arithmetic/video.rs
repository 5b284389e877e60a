//! Video instructions: arithmetic on selected bytes and half-words of 32-bit registers.

use super::comparison::ORDERED;
use super::numbers::pure;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "video",
    summary: "Arithmetic on selected bytes and half-words of 32-bit registers.",
    names: &[
        "vadd",
        "vsub",
        "vabsdiff",
        "vmin",
        "vmax",
        "vshl",
        "vshr",
        "vmad",
        "vset",
        "vadd2",
        "vsub2",
        "vavrg2",
        "vabsdiff2",
        "vmin2",
        "vmax2",
        "vset2",
        "vadd4",
        "vsub4",
        "vavrg4",
        "vabsdiff4",
        "vmin4",
        "vmax4",
        "vset4",
    ],
    build: || {
        vec![
            scalar("vadd", "Adds selected parts of two registers."),
            scalar("vsub", "Subtracts selected parts of two registers."),
            scalar("vabsdiff", "Gives the absolute difference of selected parts."),
            scalar("vmin", "Gives the lesser of two selected parts."),
            scalar("vmax", "Gives the greater of two selected parts."),
            shift("vshl", "Shifts a selected part left."),
            shift("vshr", "Shifts a selected part right."),
            vmad(),
            vset(),
            HALF_WORDS.arithmetic("vadd2", "Adds two pairs of half-words."),
            HALF_WORDS.arithmetic("vsub2", "Subtracts two pairs of half-words."),
            HALF_WORDS.arithmetic("vavrg2", "Averages two pairs of half-words."),
            HALF_WORDS.arithmetic("vabsdiff2", "Gives the absolute differences of half-words."),
            HALF_WORDS.arithmetic("vmin2", "Gives the lesser of each pair of half-words."),
            HALF_WORDS.arithmetic("vmax2", "Gives the greater of each pair of half-words."),
            HALF_WORDS.comparison("vset2", "Compares two pairs of half-words."),
            BYTES.arithmetic("vadd4", "Adds four pairs of bytes."),
            BYTES.arithmetic("vsub4", "Subtracts four pairs of bytes."),
            BYTES.arithmetic("vavrg4", "Averages four pairs of bytes."),
            BYTES.arithmetic("vabsdiff4", "Gives the absolute differences of bytes."),
            BYTES.arithmetic("vmin4", "Gives the lesser of each pair of bytes."),
            BYTES.arithmetic("vmax4", "Gives the greater of each pair of bytes."),
            BYTES.comparison("vset4", "Compares four pairs of bytes."),
        ]
    },
};

fn signedness(e: &mut Entry, name: &'static str) -> Slot {
    e.required(name, [U32, S32])
}

/// `.dtype.atype.btype`, as the types of `d`, `a` and `b`.
fn arithmetic_types(e: &mut Entry) -> [By<Type>; 3] {
    ["dtype", "atype", "btype"].map(|name| signedness(e, name).into())
}

/// `.atype.btype.cmp`, as the types of `d`, `a` and `b`.
fn comparison_types(e: &mut Entry) -> [By<Type>; 3] {
    let types = [U32.into(), signedness(e, "atype").into(), signedness(e, "btype").into()];
    e.required("cmp", ORDERED);
    types
}

fn part(name: &'static str, ty: By<Type>) -> Operand {
    source(name, ty).selecting(Selectors::Part)
}

/// Ends a scalar entry, whose result may be combined with `c` or merged into a part of it.
fn combined_or_merged(mut e: Entry, [d, a, b]: [By<Type>; 3]) -> Entry {
    let secondary = e.optional("op2", [Add, Min, Max]);
    let whole = destination("d", d);
    let a = part("a", a);
    let b = part("b", b);
    let c = source("c", d);
    e.operands([whole.clone(), a.clone(), b.clone(), c.clone().when(secondary)]);
    e.operands_when(!secondary, [whole.always_selecting(Selectors::Part), a, b, c]);
    e
}

fn scalar(name: &'static str, summary: &'static str) -> Entry {
    let mut e = pure(name, summary);
    let types = arithmetic_types(&mut e);
    e.flag(Sat);
    combined_or_merged(e, types)
}

fn shift(name: &'static str, summary: &'static str) -> Entry {
    let mut e = pure(name, summary);
    let (d, a) = (signedness(&mut e, "dtype"), signedness(&mut e, "atype"));
    let b = e.required("btype", [U32]);
    e.flag(Sat);
    e.required("mode", [Clamp, Wrap]);
    combined_or_merged(e, [d, a, b].map(By::from))
}

fn vset() -> Entry {
    let mut e = pure("vset", "Compares two selected parts.");
    let types = comparison_types(&mut e);
    combined_or_merged(e, types)
}

fn vmad() -> Entry {
    let mut e = pure("vmad", "Multiplies two selected parts and adds `c`.");
    let [d, a, b] = arithmetic_types(&mut e);
    let plus_one = e.flag(Po);
    e.flag(Sat);
    e.optional("scale", [Shr7, Shr15]);
    let sources = [part("a", a), part("b", b), source("c", d)];
    let signed = sources.map(|source| source.allow_when(!plus_one, Allows::MINUS));
    e.operands([destination("d", d)].into_iter().chain(signed));
    e
}

/// How the instructions that work on several lanes of a register select them.
struct Lanes {
    mask: Selectors,
    sources: Selectors,
}

const HALF_WORDS: Lanes = Lanes { mask: Selectors::HalfMask, sources: Selectors::HalfSources };
const BYTES: Lanes = Lanes { mask: Selectors::ByteMask, sources: Selectors::ByteSources };

impl Lanes {
    fn arithmetic(&self, name: &'static str, summary: &'static str) -> Entry {
        let mut e = pure(name, summary);
        let types = arithmetic_types(&mut e);
        let sat = e.flag(Sat);
        let add = e.flag(Add);
        e.forbid(sat & add, "`.sat` and `.add` cannot go together");
        e.operands(self.operands(types));
        e
    }

    fn comparison(&self, name: &'static str, summary: &'static str) -> Entry {
        let mut e = pure(name, summary);
        let types = comparison_types(&mut e);
        e.flag(Add);
        e.operands(self.operands(types));
        e
    }

    fn operands(&self, [d, a, b]: [By<Type>; 3]) -> [Operand; 4] {
        [
            destination("d", d).selecting(self.mask),
            register("a", a).selecting(self.sources),
            register("b", b).selecting(self.sources),
            register("c", d),
        ]
    }
}
