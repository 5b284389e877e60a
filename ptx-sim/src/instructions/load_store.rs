//! Loads, stores and cache hints.

use Modifier::*;

use super::{hint, invalid};
use crate::machine::{Plain, Semantics, Transfer};
use crate::memory::number;
use crate::prelude::*;
use crate::race::{Proxy, Scope};

pub(super) static MODELS: &[Model] = &[
    Model::new("ld", load).note("`.volatile` is `.relaxed.sys`"),
    Model::new("ldu", load),
    Model::new("st", store),
    Model::new("st.bulk", fill),
    hint("prefetch"),
    hint("prefetchu"),
    hint("applypriority"),
    hint("discard").note("no effect: the bytes keep their values"),
    Model::new("createpolicy.range", policy),
    Model::new("createpolicy.fractional", policy),
    Model::new("createpolicy.cvt", policy),
];

/// Takes what only tells caches what to keep.
pub(super) fn accept_cache_hints(d: &mut Decoder) {
    d.accept(&[Ca, Cg, Cs, Lu, Cv, Wb, Wt, ProxyReadonly, L2CacheHint]);
    d.accept(&[L1EvictNormal, L1EvictUnchanged, L1EvictFirst, L1EvictLast, L1NoAllocate]);
    d.accept(&[L2EvictNormal, L2EvictUnchanged, L2EvictFirst, L2EvictLast]);
    d.accept(&[L2Bytes64, L2Bytes128, L2Bytes256]);
}

/// Takes `.sem` and `.scope`; what is absent is as in `default`.
pub(crate) fn take_semantics(d: &mut Decoder, default: Semantics) -> Semantics {
    d.accept(&[Mmio, Weak]);
    let order = d.take_map(|sem| match sem {
        Relaxed | Volatile => Some((false, false)),
        Acquire => Some((true, false)),
        Release => Some((false, true)),
        AcqRel | Sc => Some((true, true)),
        _ => None,
    });
    let scope = d.take_map(|scope| match scope {
        Cta => Some(Scope::Block),
        Cluster => Some(Scope::Cluster),
        Gpu | Gl | Sys => Some(Scope::Device),
        _ => None,
    });
    let (acquires, releases) = order.unwrap_or((default.acquires, default.releases));
    let implied = if d.form.has(Volatile) { Scope::Device } else { default.scope };
    Semantics { scope: scope.unwrap_or(implied), acquires, releases, ..default }
}

/// Takes the vector length, space and type of an access, and returns the type and its bytes.
pub(super) fn take_element(d: &mut Decoder) -> Decoded<(Modifier, usize)> {
    d.accept(&[V2, V4, V8]);
    d.take_space();
    accept_cache_hints(d);
    let ty = d.take_type()?;
    Ok((ty, usize::from(ty.bits().unwrap_or(8) / 8)))
}

fn load(d: &mut Decoder) -> Decoded {
    let proxy = if d.take(Nc) || d.name() == "ldu" { Proxy::ReadOnly } else { Proxy::Generic };
    let semantics = take_semantics(d, Semantics { proxy, ..Semantics::WEAK });
    let (ty, width) = take_element(d)?;
    let destinations = d.vector("d");
    let [address] = d.addresses()?;
    let is_signed = ty.register_type().is_some_and(Type::is_signed);
    let parameter = match destinations[..] {
        [destination] if destination.bytes as usize == width && width <= 8 => {
            parameter_offset(d, address, width).map(|offset| (destination, offset))
        }
        _ => None,
    };
    let is_weak = semantics.scope == Scope::Weak;
    let extends = is_signed && width < 4;
    // Shared memory is simple only for the generic proxy.
    let is_usual =
        is_weak && !extends && (proxy == Proxy::Generic || address.space == Space::Global);
    let plain = Plain::new(address, &destinations, width).filter(|_| is_usual);
    Ok(Instruction::new(move |warp| {
        // Most kernels start with several of these, which are the same for all threads.
        if let Some((destination, offset)) = parameter
            && let Some(bytes) = warp.launch.parameters.get(offset..offset + width)
        {
            warp.write_uniform(destination, number(bytes));
            return Ok(());
        }
        if plain.as_ref().is_some_and(|plain| warp.load_window(plain)) {
            return Ok(());
        }
        let mut transfer = Transfer::new(destinations.len() * width);
        let addresses = warp.addresses(address)?;
        warp.confine_load(address, &addresses, &mut transfer)?;
        warp.load_value(&mut transfer, address.space, &addresses, semantics)?;
        warp.inspect_access(Touch::Plain, address.space, &addresses, transfer.length);
        warp.unpack(&transfer, &destinations, width, is_signed);
        Ok(())
    }))
}

/// Where in the kernel's parameters a constant address is, if it is aligned for `length` bytes.
fn parameter_offset(d: &Decoder, address: Address, length: usize) -> Option<usize> {
    let constant = d.arguments[usize::from(address.place)].address?;
    let at = Location::resolve(address.space, constant.wrapping_add_signed(address.offset), 0, 0);
    let at = at.and_then(|at| at.aligned(length)).ok()?;
    (at.region == Region::Parameters).then_some(at.offset as usize)
}

fn store(d: &mut Decoder) -> Decoded {
    let semantics = take_semantics(d, Semantics::WEAK);
    let (_, width) = take_element(d)?;
    let sources = d.vector("b");
    let [address] = d.addresses()?;
    let space = address.space;
    let has_sinks = sources.iter().any(|source| source.is_sink());
    let plain = Plain::new(address, &sources, width).filter(|_| semantics.scope == Scope::Weak);
    Ok(Instruction::new(move |warp| {
        if plain.as_ref().is_some_and(|plain| warp.store_window(plain)) {
            return Ok(());
        }
        let addresses = warp.addresses(address)?;
        warp.inspect_access(Touch::Plain, space, &addresses, sources.len() * width);
        if !has_sinks {
            warp.confine(address, &addresses, |_| (sources.len() * width) as u64, Verb::Write)?;
            return warp.store(&warp.pack(&sources, width), space, &addresses, semantics);
        }
        for lane in lanes_of(warp.active) {
            warp.locate_in_lane(lane, space, addresses[lane], sources.len() * width)?;
        }
        let mut written = (0..).step_by(width).zip(&sources).filter(|(_, one)| !one.is_sink());
        written.try_for_each(|(offset, source)| {
            let addresses = addresses.map(|address| address.wrapping_add(offset));
            warp.confine(address, &addresses, |_| width as u64, Verb::Write)?;
            warp.store(&warp.pack(&[*source], width), space, &addresses, semantics)
        })
    }))
}

fn fill(d: &mut Decoder) -> Decoded {
    d.accept(&[Weak, SharedCta]);
    let [address] = d.addresses()?;
    let size = d.operand("size")?;
    Ok(Instruction::new(move |warp| {
        let addresses = warp.addresses(address)?;
        let sizes = warp.read_defined::<u64>(size, "a size")?;
        warp.confine(address, &addresses, |lane| sizes[lane], Verb::Write)?;
        for lane in lanes_of(warp.active) {
            let at = warp.locate_in_lane(lane, address.space, addresses[lane], 8)?;
            let size = sizes[lane];
            if size % 8 != 0 || size > 1 << 24 || !matches!(at.region, Region::Shared(_)) {
                return Err(invalid(format!("cannot fill {size} bytes at {at}")).in_lane(lane));
            }
            warp.memory(lane).write(at, &vec![0; size as usize], &Holes::NONE)?;
        }
        Ok(())
    }))
}

/// A policy is opaque, and only ever a hint.
fn policy(d: &mut Decoder) -> Decoded {
    accept_cache_hints(d);
    d.accept(&[Global, L2, B64]);
    let destination = d.arguments[0].operand;
    Ok(Instruction::new(move |warp| {
        warp.write(destination, &Lanes::splat(0_u64));
        Ok(())
    }))
}
