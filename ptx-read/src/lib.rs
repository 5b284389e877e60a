//! Reads PTX text into a [`Module`] whose statements are forms of the table.
#![allow(dead_code)]

mod model;

pub use model::*;
