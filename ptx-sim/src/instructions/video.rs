//! Video instructions: arithmetic on selected bytes and half-words.

use Modifier::{Add, Max, Min, Po, Sat, Shr7, Shr15};
use ptx_table::Selector;

use super::bits::{limit, takes_clamp};
use super::compare::Relation;
use super::exact::{Integer, exact};
use crate::prelude::*;

macro_rules! models {
    ($($name:literal => $decode:expr,)*) => {
        pub(super) static MODELS: &[Model] = &[$(Model::new($name, $decode)),*];
    };
}

models! {
    "vadd" => scalar, "vsub" => scalar, "vabsdiff" => scalar, "vmin" => scalar, "vmax" => scalar,
    "vshl" => scalar, "vshr" => scalar, "vset" => scalar, "vmad" => vmad,
    "vadd2" => halves, "vsub2" => halves, "vavrg2" => halves, "vabsdiff2" => halves,
    "vmin2" => halves, "vmax2" => halves, "vset2" => halves,
    "vadd4" => bytes, "vsub4" => bytes, "vavrg4" => bytes, "vabsdiff4" => bytes,
    "vmin4" => bytes, "vmax4" => bytes, "vset4" => bytes,
}

type Operation = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

fn operation(d: &mut Decoder) -> Decoded<Operation> {
    let clamps = takes_clamp(d);
    Ok(match d.name().trim_end_matches(['2', '4']) {
        "vadd" => Box::new(|a, b| a + b),
        "vsub" => Box::new(|a, b| a - b),
        "vavrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        "vabsdiff" => Box::new(|a, b| (a - b).abs()),
        "vmin" => Box::new(i128::min),
        "vmax" => Box::new(i128::max),
        "vshl" => Box::new(move |a, b| a << limit(b, clamps)),
        "vshr" => Box::new(move |a, b| a >> limit(b, clamps)),
        _ => {
            let relation = Relation::take(d)?;
            Box::new(move |a, b| relation.holds(a.cmp(&b)).into())
        }
    })
}

/// The signedness and selector of `d`, `a` and `b`.
fn parts(d: &mut Decoder) -> [(bool, Option<Selector>); 3] {
    d.accept(&[Modifier::U32, Modifier::S32]);
    tabulate(|at| (d.leaves[at].ty.is_signed(), d.arguments[at].decoration.selector))
}

/// The type and index of the one part that a selector picks.
fn part((is_signed, selector): (bool, Option<Selector>)) -> (Integer, u32) {
    let bits = selector.map_or(32, |selector| if selector.is_half() { 16 } else { 8 });
    let index = selector.and_then(|selector| selector.digits().next()).unwrap_or(0);
    (Integer::new(bits, is_signed), index.into())
}

fn scalar(d: &mut Decoder) -> Decoded {
    let operation = operation(d)?;
    let [to, left, right] = parts(d).map(part);
    let saturates = d.take(Sat);
    let secondary = d.take_any(&[Add, Min, Max]);
    exact(d, move |[a, b, c, _]| {
        let result = operation(left.0.element(a, left.1), right.0.element(b, right.1));
        let result = if saturates { to.0.saturate(result) } else { result };
        match secondary {
            Some(Add) => result + c,
            Some(Min) => result.min(c),
            Some(_) => result.max(c),
            None => to.0.insert(c, to.1, result),
        }
    })
}

fn vmad(d: &mut Decoder) -> Decoded {
    let [_, left, right] = parts(d).map(part);
    let [a, b, subtracts] = [1, 2, 3].map(|at| d.arguments[at].decoration.minus);
    let negates = a != b;
    let plus = i128::from(d.take(Po));
    let saturates = d.take(Sat);
    let scale = d.take_any(&[Shr7, Shr15]).and_then(Modifier::number).unwrap_or(0);
    let result = Integer::new(32, left.0.is_signed || right.0.is_signed || negates || subtracts);
    exact(d, move |[a, b, c, _]| {
        let product = left.0.element(a, left.1) * right.0.element(b, right.1);
        let addend = if subtracts { result.wrap(!c) + 1 } else { result.wrap(c) };
        let sum = (if negates { -product } else { product } + addend + plus) >> scale;
        if saturates { result.saturate(sum) } else { sum }
    })
}

fn halves(d: &mut Decoder) -> Decoded {
    simd(d, 2)
}

fn bytes(d: &mut Decoder) -> Decoded {
    simd(d, 4)
}

fn simd(d: &mut Decoder, count: u32) -> Decoded {
    let operation = operation(d)?;
    let [to, left, right] = parts(d);
    let saturates = d.take(Sat);
    let accumulates = d.take(Add);
    // A selector lists its elements from the highest down; those of `b` follow those of `a`.
    let elements = |(is_signed, selector): (bool, Option<Selector>), first: u32| {
        let listed = selector.map(|selector| selector.digits().map(u32::from).collect());
        let mut indices: Vec<u32> =
            listed.unwrap_or_else(|| (first..first + count).rev().collect());
        indices.reverse();
        (Integer::new(32 / count, is_signed), indices)
    };
    let to = elements(to, 0);
    let left = elements(left, 0);
    let right = elements(right, count);
    exact(d, move |[a, b, c, _]| {
        let both = b << 32 | i128::from(a as u32);
        to.1.iter().fold(c, |packed, &at| {
            let pick = |(ty, indices): &(Integer, Vec<u32>)| ty.element(both, indices[at as usize]);
            let result = operation(pick(&left), pick(&right));
            let result = if saturates { to.0.saturate(result) } else { result };
            if accumulates { packed + result } else { to.0.insert(packed, at, result) }
        })
    })
}
