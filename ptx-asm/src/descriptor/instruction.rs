//! The 32 bits that give a `tcgen05.mma` its shape and its types.

ptx_macros::instruction_descriptor_facts!();

/// The `.kind` of a `tcgen05.mma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum Kind {
    F16,
    Tf32,
    F8f6f4,
    I8,
    Mxf8f6f4,
    Mxf4,
    Mxf4nvf4,
}

/// The type of a matrix's elements, or of its scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum Format {
    F16,
    Bf16,
    Tf32,
    F32,
    E4m3,
    E5m2,
    E2m3,
    E3m2,
    E2m1,
    U8,
    S8,
    S32,
    Ue8m0,
    Ue4m3,
}

/// Types that go together. An `Option` is the bits that a choice adds, if it is legal.
struct Types {
    kind: Kind,
    /// Of A, B, D and the scales.
    formats: [Format; 4],
    bits: u32,
    /// For A and for B.
    scale_ids: [[Option<u32>; 4]; 2],
}

/// What else a kind allows.
struct Options {
    /// Saturating, negating A and B, and transposing A and B.
    flags: [Option<u32>; 5],
    sparsity: [Option<u32>; 4],
    /// The legal M and N, each with a bit for each multiple of 8. The bits of the index say whether
    /// there are two blocks, whether A is sparse, and whether B is transposed.
    shapes: [[u64; 2]; 8],
}

/// The named fields of an instruction descriptor, with the usual K of each kind. More may come, so
/// start from [`new`](Self::new):
///
/// ```
/// use ptx_asm::descriptor::{Format, InstructionDescriptor, Kind};
///
/// const NVFP4: u32 = InstructionDescriptor {
///     scale_type: Format::Ue4m3,
///     ..InstructionDescriptor::new(Kind::Mxf4nvf4, Format::E2m1, 128, 256)
/// }
/// .encode();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionDescriptor {
    /// The instruction's `.kind`, which decides the format.
    pub kind: Kind,
    /// The number in the instruction's `.cta_group`, which decides the legal shapes.
    pub cta_group: u32,
    /// The rows of A and D.
    pub m: u32,
    /// The columns of B and D.
    pub n: u32,
    /// The type of A.
    pub atype: Format,
    /// The type of B.
    pub btype: Format,
    /// The type of D.
    pub dtype: Format,
    /// Whether A is M-major.
    pub transpose_a: bool,
    /// Whether B is N-major.
    pub transpose_b: bool,
    /// Whether A is negated.
    pub negate_a: bool,
    /// Whether B is negated.
    pub negate_b: bool,
    /// Whether integer sums saturate.
    pub saturate: bool,
    /// For `.sp`, the sparsity selector.
    pub sparsity: Option<u32>,
    /// With block scaling, the type of the scales.
    pub scale_type: Format,
    /// With block scaling, the byte of a cell at which the scales of A start.
    pub scale_a_id: u32,
    /// With block scaling, the byte of a cell at which the scales of B start.
    pub scale_b_id: u32,
    /// Later targets bring more fields, so a value is written with `..`.
    #[doc(hidden)]
    pub __more: (),
}

impl InstructionDescriptor {
    /// A dense, K-major `m` by `n` multiply of two matrices of `element` by one block, with a
    /// 32-bit accumulator. Scales, if `kind` has them, are `.ue8m0`.
    pub const fn new(kind: Kind, element: Format, m: u32, n: u32) -> Self {
        Self {
            kind,
            cta_group: 1,
            m,
            n,
            atype: element,
            btype: element,
            dtype: if matches!(kind, Kind::I8) { Format::S32 } else { Format::F32 },
            transpose_a: false,
            transpose_b: false,
            negate_a: false,
            negate_b: false,
            saturate: false,
            sparsity: None,
            scale_type: Format::Ue8m0,
            scale_a_id: 0,
            scale_b_id: 0,
            __more: (),
        }
    }

    /// The `idesc` operand.
    ///
    /// # Panics
    ///
    /// If the kind does not allow one of the fields.
    pub const fn encode(self) -> u32 {
        let types = self.types();
        let options = options(self.kind);
        let mut bits = types.bits | self.flags(&options);
        bits |= pick(&types.scale_ids[0], self.scale_a_id).expect("the scale id of A is not legal");
        bits |= pick(&types.scale_ids[1], self.scale_b_id).expect("the scale id of B is not legal");
        if let Some(selector) = self.sparsity {
            bits |= pick(&options.sparsity, selector).expect("the sparsity selector is too large");
        }
        bits | self.shape(&options)
    }

    const fn types(self) -> &'static Types {
        let mut rest = TYPES;
        while let [types, later @ ..] = rest {
            let [a, b, d, scale] = types.formats;
            if types.kind as u8 == self.kind as u8
                && a as u8 == self.atype as u8
                && b as u8 == self.btype as u8
                && d as u8 == self.dtype as u8
                && scale as u8 == self.scale_type as u8
            {
                return types;
            }
            rest = later;
        }
        panic!("this kind does not take these types of A, B, D and the scales")
    }

    const fn flags(self, options: &Options) -> u32 {
        let asked = [
            (self.saturate, "this kind cannot saturate"),
            (self.negate_a, "this kind cannot negate"),
            (self.negate_b, "this kind cannot negate"),
            (self.transpose_a, "this kind cannot transpose"),
            (self.transpose_b, "this kind cannot transpose"),
        ];
        let mut bits = 0;
        let mut at = 0;
        while at < asked.len() {
            if let (true, refusal) = asked[at] {
                bits |= options.flags[at].expect(refusal);
            }
            at += 1;
        }
        bits
    }

    const fn shape(self, options: &Options) -> u32 {
        assert!(matches!(self.cta_group, 1 | 2), "the `.cta_group` is 1 or 2");
        let case = (self.cta_group as usize - 1)
            | (self.sparsity.is_some() as usize) << 1
            | (self.transpose_b as usize) << 2;
        let [heights, widths] = options.shapes[case];
        assert!(has(heights, self.m), "this multiply cannot have this M");
        assert!(has(widths, self.n), "this multiply cannot have this N");
        self.m * BITS_PER_ROW + self.n * BITS_PER_COLUMN
    }
}

const fn pick(choices: &[Option<u32>; 4], index: u32) -> Option<u32> {
    if (index as usize) < choices.len() { choices[index as usize] } else { None }
}

const fn has(multiples_of_8: u64, extent: u32) -> bool {
    extent.is_multiple_of(8) && extent / 8 < u64::BITS && multiples_of_8 >> (extent / 8) & 1 != 0
}
