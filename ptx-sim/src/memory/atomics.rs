//! Atomic updates of global memory by clusters that run on several host threads.
//!
//! Clusters that meet only in relaxed atomics cannot race. But a sum of floats, and whatever an `atom`
//! returns, depend on the order of the updates. So all updates go to one view of memory, in the order
//! of their clusters, which is the order that they have on one host thread.
//!
//! An update whose result is unused is queued, and its cluster goes on. Any other waits for its
//! cluster's *turn*, which comes when all clusters before it have ended.
//!
//! # Invariants
//!
//! - The view holds the updates of all clusters before the turn, and of none after it.
//! - Clusters start in order, and a host thread has one at a time. So the cluster whose turn it is
//!   never waits.
//! - No other access reaches these bytes, or the attempt is given up when it ends.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use ptx_table::Space;

use super::{Headroom, Heap, Location, Overlay};
use crate::fault::Outcome;
use crate::machine::{Semantics, Transfer, WARP, Warp, World, lanes_of};
use crate::race::Scope;

/// So many updates may wait in one queue, and again in those of clusters that have ended.
const QUEUED: usize = 1 << 19;

/// An update of one element, which tells its thread nothing.
#[derive(Clone, Copy)]
pub(crate) struct Reduction {
    address: u64,
    operand: u64,
    /// The element's size in bytes.
    width: u8,
    /// Gives the new bits from the old ones and the operand.
    operation: fn(u64, u64) -> u64,
}

impl Reduction {
    fn apply(&self, element: &mut [u8]) {
        let new = (self.operation)(number(element), self.operand);
        element.copy_from_slice(&new.to_le_bytes()[..element.len()]);
    }
}

/// Up to eight bytes as a number.
#[inline]
pub(crate) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// What the host threads of an attempt share.
pub(crate) struct Atomics {
    ledger: Mutex<Ledger>,
    turn_has_passed: Condvar,
}

struct Ledger {
    view: Overlay,
    room: Headroom,
    turn: u32,
    /// The queues of the clusters that have ended before their turn.
    ended: BTreeMap<u32, Vec<Reduction>>,
    /// How many updates those have.
    queued: usize,
    /// How many host threads wait for a turn.
    sleepers: usize,
    /// Once the attempt is given up, no order matters, and no one waits.
    is_abandoned: bool,
}

impl Ledger {
    /// Changes the aligned `length` bytes at `address`, and says whether they are now different.
    fn update(
        &mut self,
        heap: &Heap,
        address: u64,
        length: usize,
        change: impl FnOnce(&mut [u8]),
    ) -> Outcome<bool> {
        let found = heap.find(address, length).expect("the bounds were checked at its issue");
        self.room.check()?;
        self.view.make_room(found, length, &mut self.room)?;
        Ok(self.view.update(found, length, &mut self.room, change))
    }

    fn apply(&mut self, heap: &Heap, queue: &mut Vec<Reduction>) -> Outcome {
        queue.drain(..).try_for_each(|reduction| {
            let Reduction { address, width, .. } = reduction;
            self.update(heap, address, width.into(), |element| reduction.apply(element)).map(drop)
        })
    }
}

impl Atomics {
    /// For so many host threads.
    pub(crate) fn new(threads: usize) -> Self {
        let ledger = Ledger {
            view: Overlay::default(),
            room: Headroom::new(threads),
            turn: 0,
            ended: BTreeMap::new(),
            queued: 0,
            sleepers: 0,
            is_abandoned: false,
        };
        Self { ledger: Mutex::new(ledger), turn_has_passed: Condvar::new() }
    }

    /// A panic on another host thread is passed on when that thread is joined.
    fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the turn of `cluster`, and applies its `queue`.
    fn take_turn(
        &self,
        cluster: u32,
        queue: &mut Vec<Reduction>,
        heap: &Heap,
    ) -> Outcome<MutexGuard<'_, Ledger>> {
        let mut ledger = self.lock();
        ledger.sleepers += 1;
        let is_early = |ledger: &mut Ledger| ledger.turn < cluster && !ledger.is_abandoned;
        ledger = self
            .turn_has_passed
            .wait_while(ledger, is_early)
            .unwrap_or_else(PoisonError::into_inner);
        ledger.sleepers -= 1;
        ledger.apply(heap, queue)?;
        Ok(ledger)
    }

    /// Takes what is left in the `queue` of a cluster that has ended.
    pub(crate) fn end_cluster(
        &self,
        cluster: u32,
        queue: &mut Vec<Reduction>,
        heap: &Heap,
    ) -> Outcome {
        let mut ledger = self.lock();
        if ledger.turn < cluster && ledger.queued + queue.len() <= QUEUED {
            ledger.queued += queue.len();
            ledger.ended.insert(cluster, std::mem::take(queue));
            return Ok(());
        }
        drop(ledger);
        let ledger = &mut *self.take_turn(cluster, queue, heap)?;
        ledger.turn = cluster + 1;
        while let Some(mut next) = ledger.ended.remove(&ledger.turn) {
            ledger.queued -= next.len();
            ledger.apply(heap, &mut next)?;
            ledger.turn += 1;
        }
        if ledger.sleepers > 0 {
            self.turn_has_passed.notify_all();
        }
        Ok(())
    }

    pub(crate) fn abandon(&self) {
        self.lock().is_abandoned = true;
        self.turn_has_passed.notify_all();
    }

    /// What all updates have made of memory, once every cluster has ended.
    pub(crate) fn take_view(&self) -> Overlay {
        std::mem::take(&mut self.lock().view)
    }
}

impl Warp<'_> {
    /// Whether the active lanes' updates of `length` bytes can go to the attempt's [`Atomics`]. They
    /// must order nothing, and be of bytes that this host thread has reached in no other way.
    pub(crate) fn meets_only_in_atomics(
        &mut self,
        space: Space,
        addresses: &[u64; WARP],
        length: usize,
        semantics: Semantics,
    ) -> bool {
        let is_relaxed =
            semantics.scope == Scope::Device && !semantics.acquires && !semantics.releases;
        let may_share = is_relaxed && self.world.atomics.is_some();
        let active = self.active;
        let is_apart = |lane: usize| {
            let address = addresses[lane];
            let at = self.locate_in_lane(lane, space, address, length);
            at.is_ok_and(|at| at == Location::global(address))
                && !self.has_fenced(lane)
                && self.simple_buffer(address, length).is_some_and(|found| {
                    !found.1.is_constant && !self.world.global.has_accessed(found, length)
                })
        };
        may_share && lanes_of(active).all(is_apart)
    }

    /// Queues each active lane's `operands`, which are elements of `width` bytes.
    pub(crate) fn queue_reductions(
        &mut self,
        addresses: &[u64; WARP],
        operands: &Transfer,
        width: usize,
        operation: fn(u64, u64) -> u64,
    ) -> Outcome {
        let World { reductions, headroom, changes, .. } = &mut *self.world;
        let length = reductions.len() + WARP * operands.length / width;
        headroom.take_growth(reductions.capacity(), length, size_of::<Reduction>())?;
        for lane in lanes_of(self.active) {
            let elements =
                (addresses[lane]..).step_by(width).zip(operands.bytes(lane).chunks(width));
            reductions.extend(elements.map(|(address, operand)| Reduction {
                address,
                operand: number(operand),
                width: width as u8,
                operation,
            }));
        }
        *changes += 1;
        match &self.world.atomics {
            Some(atomics) if length >= QUEUED => {
                let queue = &mut self.world.reductions;
                atomics.take_turn(self.cluster.index, queue, self.launch.heap).map(drop)
            }
            Some(_) | None => Ok(()),
        }
    }

    /// Waits for the cluster's turn, and lets each active lane `change` its `length` bytes.
    pub(crate) fn update_in_turn(
        &mut self,
        addresses: &[u64; WARP],
        length: usize,
        is_result_used: bool,
        mut change: impl FnMut(usize, &mut [u8]),
    ) -> Outcome {
        if is_result_used {
            lanes_of(self.active).for_each(|lane| self.poll(Location::global(addresses[lane])));
            self.world.polls_device = true;
        }
        let heap = self.launch.heap;
        let World { atomics, reductions, changes, .. } = &mut *self.world;
        let atomics = atomics.as_ref().expect("`meets_only_in_atomics` has found them");
        let mut ledger = atomics.take_turn(self.cluster.index, reductions, heap)?;
        lanes_of(self.active).try_for_each(|lane| {
            let changed =
                ledger.update(heap, addresses[lane], length, |bytes| change(lane, bytes))?;
            *changes += u64::from(changed);
            Ok(())
        })
    }
}
