//! Reads of a texture through its sampler.

use super::{coordinate_count, handle};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "texture",
    summary: "Reads of a texture through its sampler.",
    names: &["tex", "tld4"],
    build: || vec![tex(), tld4()],
};

/// The length of an offset or a gradient, which has no array index or sample.
fn axes(geom: Slot) -> By<u16> {
    geom.map(|geom| match geom {
        Dim1 | A1d => 1,
        Dim3 | Cube | Acube => 4,
        _ => 2,
    })
}

/// The operands that `tex` and `tld4` share, and the forms that take them.
struct Lookup {
    geom: Slot,
    ctype: Slot,
    texels: Operand,
    /// The level of detail or the gradients.
    mipmap: Vec<Operand>,
    /// The forms that can compare a depth.
    compares: Condition,
    /// The forms in which ptxas compiles a separate sampler in the default, unified texture mode.
    takes_sampler: Condition,
    /// Those of them in which it still does when an offset or a depth follows.
    takes_sampler_and_more: Condition,
}

impl Lookup {
    fn add_shapes(self, e: &mut Entry) {
        let Self { geom, ctype, texels, mipmap, compares, takes_sampler, takes_sampler_and_more } =
            self;
        let resident = destination("p", Pred).needs(ALL.since(7, 1)).optional();
        let result = pair(texels, resident);
        let layered = geom.matches(|geom| matches!(geom, A1d | A2d | Acube | A2dms));
        let coordinates =
            source("c", ctype).allow(Allows::EITHER_BRACING).vector(coordinate_count(geom));
        let image = |sampler: Option<Operand>| {
            let plain = coordinates.clone().when(!layered);
            let in_layer = coordinates.clone().starting_with(source("layer", U32)).when(layered);
            bracket([handle("a")].into_iter().chain(sampler).chain([plain, in_layer]))
        };
        let offset = source("e", S32)
            .sensibly(Range::between(-8, 7))
            .allow(Allows::EITHER_BRACING)
            .vector(axes(geom));
        let shifts = !geom.is([Cube, Acube]);
        let depth = source("f", F32);
        for (when, last) in [
            (Condition::ALWAYS, vec![]),
            (shifts, vec![offset.clone()]),
            (compares, vec![depth.clone()]),
            (shifts & compares, vec![offset, depth]),
        ] {
            let operands = |image| [&[result.clone(), image], &mipmap[..], &last].concat();
            e.operands_when(when, operands(image(None)));
            let sampled = if last.is_empty() { takes_sampler } else { takes_sampler_and_more };
            e.operands_when(when & sampled, operands(image(Some(handle("b")))));
        }
        e.has(Traits::LOADS);
    }
}

fn tex() -> Entry {
    let mut e = Entry::new("tex", Effect::Memory, "Samples a texture.");
    let mipmap = e.optional("mipmap", [Base, Level, Grad]);
    e.pin();
    let geom = e.required("geom", [Dim1, Dim2, Dim3, A1d, A2d, Cube, Acube, Dim2Ms, A2dms]);
    let vec = e.required("vec", [V2, V4]);
    let dtype = e.required("dtype", [U32, S32, F16, F16x2, F32]);
    let ctype = e.required("ctype", [S32, F32]);

    let multisample = geom.is([Dim2Ms, A2dms]);
    let float = ctype.is([F32]);
    e.together(vec.is([V2]), dtype.is([F16x2]), "`.f16x2` is `.v2`, and the other types `.v4`");
    e.require(geom.is([Cube, Acube]), float, "a cubemap takes `.f32` coordinates");
    e.forbid(multisample & float, "a multi-sample texture takes `.s32` coordinates");
    e.forbid(multisample & mipmap.is([Level, Grad]), "a multi-sample texture has no mipmap levels");

    let plain = geom.is([Dim1, Dim2, Dim3]) & !mipmap.is([Level, Grad]);
    let gradient = |name| source(name, F32).vector(axes(geom)).when(mipmap.is([Grad]));
    let lod = source("lod", ctype).when(mipmap.is([Level]));
    Lookup {
        geom,
        ctype,
        texels: destination("d", dtype).allow_when(vec.is([V4]), Allows::SINK).vector(vec.number()),
        mipmap: vec![lod, gradient("dpdx"), gradient("dpdy")],
        compares: float & !geom.is([Dim3]),
        // After a sampler, ptxas refuses an integer level of detail.
        takes_sampler: plain | (geom.is([Dim1, Dim2]) & (float | !mipmap.is([Level]))),
        takes_sampler_and_more: plain,
    }
    .add_shapes(&mut e);
    e
}

fn tld4() -> Entry {
    let summary = "Reads one component of the four texels that a bilinear sample would blend.";
    let mut e = Entry::new("tld4", Effect::Memory, summary);
    e.required("comp", [R, G, B, A]);
    let geom = e.required("geom", [Dim2, A2d, Cube, Acube]);
    e.required("vec", [V4]);
    let dtype = e.required("dtype", [U32, S32, F32]);
    let ctype = e.required("ctype", [F32]);
    Lookup {
        geom,
        ctype,
        texels: destination("d", dtype).allow(Allows::SINK).vector(4),
        mipmap: Vec::new(),
        compares: Condition::ALWAYS,
        takes_sampler: geom.is([Dim2]),
        takes_sampler_and_more: geom.is([Dim2]),
    }
    .add_shapes(&mut e);
    e
}
