//! Building blocks for kernels, written with the same builder as any kernel is.
