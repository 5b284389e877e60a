//! `mma` and `wmma.mma`.

use ptx_table::tensor_core::Multiplier;

use super::{Element, Fragment, Matrix, Metadata, Product, Sparsity, take_shape};
use crate::numeric::Rounding;
use crate::prelude::*;

/// A matrix in registers.
struct Held {
    fragment: Fragment,
    element: Element,
    registers: Vec<Operand>,
}

impl Held {
    fn read(&self, warp: &Warp) -> Matrix {
        let Self { fragment, element, registers } = self;
        match element.bits {
            64 => {
                Matrix::gather(fragment, *element, registers.iter().map(|&it| warp.read::<u64>(it)))
            }
            _ => Matrix::gather(
                fragment,
                *element,
                registers.iter().map(|&it| warp.read_word(it, 0)),
            ),
        }
    }
}

/// The scales of A or of B.
struct Scales {
    element: Element,
    /// How many each row has.
    count: usize,
    data: Operand,
    byte: Operand,
    thread: Operand,
}

impl Scales {
    /// A's rows come from a pair of lanes in every four, and B's from one lane.
    fn apply(&self, warp: &Warp, matrix: &mut Matrix) -> Outcome {
        let byte = usize::from(warp.read_uniform::<u16>(self.byte, "a scale's byte selector")?);
        let thread =
            usize::from(warp.read_uniform::<u16>(self.thread, "a scale's thread selector")?);
        let holders = matrix.rows / 8;
        if byte >= 4 || byte % self.count != 0 || thread * holders >= 4 {
            let message = format!("{{{byte}, {thread}}} selects no {} scales", self.count);
            return Err(Violation::new(FaultKind::InvalidOperand, message));
        }
        let data = warp.read::<u32>(self.data);
        let mut scales = Matrix::zeros(matrix.rows, self.count);
        for (row, block) in
            (0..matrix.rows).flat_map(|row| (0..self.count).map(move |block| (row, block)))
        {
            let lane = row % 8 * 4 + thread * holders + row / 8;
            let is_undefined = data.undefined.bytes[byte + block] >> lane & 1 != 0;
            let value = self.element.decode((data[lane] >> (8 * (byte + block))).into());
            scales.set(row, block, (value, is_undefined.then_some(data.undefined)));
        }
        matrix.scale_blocks(&scales);
        Ok(())
    }
}

/// The elements of D, A, B and C.
fn take_elements(decoder: &mut Decoder) -> Decoded<[Element; 4]> {
    let d = Element::take(decoder)?;
    let next = Element::take(decoder)?;
    let Ok(b) = Element::take(decoder) else {
        // `wmma.mma` does not name `.f16` multiplicands.
        return Ok([d, Element::F16, Element::F16, next]);
    };
    let c = Element::take(decoder)?;
    let in_bytes = decoder.take_any(&[Modifier::KindF8f6f4, Modifier::KindMxf8f6f4]).is_some();
    Ok(if in_bytes { [d, next.in_bytes(), b.in_bytes(), c] } else { [d, next, b, c] })
}

fn take_scales(decoder: &mut Decoder) -> Decoded<Option<[Scales; 2]>> {
    if !decoder.take(Modifier::BlockScale) {
        return Ok(None);
    }
    let four_bits = decoder.take_any(&[Modifier::KindMxf4, Modifier::KindMxf4nvf4]).is_some();
    let size =
        decoder.take_any(&[Modifier::ScaleVec1X, Modifier::ScaleVec2X, Modifier::ScaleVec4X]);
    let count = size.and_then(Modifier::number).map_or(1 + usize::from(four_bits), usize::from);
    let element = Element::take(decoder)?;
    let scales = |matrix| {
        Ok(Scales {
            element,
            count,
            data: decoder.operand(&format!("scale_{matrix}_data"))?,
            byte: decoder.operand(&format!("byte_id_{matrix}"))?,
            thread: decoder.operand(&format!("thread_id_{matrix}"))?,
        })
    };
    Ok(Some([scales('a')?, scales('b')?]))
}

/// The layouts of `.m8n8k4` on `.f16`, which is four multiplies by eight lanes each. They become
/// one of 32 by 32, of which only the blocks on the diagonal are kept.
fn four_at_once([d, _, _, c]: [Element; 4], [a_row, b_row]: [bool; 2]) -> [Fragment; 4] {
    let block = |lane: usize| lane / 4 % 4 * 8;
    let half = move |lane: usize| block(lane) + lane / 16 * 4;
    let multiplicand = |along_k: bool| {
        Fragment::from_fn([32, 4], 4, |lane, element| match along_k {
            true => (half(lane) + lane % 4, element),
            false => (half(lane) + element, lane % 4),
        })
    };
    let accumulator = |ty: Element| {
        Fragment::from_fn([32, 32], 8, |lane, element| match ty.bits {
            16 => (half(lane) + lane % 4, block(lane) + element),
            _ => {
                (half(lane) + (lane & 1) + (element & 2), block(lane) + (element & 5) + (lane & 2))
            }
        })
    };
    [accumulator(d), multiplicand(a_row), multiplicand(!b_row), accumulator(c)]
}

pub(super) fn decode(decoder: &mut Decoder) -> Decoded {
    let [m, n, k] = take_shape(decoder)?;
    let elements @ [d, a, b, c] = take_elements(decoder)?;
    let scales = take_scales(decoder)?;
    let is_row =
        [(); 2].map(|()| decoder.take_any(&[Modifier::Row, Modifier::Col]) == Some(Modifier::Row));
    let metadata = match decoder.take_any(&[Modifier::Sp, Modifier::SpOrderedMetadata]) {
        None => None,
        Some(variant) => Some(Metadata {
            sparsity: Sparsity { bits: a.bits, ordered: variant == Modifier::SpOrderedMetadata },
            register: decoder.operand("e")?,
            selector: decoder.constant("f")? as usize % 4,
        }),
    };
    let saturate = decoder.take(Modifier::Satfinite);
    decoder.accept(&[Modifier::And, Modifier::Popc]);
    let is_four_at_once = k == 4 && a.bits == 16;
    let multiplier = match decoder.name() {
        "wmma.mma" => Multiplier::Wmma,
        _ if is_four_at_once => Multiplier::MmaM8n8k4,
        _ => Multiplier::Mma,
    };
    // Where only one of C and D is `.f16`, it is converted outside the multiply.
    let accumulator = if c.bits > d.bits { c } else { d };
    let scale = scales.as_ref().map(|[scales, _]| scales.element);
    let product = match decoder.take_map(Rounding::of) {
        rounding if a.bits == 64 => Product::Fused(rounding.unwrap_or(Rounding::NearestEven)),
        _ if decoder.take(Modifier::Xor) => Product::Xor,
        _ => Product::new(multiplier, [accumulator, a, b], scale),
    };
    let fragments = if is_four_at_once {
        four_at_once(elements, is_row)
    } else {
        let stored = if metadata.is_some() { k / 2 } else { k };
        let sums = Fragment::accumulator(m, n);
        [
            sums.clone(),
            Fragment::multiplicand(m, stored, a.bits),
            Fragment::multiplicand(n, k, b.bits),
            sums,
        ]
    };
    let [d, a, b, c] = [(0, "d"), (1, "a"), (2, "b"), (3, "c")].map(|(at, name)| Held {
        fragment: fragments[at].clone(),
        element: elements[at],
        registers: decoder.vector(name),
    });
    Ok(Instruction::new(move |warp| {
        warp.require_full()?;
        warp.inspect(|it, warp| it.multiply(warp, [if is_four_at_once { 4 * m } else { m }, n, k]));
        let [mut a, mut b, mut sums] = [&a, &b, &c].map(|matrix| matrix.read(warp));
        if let Some(metadata) = &metadata {
            a = metadata.expand(warp, &a)?;
        }
        if let Some([a_scales, b_scales]) = &scales {
            a_scales.apply(warp, &mut a)?;
            b_scales.apply(warp, &mut b)?;
        }
        sums.accumulate(&a, &b, product, warp.launch.architecture);
        sums.scatter(warp, &d.registers, (&d.fragment, d.element), saturate);
        Ok(())
    }))
}
