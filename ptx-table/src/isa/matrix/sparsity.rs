//! Converting vectors between dense and structured-sparse form.

use super::fragment::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "sparsity",
    summary: "Conversions between dense and structured-sparse vectors.",
    names: &["spcompress", "spdecompress"],
    build: || vec![spcompress(), spdecompress()],
};

/// The entry, and its element size, index size, sparsity factor and repeat factor.
fn entry(name: &'static str, factors: &[Modifier], summary: &'static str) -> (Entry, [Slot; 4]) {
    let mut e = Entry::new(name, Effect::Pure, summary);
    let slots = [
        e.required("elemsize", [B8, B16]),
        e.required("idxsize", [B2, B4]),
        e.required("spfactor", factors.to_vec()),
        e.required("num", [X1, X2, X4, X8, X16, X32, X64]),
    ];
    e.available(only(&[Target::Sm107a]));
    (e, slots)
}

fn spcompress() -> Entry {
    let summary = "Keeps two of every four elements, and records which.";
    let (mut e, [elemsize, idxsize, _, num]) = entry("spcompress", &[Sp2Of4], summary);
    let metadata = |element, index: u16| num.map(|num| (count(num) * index).div_ceil(element));
    let metadata = elemsize.then(|ty| idxsize.then(|index| metadata(width(ty), width(index))));
    e.operands([
        destination("mdata", B32).vector(metadata),
        destination("cdata", B32).vector(num.map(count)),
        register("data", B32).vector(num.map(|num| 2 * count(num))),
        register("spdesc", B32),
    ]);
    e
}

/// How many elements of each group are kept, and how many the group has.
fn ratio(factor: Modifier) -> (u16, u16) {
    let group = factor.text().rsplit(':').next().and_then(|group| group.parse().ok());
    factor.number().zip(group).expect("a sparsity factor is `sp::kept:group`")
}

fn spdecompress() -> Entry {
    const FACTORS: [Modifier; 9] =
        [Sp1Of2, Sp1Of4, Sp1Of8, Sp1Of16, Sp2Of4, Sp2Of8, Sp2Of16, Sp4Of8, Sp4Of16];
    let summary = "Puts kept elements back in their places, with zeros between them.";
    let (mut e, [elemsize, idxsize, factor, num]) = entry("spdecompress", &FACTORS, summary);
    let kept = |factor| ratio(factor).0;
    let group = |factor| ratio(factor).1;

    e.forbid(
        elemsize.is([B16]) & factor.matches(|factor| kept(factor) == 4),
        "a group's kept elements must fit one register, and four `.b16` elements do not",
    );
    e.forbid(
        idxsize.is([B2]) & factor.matches(|factor| group(factor) > 4),
        "`.b2` indices reach groups of at most four elements",
    );
    e.forbid(
        elemsize.is([B8]) & factor.is([Sp1Of2]) & num.is([X1]),
        "the result must fill a register, and two `.b8` elements do not",
    );
    let group_of = |size| factor.matches(|factor| group(factor) == size);
    e.forbid(
        (num.is([X64]) & (group_of(16) | (group_of(8) & elemsize.is([B16]))))
            | (num.is([X32]) & group_of(16) & elemsize.is([B16])),
        "the result can have at most 128 registers",
    );

    let length = |size: Slot, elements: &dyn Fn(Modifier) -> u16| {
        let of = |bits: u16| num.map(|num| (bits * count(num)).div_ceil(32));
        size.then(|size| factor.then(|factor| of(width(size) * elements(factor))))
    };
    e.operands([
        destination("data", B32).vector(length(elemsize, &group)),
        register("mdata", B32).vector(length(idxsize, &kept)),
        register("cdata", B32).vector(length(elemsize, &kept)),
    ]);
    e
}
