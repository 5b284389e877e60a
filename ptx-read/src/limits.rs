//! The sizes past which text is refused. All are far above what compilers write.

/// The most bytes of text.
pub const TEXT_BYTES: usize = 1 << 30;

/// The deepest nesting of blocks, and the most dimensions of an array.
pub const NESTING: usize = 256;

/// The deepest nesting of a constant expression.
pub const EXPRESSION_NESTING: usize = 128;

/// The most bytes in one variable.
pub const VARIABLE_BYTES: u64 = 1 << 40;

/// The most bytes in all of a module's initialisers, not counting the zeros that end each.
pub const INITIALIZER_BYTES: u64 = 1 << 28;

pub use ptx_program::SHARED_MEMORY_STEPS;
