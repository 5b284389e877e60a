//! Arrays in shared and local memory, and plain loads and stores.

use std::ops::Range;

use ptx_stubs::{Data, Generic, Local, Scalar, Shared, StateSpace};
use ptx_table::{Modifier, Space, Type};

use super::register::Source;
use super::{Kernel, Ptr, Reg, Value, Variable};
use crate::ir::{Array, ArrayId, Op, ScalarOp, Site};
use crate::{FindingKind, ptx};

/// Enough for the widest vector access to shared memory.
pub(super) const DEFAULT_ALIGN: u32 = 16;

impl Kernel {
    #[track_caller]
    fn array<T: Data, S: StateSpace>(
        &self,
        name: &str,
        length: Option<usize>,
        align: u32,
        part: Option<Range<u32>>,
    ) -> Ptr<T, S> {
        let pointer: Ptr<T, S> = self.declare();
        let mut draft = self.draft();
        let length = length.map(|length| length.try_into().unwrap_or(u32::MAX));
        let id = ArrayId(draft.function.arrays.len() as u32);
        draft.function.arrays.push(Array {
            name: name.to_owned(),
            space: S::SPACE,
            element: T::TYPE,
            length,
            align,
            part,
            values: None,
        });
        draft.push(Op::AddressOf(id), [pointer.as_source()], Site::caller());
        pointer
    }

    /// A static array in shared memory, aligned to 16 bytes.
    #[track_caller]
    pub fn shared<T: Data>(&self, name: &str, length: usize) -> Ptr<T, Shared> {
        self.shared_aligned(name, length, DEFAULT_ALIGN)
    }

    /// A static array in shared memory, aligned to `align` bytes.
    #[track_caller]
    pub fn shared_aligned<T: Data>(&self, name: &str, length: usize, align: u32) -> Ptr<T, Shared> {
        self.array(name, Some(length), align, None)
    }

    /// The start of the dynamic shared memory, whose size [`Launch::shared_bytes`](crate::Launch::shared_bytes)
    /// gives, aligned to `align` bytes.
    #[track_caller]
    pub fn dynamic_shared<T: Data>(&self, align: u32) -> Ptr<T, Shared> {
        self.array("dynamic", None, align, None)
    }

    /// The first of these `bytes` of the dynamic shared memory, which starts at a multiple of `align`.
    #[track_caller]
    pub(crate) fn dynamic_part<T: Data>(&self, bytes: Range<u32>, align: u32) -> Ptr<T, Shared> {
        self.array(Array::POOL, None, align, Some(bytes.clone())).byte_add(bytes.start)
    }

    /// An array in the thread's local memory, which unlike registers can be indexed at run time.
    #[track_caller]
    pub fn local<T: Data>(&self, name: &str, length: usize) -> Ptr<T, Local> {
        self.array(name, Some(length), DEFAULT_ALIGN, None)
    }
}

pub(crate) fn space_modifier(space: Space) -> Option<Modifier> {
    match space {
        Space::Global => Some(Modifier::Global),
        Space::Shared => Some(Modifier::Shared),
        Space::SharedCluster => Some(Modifier::SharedCluster),
        Space::Local => Some(Modifier::Local),
        Space::Const => Some(Modifier::Const),
        Space::Param => Some(Modifier::Param),
        Space::Generic | Space::Tensor => None,
    }
}

/// The type that moves a `ty` to and from memory.
pub(crate) fn bits_modifier(ty: Type) -> Modifier {
    match ty.bits() {
        ..=8 => Modifier::B8,
        16 => Modifier::B16,
        32 => Modifier::B32,
        64 => Modifier::B64,
        _ => Modifier::B128,
    }
}

impl<T: Data, S: StateSpace> Ptr<T, S> {
    /// A plain `ld`. A `bool` is a byte in memory, and is true unless that is 0.
    #[track_caller]
    pub fn load(self) -> Reg<T> {
        if T::TYPE != Type::Pred {
            return self.load_as();
        }
        let byte = self.load_as::<u16>().as_source();
        Kernel::current().compute(ScalarOp::Ne, [byte, 0_u16.source()])
    }

    /// Loads a `T` into a register that holds a `U`, which may be wider.
    #[track_caller]
    fn load_as<U: Data>(self) -> Reg<U> {
        let kernel = Kernel::current();
        let value = kernel.reg::<U>();
        let ld = ptx::ld().with_space(space_modifier(S::SPACE)).with_type(bits_modifier(T::TYPE));
        ld.emit(&kernel, (value.element(), self.element()));
        value
    }

    /// A plain `st`. A `bool` is stored as the byte 0 or 1.
    #[track_caller]
    pub fn store(self, value: impl Value<T>) {
        let kernel = Kernel::current();
        let value = match value.source() {
            Source::Register(handle, _) => Reg::<T>::from_handle(handle),
            Source::Constant(..) | Source::Negated(_) => kernel.var(value),
        };
        let value = match T::TYPE {
            Type::Pred => Reg::<bool>::from_handle(value.handle()).cast::<u16>().element(),
            _ => value.element(),
        };
        let st = ptx::st().with_space(space_modifier(S::SPACE)).with_type(bits_modifier(T::TYPE));
        st.emit(&kernel, (self.element(), value));
    }

    /// The same place, as a generic address (`cvta`).
    #[track_caller]
    pub fn to_generic(self) -> Ptr<T, Generic> {
        self.convert("cvta", S::SPACE)
    }

    /// `cvta` or `cvta.to`, in 64 bits, with shared addresses widened or narrowed around it.
    #[track_caller]
    fn convert<To: StateSpace>(self, opcode: &str, space: Space) -> Ptr<T, To> {
        use ScalarOp::{Cast, Copy};
        let kernel = Kernel::current();
        let wide: Reg<u64> = kernel.compute(Cast, [self.addr().as_source()]);
        match space_modifier(space) {
            Some(space) => kernel.instruction(&format!("{opcode}{space}.u64"), (wide, wide)),
            None if space == Space::Generic => {}
            None => kernel.report(FindingKind::Operand, "tensor memory has no generic address"),
        }
        let bits: Reg<To::Bits> = kernel.compute(Cast, [wide.as_source()]);
        kernel.compute(Copy, [bits.as_source()])
    }
}

impl<T: Data> Ptr<T, Generic> {
    /// The same place, as an address in `S`, where it must lie (`cvta.to`).
    #[track_caller]
    pub fn to_space<S: StateSpace>(self) -> Ptr<T, S> {
        self.convert("cvta.to", S::SPACE)
    }
}
