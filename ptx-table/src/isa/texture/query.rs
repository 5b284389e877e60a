//! Questions about a texture, a sampler or a surface.

use super::handle;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "image_query",
    summary: "Questions about a texture, a sampler or a surface.",
    names: &["txq", "suq", "istypep"],
    build: || vec![txq(), suq(), istypep()],
};

const EXTENTS: [Modifier; 3] = [Width, Height, Depth];
const FORMAT: [Modifier; 3] = [ChannelDataType, ChannelOrder, ArraySize];

fn txq() -> Entry {
    let mut e = Entry::new("txq", Effect::Memory, "Reads an attribute of a texture or a sampler.");
    let texture = [NormalizedCoords, NumMipmapLevels, NumSamples];
    let sampler = [ForceUnnormalizedCoords, FilterMode, AddrMode0, AddrMode1, AddrMode2];
    let level = e.flag(Level);
    e.pin();
    let query = e.required("query", [&EXTENTS[..], &FORMAT, &texture, &sampler].concat());
    e.fixed([B32]);
    e.require(level, query.is(EXTENTS), "`txq.level` asks for `.width`, `.height` or `.depth`");
    e.has(Traits::LOADS);
    e.operands([destination("d", B32), bracket([handle("a")]), source("lod", S32).when(level)]);
    e
}

fn suq() -> Entry {
    let mut e = Entry::new("suq", Effect::Memory, "Reads an attribute of a surface.");
    e.required("query", [&EXTENTS[..], &FORMAT, &[MemoryLayout]].concat());
    e.fixed([B32]);
    e.has(Traits::LOADS);
    e.operands([destination("d", B32), bracket([handle("a")])]);
    e
}

fn istypep() -> Entry {
    let summary = "Tests whether a handle is a texture, a sampler or a surface.";
    let mut e = Entry::new("istypep", Effect::Pure, summary);
    e.required("type", [Texref, Samplerref, Surfref]);
    e.operands([destination("p", Pred), source("a", U64)]);
    e
}
