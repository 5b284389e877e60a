//! State spaces.

/// Where an address points.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Space {
    /// The one address range onto which the other spaces are mapped.
    Generic,
    /// Device memory.
    Global,
    /// The executing block's shared memory.
    Shared,
    /// The shared memory of any block in the cluster.
    SharedCluster,
    /// A thread's private memory.
    Local,
    /// Read-only constant memory.
    Const,
    /// Kernel and function parameters.
    Param,
    /// The tensor memory of `tcgen05`.
    Tensor,
}

impl Space {
    /// Every space.
    pub const ALL: &[Space] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether an address in `other` is also an address in this space, with no conversion.
    #[inline]
    pub fn includes(self, other: Space) -> bool {
        self == other || (self, other) == (Self::SharedCluster, Self::Shared)
    }

    /// The narrowest register type that holds any address in this space.
    pub const fn address_type(self) -> super::Type {
        match self {
            Self::Shared | Self::SharedCluster | Self::Tensor => super::Type::U32,
            Self::Generic | Self::Global | Self::Local | Self::Const | Self::Param => {
                super::Type::U64
            }
        }
    }
}
