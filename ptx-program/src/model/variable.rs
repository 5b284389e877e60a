//! What lives in memory.

use ptx_table::{Space, Type};

use super::{FunctionId, Linkage, Location, Place, Span, VariableId};

/// A variable in any state space but `.reg`.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name, which a variable of another scope may have too.
    pub name: String,
    /// Where its name is declared.
    pub span: Span,
    /// Where the source declares it, if that is known. PTX text does not say.
    pub location: Option<Location>,
    /// Its state space.
    pub space: Space,
    /// Who else can see it.
    pub linkage: Linkage,
    /// The function that declares it, or `None` at module scope.
    pub owner: Option<FunctionId>,
    /// The type of its elements; `.b64` if it is opaque.
    pub ty: Type,
    /// What it refers to, if it is a `.texref`, `.samplerref` or `.surfref`.
    pub opaque: Option<Opaque>,
    /// Its size in bytes; 0 for an array of unknown length, such as dynamic shared memory.
    pub size: u64,
    /// Its alignment in bytes: the declared one, or else that of its elements.
    pub align: u32,
    /// Its first bytes, if it has an initialiser. The rest are zero.
    pub initializer: Option<Vec<u8>>,
    /// The addresses that belong in the initialiser, which has zeros in their place.
    pub relocations: Vec<Relocation>,
}

impl Variable {
    /// A variable of the module that has no initialiser.
    pub fn new(name: String, space: Space, ty: Type, size: u64, align: u32) -> Self {
        Self {
            name,
            span: Span::default(),
            location: None,
            space,
            linkage: Linkage::Internal,
            owner: None,
            ty,
            opaque: None,
            size,
            align,
            initializer: None,
            relocations: Vec::new(),
        }
    }

    /// Where it is declared.
    pub fn place(&self) -> Place {
        Place { span: self.span, location: self.location }
    }
}

/// The types whose layout is hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    /// `.texref`.
    Texture,
    /// `.samplerref`.
    Sampler,
    /// `.surfref`.
    Surface,
}

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A variable.
    Variable(VariableId),
    /// A function or kernel.
    Function(FunctionId),
}

/// An address in an initialiser: the `size` bytes at `offset` are the low bytes of
/// `(address + addend) >> shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where in the variable it goes.
    pub offset: u64,
    /// How many bytes it fills.
    pub size: u8,
    /// Whose address it is.
    pub symbol: Symbol,
    /// Whether it is the generic address, not the one within the symbol's own space.
    pub generic: bool,
    /// What is added to the address.
    pub addend: i64,
    /// The bits dropped by a byte mask such as `0xFF00(name)`.
    pub shift: u8,
}
