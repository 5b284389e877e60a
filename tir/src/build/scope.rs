//! GPU scopes, and where a thread is within them.

use ptx_stubs::typing::Term;
use ptx_stubs::{Data, Scalar, Special, special};

use super::blocks::Owner;
use super::register::Source;
use super::{Kernel, Reg, Value, Variable};
use crate::ir::{Attributes, Axis, Op};

/// The size of a grid or a block: one extent, or a tuple of two or three. Each is a `u32`
/// constant, or a register that the host part computed.
pub trait Extents {
    #[doc(hidden)]
    fn extents(self) -> [Source; 3];
}

impl Extents for u32 {
    fn extents(self) -> [Source; 3] {
        (self, 1).extents()
    }
}

impl Extents for Reg<u32> {
    fn extents(self) -> [Source; 3] {
        (self, 1).extents()
    }
}

impl<X: Value<u32>, Y: Value<u32>> Extents for (X, Y) {
    fn extents(self) -> [Source; 3] {
        (self.0, self.1, 1).extents()
    }
}

impl<X: Value<u32>, Y: Value<u32>, Z: Value<u32>> Extents for (X, Y, Z) {
    fn extents(self) -> [Source; 3] {
        [self.0.source(), self.1.source(), self.2.source()]
    }
}

/// How the device part of a function is launched.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Launch {
    grid: [Source; 3],
    block: [Source; 3],
    shared_bytes: Source,
    attributes: Attributes,
}

impl Launch {
    /// A grid of `grid` blocks, of `block` threads each. A constant block is also the launch bound.
    pub fn new(grid: impl Extents, block: impl Extents) -> Self {
        Self {
            grid: grid.extents(),
            block: block.extents(),
            shared_bytes: 0_u32.source(),
            attributes: Attributes::default(),
        }
    }

    /// The size of the [dynamic shared memory](Kernel::dynamic_shared).
    pub fn shared_bytes(self, bytes: impl Value<u32>) -> Self {
        Self { shared_bytes: bytes.source(), ..self }
    }

    /// Groups the blocks into clusters of this shape.
    pub fn cluster(mut self, x: u32, y: u32, z: u32) -> Self {
        self.attributes.cluster = Some([x, y, z]);
        self
    }

    /// Promises that a block has at most this many threads.
    pub fn max_threads(mut self, threads: u32) -> Self {
        self.attributes.max_threads = Some(threads);
        self
    }

    /// Asks that this many blocks fit on a multiprocessor at once.
    pub fn min_blocks(mut self, blocks: u32) -> Self {
        self.attributes.min_blocks = Some(blocks);
        self
    }

    /// Limits each thread's registers.
    pub fn max_registers(mut self, registers: u32) -> Self {
        self.attributes.max_registers = Some(registers);
        self
    }

    /// Lets the kernel start before the stream's previous one ends, as `griddepcontrol` directs.
    pub fn programmatic(mut self) -> Self {
        self.attributes.programmatic = true;
        self
    }
}

impl Kernel {
    /// Opens GPU scope: what `body` writes becomes a kernel, and what is outside runs on the host.
    /// The host's registers that `body` reads are passed to it by value.
    #[track_caller]
    pub fn device_entry(&self, launch: Launch, body: impl FnOnce()) {
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, attributes } = launch;
        let attributes = self.draft().function.add_attributes(attributes);
        let operands = [gx, gy, gz, bx, by, bz, shared_bytes];
        self.open(Op::DeviceEntry(attributes), &operands, Owner::Author);
        let outer = self.draft().begin_entry(attributes);
        body();
        self.draft().end_entry(outer);
        self.close();
    }

    #[track_caller]
    fn indexed_scope(&self, op: Op, bounds: &[Source], body: impl FnOnce(Reg<u32>)) {
        let has_one_turn = match *bounds {
            [Source::Constant(_, end)] => end == 1,
            [Source::Constant(_, start), Source::Constant(_, end)] => end == start + 1,
            _ => false,
        };
        if !has_one_turn && let Op::ThreadExtent(axis) | Op::ThreadLoop(axis) = op {
            self.note_scope(axis);
        }
        let index = self.reg::<u32>();
        self.open(op, &[&[index.as_source()], bounds].concat(), Owner::Author);
        body(index);
        self.close();
    }

    /// Opens GPU scope if none is open, and sets the launch's extent along `axis`. `body` gets the
    /// index along it. Scopes on one axis have one extent, and do not nest.
    #[track_caller]
    pub fn thread_extent(&self, axis: Axis, extent: impl Value<u32>, body: impl FnOnce(Reg<u32>)) {
        self.indexed_scope(Op::ThreadExtent(axis), &[extent.source()], body);
    }

    /// A loop from `start` to `end` whose turns are the threads or blocks along `axis`. It opens GPU
    /// scope if none is open.
    #[track_caller]
    pub fn thread_loop(
        &self,
        axis: Axis,
        start: impl Value<u32>,
        end: impl Value<u32>,
        body: impl FnOnce(Reg<u32>),
    ) {
        self.indexed_scope(Op::ThreadLoop(axis), &[start.source(), end.source()], body);
    }

    /// Has each thread play `extent` threads, one after another, unrolled if `extent` is a constant.
    /// It opens GPU scope if none is open. Barriers and collectives inside join real threads only.
    #[track_caller]
    pub fn virtual_thread(&self, extent: impl Value<u32>, body: impl FnOnce(Reg<u32>)) {
        self.indexed_scope(Op::VirtualThread, &[extent.source()], body);
    }

    /// Reads one of the [`special`] registers.
    #[track_caller]
    pub fn read_special<T: Data, Class: Term>(&self, special: Special<T, Class>) -> Reg<T> {
        let value = self.reg::<T>();
        let opcode = match T::TYPE.bits() {
            1 => "mov.pred",
            64 => "mov.u64",
            _ => "mov.u32",
        };
        self.instruction(opcode, (value.element(), special));
        value
    }

    /// `%tid.x`
    #[track_caller]
    pub fn thread_index(&self) -> Reg<u32> {
        self.read_special(special::TID_X)
    }

    /// `%ctaid.x`
    #[track_caller]
    pub fn block_index(&self) -> Reg<u32> {
        self.read_special(special::CTAID_X)
    }

    /// `%laneid`
    #[track_caller]
    pub fn lane(&self) -> Reg<u32> {
        self.read_special(special::LANEID)
    }

    /// The thread's index in the whole grid, along x. It is widened first, so it cannot wrap.
    #[track_caller]
    pub fn global_index(&self) -> Reg<u64> {
        let threads = self.read_special(special::NTID_X).cast::<u64>();
        self.block_index().cast::<u64>() * threads + self.thread_index().cast::<u64>()
    }

    /// As [`global_index`](Self::global_index), in 32 bits; it opts into
    /// [`narrow_indexing`](Self::narrow_indexing).
    #[track_caller]
    pub fn global_index32(&self) -> Reg<u32> {
        self.narrow_indexing();
        self.block_index() * self.read_special(special::NTID_X) + self.thread_index()
    }

    /// Declares that this function computes element indices in 32 bits. A launch then refuses a
    /// buffer of 2³¹ elements or more.
    pub fn narrow_indexing(&self) {
        self.draft().function.narrow_indexing = true;
    }
}
