//! Matrix instructions of a warp, and the matrices and layouts that the asynchronous units share.
//!
//! A multiply decodes its operands into dense matrices of `f64`, in which every product is exact.
//! The manual leaves the order and rounding of the sums open; `tensor_core` follows the hardware.

mod dense;
mod element;
mod fragment;
mod mma;
mod movement;
mod sparse;
mod tensor_core;
mod tile;

pub(crate) use dense::{Matrix, Product};
pub(crate) use element::Element;
pub(crate) use fragment::Fragment;
pub(crate) use movement::owner;
use ptx_table::MatrixShape;
pub(crate) use sparse::{Metadata, Sparsity};
pub(crate) use tile::Tile;

use crate::prelude::*;

const OWN_LAYOUT: &str = "fragments are laid out as for `mma`";

pub(crate) static MODELS: &[Model] = &[
    Model::new("mma", mma::decode),
    Model::new("wmma.mma", mma::decode),
    Model::new("wmma.load.a", movement::wmma).note(OWN_LAYOUT),
    Model::new("wmma.load.b", movement::wmma).note(OWN_LAYOUT),
    Model::new("wmma.load.c", movement::wmma).note(OWN_LAYOUT),
    Model::new("wmma.store.d", movement::wmma).note(OWN_LAYOUT),
    Model::new("ldmatrix", movement::ldmatrix),
    Model::new("stmatrix", movement::stmatrix),
    Model::new("movmatrix", movement::movmatrix),
];

/// Takes the shape, as M, N and K.
pub(crate) fn take_shape(decoder: &mut Decoder) -> Decoded<[usize; 3]> {
    let shape = decoder.take_map(Modifier::matrix_shape);
    let MatrixShape { m, n, k } =
        shape.ok_or_else(|| decoder.unmodelled("a form without a shape"))?;
    Ok([m, n, k].map(usize::from))
}
