//! Textures and surfaces.

mod fetch;
mod query;
mod surface;

use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[fetch::FAMILY, surface::FAMILY, query::FAMILY];

/// A texture, sampler or surface: its 64-bit handle, or the name of its variable.
fn handle(name: &'static str) -> Operand {
    register(name, U64).allow(Allows::HANDLE)
}

/// The length of a coordinate vector. The array index and the sample count in it, and three
/// elements are padded to four.
fn coordinate_count(geom: Slot) -> By<u16> {
    geom.map(|geom| match geom {
        Dim1 => 1,
        Dim2 | A1d => 2,
        _ => 4,
    })
}
