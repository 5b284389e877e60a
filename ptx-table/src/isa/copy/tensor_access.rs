//! How an instruction names a box of a tensor: dimensions, mode, overrides and coordinates.

use crate::isa::prelude::*;

pub(super) const LOAD_MODES: [Modifier; 5] = [Tile, TileGather4, Im2col, Im2colW, Im2colW128];
pub(super) const STORE_MODES: [Modifier; 4] = [Tile, TileScatter4, Im2colNoOffs, Im2colNoOffsW];

/// Adds the tensor's number of dimensions.
pub(super) fn dimensions(e: &mut Entry) -> Slot {
    e.required("dim", [Dim1, Dim2, Dim3, Dim4, Dim5])
}

/// The slots that shape the bracketed operand of a tensor instruction.
#[derive(Clone, Copy)]
pub(super) struct TensorAccess {
    dim: Slot,
    mode: Slot,
    base: Slot,
    pub(super) attribute: Slot,
}

impl TensorAccess {
    /// Adds the overrides, and the rules that tie them, `dim` and `mode` together.
    pub(super) fn new(e: &mut Entry, dim: Slot, mode: Slot) -> Self {
        let base = e.optional("override_address", [OverrideGlobalAddress]);
        Self::with_base(e, dim, mode, base)
    }

    /// The same, for an instruction that always overrides the tensor's address.
    pub(super) fn relocated(e: &mut Entry, dim: Slot, mode: Slot) -> Self {
        let base = e.required("override_address", [OverrideGlobalAddress]);
        Self::with_base(e, dim, mode, base)
    }

    fn with_base(e: &mut Entry, dim: Slot, mode: Slot, base: Slot) -> Self {
        let attribute =
            e.optional("override_attribute", [OverrideGlobalDim, OverrideGlobalDimStride]);
        e.needs(base, SM_107F);
        if !base.required {
            e.require(
                attribute,
                base,
                "overriding the dimensions needs `.override::global_address`",
            );
        }
        e.forbid(
            attribute.is([OverrideGlobalDim]) & !dim.is([Dim1]),
            "from `.2d` on, strides are overridden with the dimensions: use \
             `.override::global_dim_stride`",
        );
        e.forbid(
            attribute.is([OverrideGlobalDimStride]) & dim.is([Dim1]),
            "a `.1d` tensor has no stride: use `.override::global_dim`",
        );
        let access = Self { dim, mode, base, attribute };
        if mode.values != [Tile] {
            let by_rows = access.by_rows();
            let im2col = access.im2col();
            e.require(by_rows, dim.is([Dim2]), "gathering or scattering four rows needs `.2d`");
            // ptxas forgets to check this for `applypriority`.
            e.stricter_than_ptxas(Leniency::Undocumented);
            e.forbid(im2col & dim.is([Dim1, Dim2]), "an im2col mode needs `.3d`, `.4d` or `.5d`");
            e.forbid(attribute & (by_rows | im2col), "only `.tile` can override the dimensions");
        }
        access
    }

    fn by_rows(self) -> Condition {
        self.mode.matches(|mode| matches!(mode, TileGather4 | TileScatter4))
    }

    fn im2col(self) -> Condition {
        self.mode.matches(|mode| !matches!(mode, Tile | TileGather4 | TileScatter4))
    }

    /// `[tensor_map, overrides, {coordinates}]`.
    pub(super) fn operand(self) -> Operand {
        let start = register("global_address", U64).pointing_to(Space::Global);
        self.operand_with([start.when(self.base)])
    }

    /// The same, with `base` for the operands that say where the tensor starts.
    pub(super) fn operand_with(self, base: impl IntoIterator<Item = Operand>) -> Operand {
        let rank = self.dim.number();
        let strided = self.attribute.is([OverrideGlobalDimStride]);
        let coordinates =
            if self.mode.values == [Tile] { rank } else { self.by_rows().choose(5, rank) };
        // A tensor whose dimensions are overridden is accessed from its origin.
        let mut starts = self.attribute.choose(Range::OneOf(&[0]), Range::Any);
        let mut size =
            source("tensor_size", U16).or_type(Type::U8).sensibly(Range::between(0, 255));
        let mut map = address("tensor_map", Space::Generic);
        if self.base.required {
            // ptxas reads the operand of a fabric operation by rules of its own.
            map = map.only(Allows::REGISTER);
            size = size.untyped_when(Condition::ALWAYS);
            starts = Range::Any.into();
        }
        let rest = [
            size.vector(rank).when(self.attribute),
            register("lower_stride", B32).vector(rank.map(|rank| rank - 1)).when(strided),
            register("upper_stride", U16).when(strided),
            source("tensor_coords", S32).within(starts).vector(coordinates),
        ];
        bracket([map].into_iter().chain(base).chain(rest))
    }

    /// The offsets of `.im2col`, or the halo and offset of `.im2col::w`.
    pub(super) fn im2col_info(self) -> Operand {
        let offsets = self.dim.number().map(|rank| rank.saturating_sub(2));
        source("im2col_info", U16)
            .vector(self.mode.is([Im2col]).choose(offsets, 2))
            .when(self.mode.is([Im2col, Im2colW, Im2colW128]))
    }
}
