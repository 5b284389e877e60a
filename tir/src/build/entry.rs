//! The open `device_entry`, whose launch the library reads and adds to.

use std::ops::Range;

use super::Kernel;
use super::kernel::Draft;
use crate::ir::{Attributes, AttributesId, Axis, LAUNCH_OPERANDS, Operand, Site};
use crate::{Finding, FindingKind};

pub(super) struct OpenEntry {
    /// Where the launch's operands start in the arena.
    operands: usize,
    attributes: AttributesId,
    /// The arrays from this one on were declared inside.
    first_array: usize,
    /// The dynamic shared memory that the author asked for, once a pool has added to it.
    declared_bytes: Option<u32>,
    /// The axes that have had a scope, which decides an extent that the launch leaves at 1.
    scoped: Vec<Axis>,
    /// Where the library first relied on the block having one dimension.
    taken_as_flat: Option<Site>,
}

impl Draft {
    /// Notes that the last statement opened a `device_entry`, and returns any that was open.
    pub(super) fn begin_entry(&mut self, attributes: AttributesId) -> Option<OpenEntry> {
        self.entry.replace(OpenEntry {
            operands: self.function.arena.len() - LAUNCH_OPERANDS,
            attributes,
            first_array: self.function.arrays.len(),
            declared_bytes: None,
            scoped: Vec::new(),
            taken_as_flat: None,
        })
    }

    /// Keeps the author's own dynamic shared memory out of the bytes that a pool took.
    pub(super) fn end_entry(&mut self, outer: Option<OpenEntry>) {
        let Some(entry) = std::mem::replace(&mut self.entry, outer) else { return };
        let Some(bytes @ 1..) = entry.declared_bytes else { return };
        for array in &mut self.function.arrays[entry.first_array..] {
            if array.length.is_none() {
                array.part.get_or_insert(0..bytes);
            }
        }
    }
}

impl Kernel {
    /// The block's extents in the open `device_entry`, each if it is a constant.
    pub(crate) fn block_extents(&self) -> [Option<u32>; 3] {
        let draft = self.draft();
        [Axis::ThreadX, Axis::ThreadY, Axis::ThreadZ].map(|axis| {
            let entry = draft.entry.as_ref()?;
            let bits = draft.function.arena[entry.operands + axis as usize].bits()?;
            (bits != 1 || !entry.scoped.contains(&axis)).then_some(bits as u32)
        })
    }

    /// Whether the block has one dimension. If so, no later scope may give it another.
    #[track_caller]
    pub(crate) fn relies_on_flat_block(&self) -> bool {
        let is_flat = matches!(self.block_extents(), [_, Some(1), Some(1)]);
        if let Some(entry) = self.draft().entry.as_mut().filter(|_| is_flat) {
            entry.taken_as_flat.get_or_insert(Site::caller());
        }
        is_flat
    }

    /// Whether something [relies](Self::relies_on_flat_block) on the block's one dimension already.
    pub(crate) fn is_known_flat(&self) -> bool {
        self.draft().entry.as_ref().is_some_and(|entry| entry.taken_as_flat.is_some())
    }

    /// Notes a scope on `axis` that may have more than one turn.
    #[track_caller]
    pub(super) fn note_scope(&self, axis: Axis) {
        let draft = &mut *self.draft();
        let Some(entry) = draft.entry.as_mut().filter(|entry| !entry.scoped.contains(&axis)) else {
            return;
        };
        entry.scoped.push(axis);
        if let (Axis::ThreadY | Axis::ThreadZ, Some(earlier)) = (axis, entry.taken_as_flat) {
            let message =
                "this scope gives the block a dimension that it lacked when warps were counted";
            draft.findings.push(
                Finding::new(FindingKind::Scope, Site::caller().locate(""), message)
                    .related(earlier.locate(""), "they are counted here")
                    .help("give the `Launch` the block's whole shape"),
            );
        }
    }

    /// The threads in a block of the open `device_entry`, if they are a constant.
    pub(crate) fn block_threads(&self) -> Option<u64> {
        let mut extents = self.block_extents().into_iter();
        extents.try_fold(1_u64, |all, one| Some(all.saturating_mul(one?.into())))
    }

    /// Lets `change` at the attributes of the open `device_entry`, if there is one.
    pub(crate) fn with_attributes<R>(
        &self,
        change: impl FnOnce(&mut Attributes) -> R,
    ) -> Option<R> {
        let mut draft = self.draft();
        let id = draft.entry.as_ref()?.attributes;
        Some(change(&mut draft.function.attributes[id.index()]))
    }

    /// Grows the dynamic shared memory of the open `device_entry`, and returns the new bytes.
    /// `None` if there is no such scope, or if the host computes its size.
    pub(crate) fn grow_dynamic_shared(&self, bytes: u64, align: u32) -> Option<Range<u32>> {
        let draft = &mut *self.draft();
        let entry = draft.entry.as_mut()?;
        let size = &mut draft.function.arena[entry.operands + LAUNCH_OPERANDS - 1];
        // No target has this much, so a saturated size is refused with the kernel.
        let saturated = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
        let before = size.bits()?;
        entry.declared_bytes.get_or_insert(saturated(before));
        let start = before.next_multiple_of(align.into());
        let end = saturated(start.saturating_add(bytes));
        *size = Operand::Integer(end.into());
        Some(saturated(start)..end)
    }
}
