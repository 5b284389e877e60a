//! What a function declares: its registers' types, its side, its parameters, arrays and launches.

use std::sync::Arc;

use ptx_table::{Modifier, Space, Target, Type};

use super::{Operand, Register};

/// The type of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Scalar(Type),
    /// A space, and the type of the elements there.
    Pointer(Space, Type),
    /// A generic pointer to a tensor map. A kernel receives the map itself, by value.
    TensorMap,
}

impl ValueType {
    /// Its size, and also its alignment, among a kernel's parameters.
    pub(crate) fn parameter_size(self) -> u32 {
        if self == Self::TensorMap { 128 } else { size_of_type(self.storage()) }
    }

    /// The type of the bits that it is held in.
    #[inline]
    pub(crate) fn storage(self) -> Type {
        match self {
            Self::Scalar(ty) => ty,
            Self::Pointer(space, _) => space.address_type(),
            Self::TensorMap => Type::U64,
        }
    }

    /// What the table judges it as.
    #[inline]
    pub(crate) fn value(self) -> ptx_table::Value {
        match self {
            Self::Scalar(ty) => ptx_table::Value::Register(ty),
            Self::Pointer(space, _) => ptx_table::Value::Pointer(space),
            Self::TensorMap => ptx_table::Value::Pointer(Space::Generic),
        }
    }
}

/// The size of a value in memory, where a predicate takes a byte.
pub(crate) fn size_of_type(ty: Type) -> u32 {
    u32::from(ty.bits()).div_ceil(8)
}

/// Where a function runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Binding {
    /// Not decided yet; see [`Module::bind_target`](crate::Module::bind_target).
    #[default]
    Unbound,
    /// On the host.
    Host,
    /// On this GPU.
    Device(Target),
    /// On the host, with its device scopes on this GPU.
    DeviceWithHost(Target),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub name: String,
    pub register: Register,
    /// The float format of its value, or of what it points to, if that is one of [`FORMATS`]. Only
    /// the check of a call's arguments reads it.
    pub format: Option<Modifier>,
}

/// The floats that a register's type does not tell apart, since it is the integer that holds them.
pub(crate) const FORMATS: [Modifier; 6] = [
    Modifier::E4m3,
    Modifier::E5m2,
    Modifier::Ue8m0,
    Modifier::E4m3x2,
    Modifier::E5m2x2,
    Modifier::E2m1x2,
];

impl Parameter {
    pub fn new(name: String, register: Register) -> Self {
        Self { name, register, format: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Array {
    pub name: String,
    /// Shared or local; or, for a table, constant or global.
    pub space: Space,
    pub element: Type,
    /// `None` for the dynamic shared memory, whose size is given at launch.
    pub length: Option<u32>,
    pub align: u32,
    /// The bytes of the dynamic shared memory that pointers made from this array stay within, if it
    /// is only a part. Its address is still the start of the whole.
    pub part: Option<std::ops::Range<u32>>,
    /// The bits of each element, if it is a *table*. A table belongs to the module: the arrays of one
    /// name in all its functions are equal, and are one variable. So passes may copy them freely.
    pub values: Option<Arc<[u64]>>,
}

impl Array {
    /// The name of each part that a pool hands out.
    pub const POOL: &str = "pool";

    pub fn bytes(&self) -> Option<u64> {
        Some(u64::from(self.length?) * u64::from(size_of_type(self.element)))
    }

    pub fn is_table(&self) -> bool {
        self.values.is_some()
    }

    /// What a table holds at first, as it lies in memory.
    pub fn initial_bytes(&self) -> impl Iterator<Item = u8> {
        let size = size_of_type(self.element) as usize;
        let values = self.values.iter().flat_map(|values| values.iter());
        values.flat_map(move |&bits| u128::from(bits).to_le_bytes().into_iter().take(size))
    }
}

/// What is fixed about a kernel's launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    /// The block's extents, where they are constants.
    pub block: Option<[u32; 3]>,
    /// The dynamic shared memory's size, where it is a constant.
    pub shared_bytes: Option<u32>,
    pub cluster: Option<[u32; 3]>,
    pub max_threads: Option<u32>,
    pub min_blocks: Option<u32>,
    pub max_registers: Option<u32>,
    /// Whether it may start before the stream's previous kernel has ended.
    pub programmatic: bool,
}

impl Attributes {
    /// Notes what is constant among a launch's [`LAUNCH_OPERANDS`](super::LAUNCH_OPERANDS).
    pub fn with_constants_of(self, launch: &[Operand]) -> Self {
        let constant = |at: usize| launch[at].bits().map(|bits| bits as u32);
        let block = constant(3).zip(constant(4)).zip(constant(5)).map(|((x, y), z)| [x, y, z]);
        Self { block, shared_bytes: constant(6), ..self }
    }

    /// The most threads that a block is declared to have. `min_blocks` means nothing without one.
    pub fn launch_bound(&self) -> Option<u32> {
        let constant = self.block.map(|block| block.into_iter().fold(1, u32::saturating_mul));
        self.max_threads.or(constant).or(self.min_blocks.map(|_| Target::MAX_BLOCK_THREADS))
    }
}
