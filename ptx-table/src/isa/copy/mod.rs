//! Asynchronous copies, and the tensor maps that steer some of them.

mod non_bulk;
mod parts;
mod tensor;
mod tensor_access;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[non_bulk::FAMILY, tensor::FAMILY];
