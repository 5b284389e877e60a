//! How the registers that inline assembly has no constraint for are passed in ordinary ones.

use super::Type;

/// Ordinary registers that hold the value of an unusual one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Carrier {
    /// The type of the ordinary registers. If that is the narrower one, they form a vector.
    pub ty: Type,
    /// From the ordinary registers to the unusual one.
    pub unpack: Transfer,
    /// From the unusual register to the ordinary ones.
    pub pack: Transfer,
}

/// An instruction whose operands are a destination, then a source among constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// Its opcode.
    pub opcode: &'static str,
    /// The constants before the source.
    pub before: &'static [i64],
    /// The constants after the source.
    pub after: &'static [i64],
}

impl Transfer {
    const fn plain(opcode: &'static str) -> Self {
        Self { opcode, before: &[], after: &[] }
    }
}

impl Carrier {
    /// The carrier of a predicate, a byte or a 128-bit value. No other register needs one.
    pub const fn of(ty: Type) -> Option<Self> {
        Some(match ty.bits() {
            1 => Self {
                ty: Type::U32,
                unpack: Transfer { after: &[0], ..Transfer::plain("setp.ne.b32") },
                pack: Transfer { before: &[1, 0], ..Transfer::plain("selp.b32") },
            },
            8 => Self {
                ty: Type::U16,
                unpack: Transfer::plain("cvt.u8.u16"),
                pack: Transfer::plain("cvt.u16.u8"),
            },
            128 => Self {
                ty: Type::U64,
                unpack: Transfer::plain("mov.b128"),
                pack: Transfer::plain("mov.b128"),
            },
            _ => return None,
        })
    }
}
