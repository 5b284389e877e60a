//! The shape of a tile, which the kernel and the host share.

use std::marker::PhantomData;

use ptx_table::Type;
use ptx_table::tensor_map::{L2Promotion, TensorDataType, TensorMap};

use super::Swizzle;
use crate::Data;
use crate::ir::size_of_type;

/// The rows, columns and swizzle of a [`Tile`](super::Tile). The kernel allocates tiles of it, and
/// the host derives the [tensor map](Self::tensor_map) from it, so the two cannot disagree.
///
/// A tile that is wider than its swizzle is a row of *panels*. Each is as wide as the swizzle and
/// has all the rows, and they lie one after another.
#[derive(Clone, Copy, Debug)]
pub struct TileShape<T> {
    rows: u32,
    columns: u32,
    swizzle: Swizzle,
    /// The rows from one panel to the next. A band of a tile keeps those of the whole.
    panel_rows: u32,
    element: PhantomData<T>,
}

impl<T: Data> TileShape<T> {
    /// A row-major tile. If it is swizzled, a row must be a multiple of the swizzle's width.
    pub const fn new(rows: u32, columns: u32, swizzle: Swizzle) -> Self {
        Self { rows, columns, swizzle, panel_rows: rows, element: PhantomData }
    }

    /// A tile whose rows are 128 bytes, with the swizzle that is as wide. Tensor cores and tensor
    /// copies are fastest with these.
    pub fn widest_panel(rows: u32) -> Self {
        let swizzle = Swizzle::Bytes128;
        Self::new(rows, swizzle.span() / size_of_type(T::TYPE), swizzle)
    }

    /// How many rows it has.
    pub fn rows(self) -> u32 {
        self.rows
    }

    /// How many columns it has.
    pub fn columns(self) -> u32 {
        self.columns
    }

    /// How the 16-byte chunks of a row are permuted.
    pub fn swizzle(self) -> Swizzle {
        self.swizzle
    }

    /// The size of a row.
    pub fn row_bytes(self) -> u32 {
        self.columns.saturating_mul(size_of_type(T::TYPE))
    }

    /// The size of the tile.
    pub fn bytes(self) -> u32 {
        self.rows.saturating_mul(self.row_bytes())
    }

    /// How many panels it has. A tile with no swizzle has one.
    pub fn panels(self) -> u32 {
        self.columns.div_ceil(self.panel_columns())
    }

    /// The columns of each panel.
    pub fn panel_columns(self) -> u32 {
        match self.swizzle {
            Swizzle::None => self.columns.max(1),
            swizzle => swizzle.span() / size_of_type(T::TYPE),
        }
    }

    /// The map that copies such tiles from and to a tensor. `extents` are innermost first: the
    /// columns, the rows, and then any others, of which a tile has one layer. `strides` are the
    /// distances in elements along each but the first; with none, the tensor is dense.
    pub fn tensor_map(self, extents: &[u64], strides: &[u64]) -> TensorMap {
        let size = size_of_type(T::TYPE);
        let data_type = match (T::TYPE, size) {
            (Type::F16, _) => TensorDataType::Float16,
            (Type::Bf16, _) => TensorDataType::Bfloat16,
            (Type::F32, _) => TensorDataType::Float32,
            (Type::F64, _) => TensorDataType::Float64,
            (_, 1) => TensorDataType::Uint8,
            (_, 2) => TensorDataType::Uint16,
            (_, 4) => TensorDataType::Uint32,
            (_, _) => TensorDataType::Uint64,
        };
        let mut boxed = vec![self.panel_columns(), self.rows];
        boxed.resize(extents.len(), 1);
        let mut map = TensorMap::tiled(data_type, extents, &boxed);
        map.swizzle = self.swizzle;
        map.l2_promotion = L2Promotion::Bytes256;
        if !strides.is_empty() {
            let bytes = strides.iter().map(|stride| stride.saturating_mul(size.into()));
            map.global_strides = bytes.collect();
        }
        map
    }

    /// The bytes from a row of a panel to the next.
    pub(super) fn pitch(self) -> u32 {
        self.panel_columns().saturating_mul(size_of_type(T::TYPE))
    }

    /// The bytes from a panel to the next.
    pub(super) fn panel_distance(self) -> u32 {
        self.panel_rows.saturating_mul(self.pitch())
    }

    /// How far from the start an element is, before swizzling.
    pub(super) fn distance_to(self, row: u32, column: u32) -> u64 {
        let panel = u64::from(column / self.panel_columns());
        let before = column % self.panel_columns() * size_of_type(T::TYPE);
        panel * u64::from(self.panel_distance())
            + u64::from(row) * u64::from(self.pitch())
            + u64::from(before)
    }

    /// The shape of one panel.
    pub(super) fn panel(self) -> Self {
        Self::new(self.rows, self.panel_columns(), self.swizzle)
    }

    /// The same panels, with another number of rows in use.
    pub(super) fn with_rows(self, rows: u32) -> Self {
        let panel_rows = if self.panels() > 1 { self.panel_rows } else { rows };
        Self { rows, panel_rows, ..self }
    }
}
