//! Asynchronous copies, and the tensor maps that steer some of them.

mod bulk;
mod bulk_reduce;
mod fabric;
mod non_bulk;
mod parts;
mod priority;
mod tensor;
mod tensor_access;
mod tensor_map;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[
    non_bulk::FAMILY,
    bulk::FAMILY,
    bulk_reduce::FAMILY,
    tensor::FAMILY,
    tensor_map::FAMILY,
    priority::FAMILY,
    fabric::FAMILY,
];
