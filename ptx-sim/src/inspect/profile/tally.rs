//! The counts of each operation, as they grow during a launch.

use std::cmp::Reverse;

use super::Counts;
use super::rules::{self, Phase, WAVEFRONT_BYTES};
use crate::fault::Site;
use crate::prelude::*;

/// What `ldmatrix` takes from each row, and how many rows it serves together.
const MATRIX_ROW_BYTES: usize = 16;
const MATRIX_ROWS: usize = WAVEFRONT_BYTES / MATRIX_ROW_BYTES;

/// What an access does to memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Touch {
    /// A load or a store.
    Plain,
    /// Each lane must see what the one before it left.
    Atomic,
}

#[derive(Clone, Copy, Default)]
pub(in crate::inspect) struct Tally {
    pub(in crate::inspect) counts: Counts,
    /// The phase with the most wavefronts, if one had several; of equals, the first cluster's first.
    pub(super) worst: Option<(Phase, Site)>,
}

/// One for each operation.
pub(in crate::inspect) struct Tallies(pub(super) Vec<Tally>);

impl Tallies {
    pub(in crate::inspect) fn new(operations: usize) -> Self {
        Self(vec![Tally::default(); operations])
    }

    pub(in crate::inspect) fn at(&mut self, pc: u32) -> &mut Tally {
        &mut self.0[pc as usize]
    }

    pub(in crate::inspect) fn add(&mut self, others: Self) {
        self.0.iter_mut().zip(&others.0).for_each(|(own, other)| own.add(other));
    }
}

impl Tally {
    pub(super) fn add(&mut self, other: &Self) {
        self.counts.add(&other.counts);
        other.worst.into_iter().for_each(|conflict| self.keep_worse(conflict));
    }

    fn keep_worse(&mut self, conflict: (Phase, Site)) {
        let badness = |(phase, site): (Phase, Site)| (phase.wavefronts, Reverse(site.cluster));
        if self.worst.is_none_or(|worst| badness(conflict) > badness(worst)) {
            self.worst = Some(conflict);
        }
    }

    pub(in crate::inspect) fn execute(&mut self, lanes: Mask) {
        self.counts.instructions += 1;
        self.counts.active_lanes += u64::from(lanes.count_ones());
    }

    fn add_phase(&mut self, warp: &Warp, phase: Phase) {
        self.counts.shared_wavefronts += u64::from(phase.wavefronts);
        self.counts.ideal_shared_wavefronts += 1;
        if phase.wavefronts > 1 {
            self.keep_worse((phase, warp.site()));
        }
    }

    fn add_sectors(&mut self, pieces: &mut dyn Iterator<Item = (Location, usize)>) {
        let [sectors, ideal] = rules::sectors(pieces);
        self.counts.global_sectors += sectors;
        self.counts.ideal_global_sectors += ideal;
    }

    /// `places` has each lane, in rising order, and where it accesses `bytes`.
    pub(in crate::inspect) fn access(
        &mut self,
        warp: &Warp,
        touch: Touch,
        places: &[(usize, Location)],
        bytes: usize,
    ) {
        self.add_sectors(&mut places.iter().map(|&(_, at)| (at, bytes)));
        let is_shared = |(_, at): &(_, Location)| matches!(at.region, Region::Shared(_));
        let shared = Vec::from_iter(places.iter().copied().filter(is_shared));
        let shares_words = touch == Touch::Plain;
        let is_broadcast = shares_words && shared.iter().all(|&(_, at)| at == shared[0].1);
        let together = if is_broadcast { WARP } else { (WAVEFRONT_BYTES / bytes).min(WARP) };
        for phase in shared.chunk_by(|(a, _), (b, _)| a / together == b / together) {
            self.add_phase(warp, rules::phase(phase, bytes, shares_words));
        }
    }

    /// Row `i` stands for lane `i`, which is the one that gives `ldmatrix` its address.
    pub(in crate::inspect) fn matrix(&mut self, warp: &Warp, rows: &[Location], bytes: usize) {
        self.add_sectors(&mut rows.iter().map(|&at| (at, bytes)));
        if !matches!(rows[0].region, Region::Shared(_)) {
            return;
        }
        for column in (0..bytes as u64).step_by(MATRIX_ROW_BYTES) {
            let places = Vec::from_iter(rows.iter().map(|at| at.plus(column)).enumerate());
            for phase in places.chunks(MATRIX_ROWS) {
                self.add_phase(warp, rules::phase(phase, bytes.min(MATRIX_ROW_BYTES), true));
            }
        }
    }

    pub(in crate::inspect) fn copy(
        &mut self,
        bytes: u64,
        pieces: &mut dyn Iterator<Item = (Location, usize)>,
    ) {
        self.counts.bytes_copied += bytes;
        self.add_sectors(pieces);
    }
}
