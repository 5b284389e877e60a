//! What forward and decoding attention both ask of their arguments.

use tir::prelude::*;
use tir::runtime::Result;
use tir::{Data, FindingKind};

use crate::shape::require;

/// The scale of a problem that names none.
pub(crate) fn usual_scale(head_size: u32) -> f32 {
    (head_size as f32).sqrt().recip()
}

/// Refuses a target, heads or a scale that no kernel takes.
pub(crate) fn check_call(
    target: Target,
    [heads, key_heads]: [u32; 2],
    head_size: u32,
    scale: f32,
) -> Result<()> {
    require(target.number() >= 80, || format!("attention needs sm_80 or later, not {target}"))?;
    require(is_head_size(head_size), || bad_head_size(head_size))?;
    require(heads > 0 && key_heads > 0, || "there must be at least one head".to_owned())?;
    require(heads.is_multiple_of(key_heads), || {
        format!("the key heads must divide the heads, but {key_heads} does not divide {heads}")
    })?;
    require(scale > 0.0 && scale.is_finite(), || {
        format!("the scale is {scale}, but must be positive and finite")
    })
}

/// Whether a kernel can be built for `head_size`. If not, this reports why.
pub(crate) fn check_head_size(k: &Kernel, head_size: u32) -> bool {
    if !is_head_size(head_size) {
        k.report(FindingKind::Range, bad_head_size(head_size));
    }
    is_head_size(head_size)
}

/// Declares a pointer that the kernel follows 16 bytes at a time.
pub(crate) fn declare_array<T: Data>(k: &Kernel, name: &str) -> Ptr<T> {
    let array = k.param::<Ptr<T>>(name);
    k.require((array.addr() % 16).eq(0), &format!("`{name}` must start at a multiple of 16 bytes"));
    array
}

/// Declares `scale`. Only a positive one keeps a masked score at minus infinity.
pub(crate) fn declare_scale(k: &Kernel) -> Reg<f32> {
    let scale = k.param::<Reg<f32>>("scale");
    k.require(scale.gt(0.0) & scale.lt(f32::INFINITY), "the scale must be positive and finite");
    scale
}

fn is_head_size(head_size: u32) -> bool {
    matches!(head_size, 64 | 128)
}

fn bad_head_size(head_size: u32) -> String {
    format!("the head size is {head_size}, but must be 64 or 128")
}
