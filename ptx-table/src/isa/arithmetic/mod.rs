//! Arithmetic, comparison and logic, on integers and floats of every width.

mod addition;
mod bit_fields;
mod comparison;
mod division;
mod extremum;
mod logic;
mod multiplication;
mod numbers;
mod precision;
mod sign;
mod transcendental;
mod video;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[
    addition::FAMILY,
    multiplication::FAMILY,
    division::FAMILY,
    sign::FAMILY,
    extremum::FAMILY,
    transcendental::FAMILY,
    comparison::FAMILY,
    logic::FAMILY,
    bit_fields::FAMILY,
    video::FAMILY,
];
