//! Accesses to memory, and the addresses and cache policies that they take.

mod access;
mod address;
mod async_store;
mod atomic;
mod cache;
mod load_store;
mod multimem;

use super::Family;

pub(super) use access::space_availability;

pub(super) const FAMILIES: &[Family] = &[
    load_store::FAMILY,
    atomic::FAMILY,
    async_store::FAMILY,
    multimem::FAMILY,
    cache::FAMILY,
    address::FAMILY,
];
