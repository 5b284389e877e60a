//! What an instruction does besides computing its destinations.

/// How freely a compiler may treat an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    /// A function of its operands: it may be moved, merged or dropped.
    Pure,
    /// Reads or changes the thread's hidden state, such as the carry flag.
    Volatile,
    /// Exchanges registers among threads, and so is never moved or cloned.
    Collective,
    /// Reads, writes or orders memory. Barriers and waits are here.
    Memory,
    /// Changes the flow of control.
    Control,
}

bitflags::bitflags! {
    /// Facts that whole-kernel checks rely on, so that they name no instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// Every thread of the warp must execute it. An `.aligned` modifier implies this.
        const ALIGNED = 1 << 0;
        /// Other threads see its operands. [`Effect::Collective`] implies this.
        const COLLECTIVE = 1 << 1;
        /// Sets the carry flag.
        const WRITES_CARRY = 1 << 2;
        /// Reads the carry flag.
        const READS_CARRY = 1 << 3;
        /// Its operands are `d, a, b, p`, and `d` becomes `a` where `p` holds, else `b`.
        const SELECTS = 1 << 4;
        /// The thread goes no further.
        const TERMINATES = 1 << 5;
        /// Belongs to unstructured control flow, which only PTX text can hold.
        const BRANCHES = 1 << 6;
        /// Copies its sources' bits to its destinations unchanged.
        const MOVES = 1 << 7;
        /// Only reads the memory that it addresses.
        const LOADS = 1 << 8;
        /// Is a barrier at which threads meet, whichever of them waits there.
        const MEETS = 1 << 9;
        /// Waits for the grids that this one depends on.
        const AWAITS_GRIDS = 1 << 10;
        /// Writes memory, and running it again with the same operands changes nothing more.
        const IDEMPOTENT = 1 << 11;
        /// Its operands are `p|q, a, b`, then a predicate if a modifier combines one. `p` takes the
        /// comparison that its modifiers name, and `q` the opposite.
        const COMPARES = 1 << 12;
        /// Its operands are `d|p, mask`, and `p` holds in exactly one lane of the mask.
        const ELECTS = 1 << 13;
        /// Its destinations become the bytes at its address, in order.
        const LOADS_BYTES = 1 << 14;
        /// Picks or combines single bits, so its result may not depend on most bits of a source.
        const BITWISE = 1 << 15;
    }
}

/// A stream of operations that go on using their registers after they are issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Warpgroup matrix multiplies, waited for by group.
    Warpgroup,
    /// Loads from tensor memory, waited for all at once.
    TensorLoad,
}

/// The part that an instruction plays in a [`Queue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asynchrony {
    /// Orders earlier register accesses before the operations that follow.
    Fences(Queue),
    /// Starts an operation; the registers that it writes are in flight until a wait.
    Issues(Queue),
    /// Closes the operations issued so far into a group.
    Commits(Queue),
    /// Waits for all but as many groups as its operand says; with no operand, for everything.
    Waits(Queue),
}
