//! The matrix instructions.

use crate::prelude::*;

pub(crate) static MODELS: &[Model] = &[];
