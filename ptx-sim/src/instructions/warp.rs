//! Exchanges among the lanes of a warp.

use Modifier::{
    Abs, Add, All, And, Any, Ballot, Bfly, Down, F32, Idx, Max, Min, NaN, Or, Uni, Up, Xor,
};

use crate::machine::{Row, Word, mask_where};
use crate::numeric::vectorized;
use crate::prelude::*;
use crate::program::{Collective, Exchange, Router};

pub(super) static MODELS: &[Model] = &[
    Model::new("bar.warp.sync", |d| collective(d, vec![], |_, _| value(Lanes::splat(0)))),
    Model::new("shfl", shfl),
    Model::new("vote", vote),
    Model::new("match", matching),
    Model::new("redux", redux),
    Model::new("elect", elect).note("it picks the lowest lane"),
    Model::new("activemask", activemask),
];

/// Takes the type. The destinations are told apart by being predicates or not.
fn collective(
    d: &mut Decoder,
    inputs: Vec<(Operand, usize)>,
    exchange: impl Fn(Mask, &[Word]) -> Exchange + Send + Sync + 'static,
) -> Decoded {
    d.take_type().ok();
    let destination = |is_predicate| {
        let mut all = d.leaves.iter().zip(d.arguments);
        let found = all.find(|(leaf, _)| {
            leaf.role == ptx_table::Role::Destination && (leaf.ty == Type::Pred) == is_predicate
        });
        found.map_or(Operand::SINK, |(_, argument)| argument.operand)
    };
    Ok(Instruction::Collective(Box::new(Collective {
        form: d.form,
        members: d.operand("membermask")?,
        orders_memory: d.name() == "bar.warp.sync",
        inputs,
        value: destination(false),
        predicate: destination(true),
        exchange: Box::new(exchange),
        route: None,
    })))
}

fn value(lanes: Lanes<u32>) -> Exchange {
    (lanes.into(), 0, Undefined::NONE)
}

/// A result that all members share is undefined if any input is.
fn shared(undefined: Undefined) -> Undefined {
    undefined.in_lanes(if undefined.lanes() == 0 { 0 } else { FULL })
}

fn shfl(d: &mut Decoder) -> Decoded {
    let route: Router = match d.take_any(&[Up, Down, Bfly, Idx]) {
        Some(Up) => |b, c, sources| find_sources(b, c, sources, true, |lane, b, _| lane - b),
        Some(Down) => |b, c, sources| find_sources(b, c, sources, false, |lane, b, _| lane + b),
        Some(Bfly) => |b, c, sources| find_sources(b, c, sources, false, |lane, b, _| lane ^ b),
        _ => |b, c, sources| {
            find_sources(b, c, sources, false, |lane, b, segment| lane & segment | b & !segment)
        },
    };
    let inputs = vec![(d.operand("a")?, 0), (d.operand("b")?, 0), (d.operand("c")?, 0)];
    let mut shuffle = collective(d, inputs, move |members, inputs| {
        let (a, b, c) = (&inputs[0], &inputs[1], &inputs[2]);
        let mut sources = [0; WARP];
        let in_range = route(&b.lanes.values, &c.lanes.values, &mut sources);
        let source = |lane: usize| sources[lane] as usize;
        let absent = members & mask_where(|lane| members >> source(lane) & 1 == 0);
        let control = b.undefined() | c.undefined();
        let mut moved = a.shuffled(source);
        moved.spoil(Undefined::new(absent, Cause::AbsentLane) | control);
        (moved, in_range, control)
    })?;
    if let Instruction::Collective(collective) = &mut shuffle {
        collective.route = Some(route);
    }
    Ok(shuffle)
}

/// Sets the lane that each lane of a `shfl` reads, and returns those whose source is in range. The
/// others read themselves. `source` takes the lane, its `b` and its mask of segments.
#[inline(always)]
fn find_sources(
    b: &Row,
    c: &Row,
    sources: &mut Row,
    goes_up: bool,
    source: impl Fn(i32, i32, i32) -> i32,
) -> Mask {
    vectorized(
        #[inline(always)]
        || {
            let segment = |lane: usize| c[lane] as i32 >> 8 & 31;
            let bound =
                |lane: usize| lane as i32 & segment(lane) | c[lane] as i32 & 31 & !segment(lane);
            let source = |lane: usize| source(lane as i32, b[lane] as i32 & 31, segment(lane));
            let is_in_range = |lane| {
                if goes_up { source(lane) >= bound(lane) } else { source(lane) <= bound(lane) }
            };
            let in_range = mask_where(is_in_range);
            *sources =
                tabulate(|lane| if is_in_range(lane) { source(lane) as u32 } else { lane as u32 });
            in_range
        },
    )
}

fn vote(d: &mut Decoder) -> Decoded {
    let mode = d.take_any(&[All, Any, Uni, Ballot]);
    collective(d, vec![(d.operand("a")?, 0)], move |members, inputs| {
        let ayes = members & mask_where(|lane| inputs[0][lane] != 0);
        let unknown = inputs[0].undefined().lanes();
        let undefined = shared(inputs[0].undefined());
        let (holds, deciding) = match mode {
            Some(All) => (ayes == members, members & !ayes),
            Some(Any) => (ayes != 0, ayes),
            _ => (ayes == 0 || ayes == members, 0),
        };
        // One defined vote can settle `.all` or `.any`.
        let unsettled = if deciding & !unknown == 0 { undefined } else { Undefined::NONE };
        let ballot = match unknown {
            0 => Lanes::splat(ayes).into(),
            _ => Word::new([ayes; WARP], &[unknown; WARP], undefined),
        };
        (ballot, Mask::from(holds) * FULL, unsettled)
    })
}

fn matching(d: &mut Decoder) -> Decoded {
    let needs_all = d.take_any(&[Any, All]) == Some(All);
    let a = d.operand("a")?;
    collective(d, vec![(a, 0), (a, 1)], move |members, inputs| {
        let key = |lane| (inputs[0][lane], inputs[1][lane]);
        let undefined = shared(inputs[0].undefined() | inputs[1].undefined());
        let peers = Lanes::from_fn(undefined, |own| {
            let peers = members & mask_where(|lane| key(lane) == key(own));
            if needs_all && peers != members { 0 } else { peers }
        });
        (peers.into(), mask_where(|lane| peers[lane] != 0), undefined)
    })
}

fn redux(d: &mut Decoder) -> Decoded {
    let op = d.take_any(&[Add, Min, Max, And, Or, Xor]).unwrap_or(Add);
    let ty = d.take_type()?;
    let inputs = vec![(d.operand("src")?, 0)];
    if ty == F32 {
        const NAN: u32 = 0x7fff_ffff;
        let absolute = d.take(Abs);
        let spreads_nan = d.take(NaN);
        return collective(d, inputs, move |members, inputs| {
            let all = lanes_of(members).map(|lane| f32::from_bits(inputs[0][lane]));
            let numbers = all.clone().filter(|value| !value.is_nan());
            let numbers = numbers.map(|value| if absolute { value.abs() } else { value });
            let result = match op {
                _ if spreads_nan && all.clone().any(f32::is_nan) => None,
                Min => numbers.min_by(f32::total_cmp),
                _ => numbers.max_by(f32::total_cmp),
            };
            let values = [result.map_or(NAN, f32::to_bits); WARP];
            value(Lanes { values, undefined: shared(inputs[0].undefined()) })
        });
    }
    let reduce =
        super::reduction(op, ty, false).ok_or_else(|| d.unmodelled(format_args!("`{op}`")))?;
    collective(d, inputs, move |members, inputs| {
        let result = lanes_of(members).map(|lane| inputs[0][lane].into()).reduce(reduce);
        let values = [result.unwrap_or(0) as u32; WARP];
        value(Lanes { values, undefined: shared(inputs[0].undefined()) })
    })
}

fn elect(d: &mut Decoder) -> Decoded {
    collective(d, vec![], |members, _| {
        let leader = members.trailing_zeros();
        (Lanes::splat(leader).into(), 1 << leader, Undefined::NONE)
    })
}

fn activemask(d: &mut Decoder) -> Decoded {
    let _ = d.take_type()?;
    let [destination] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        warp.write(destination, &Lanes::splat(warp.active));
        Ok(())
    }))
}
