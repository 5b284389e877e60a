//! Tensor cores: matrix multiplies by a warp, by a warpgroup and out of tensor memory.

mod fragment;
mod mma;
mod movement;
mod sparsity;
mod tcgen05;
mod wgmma;
mod wmma;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[
    wmma::FAMILY,
    mma::FAMILY,
    movement::FAMILY,
    sparsity::FAMILY,
    wgmma::FAMILY,
    tcgen05::allocation::FAMILY,
    tcgen05::movement::FAMILY,
    tcgen05::mma::FAMILY,
    tcgen05::synchronization::FAMILY,
];
