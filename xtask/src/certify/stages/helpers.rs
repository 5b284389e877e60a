//! Inline-asm helpers through NVRTC to a cubin. Those of the covering selection are used twice
//! in one kernel, so that a name declared in a helper's block would clash; the rest once, for time.

use std::fmt::Write;

use anyhow::{Result, ensure};
use ptx_render::{Binding, CUDA_PRELUDE, Helper, Place, Predication};
use ptx_table::{Form, Role, Spelling, Target};
use ptx_toolkit::{Nvrtc, PINNED_VERSION};
use rayon::prelude::*;

use super::operands::{Variation, for_each_variation};
use super::{Trial, any_of, build_all};
use crate::certify::Run;
use crate::certify::cover::{Cover, Depth};
use crate::certify::oracle::complaint;
use crate::certify::statement::{Company, usual_constant};
use crate::certify::subject::Subject;

const HELPERS_PER_SOURCE: usize = 120;

/// The legal values of `guarded` and `preserve_dst`.
const GUARDS: [(bool, bool); 3] = [(false, false), (true, false), (true, true)];

/// One helper, and the blocks that call it on live operands.
struct Use {
    spelling: Spelling,
    company: Company,
    name: String,
    predication: Predication,
    /// How many copies must be in the PTX: two calls with no input may be merged.
    copies: usize,
    definition: String,
    call: String,
}

pub fn certify(run: &Run) -> Result<String> {
    let nvrtc = Nvrtc::find()?;
    let version = nvrtc.version();
    ensure!(PINNED_VERSION.starts_with(&version), "found NVRTC {version}, not {PINNED_VERSION}");
    let chosen: Vec<_> = run.subjects.par_iter().flat_map_iter(|one| choose(run, one)).collect();
    let trials = chosen.iter().map(|(target, one)| (*target, one)).collect();
    build_all(run, ("helpers", HELPERS_PER_SOURCE), trials, |target, uses| {
        // The assembler inside NVRTC would take this process with it when it crashed.
        match complaint(nvrtc.compile_to_ptx(&source(uses), target))? {
            Ok(ptx) => {
                Ok(complaint(run.ptxas.assemble(&ptx, target))?
                    .and_then(|_| all_survive(uses, &ptx)))
            }
            Err(complaint) => Ok(Err(complaint)),
        }
    })?;
    let count = |kind| chosen.iter().filter(|(_, one)| one.predication == kind).count();
    Ok(format!(
        "{} helpers: {} plain, {} _pred, {} _pred_undef and {} _pred_keep",
        chosen.len(),
        count(Predication::None),
        count(Predication::Guarded),
        count(Predication::Undefined),
        count(Predication::Keep),
    ))
}

/// The helpers of one signature: plain, guarded, and keeping its destinations if it has any.
pub fn variants(form: &Form, signature: usize) -> impl Iterator<Item = Helper<'_>> {
    let exists = Helper::exists(form, signature);
    let flags = GUARDS.into_iter().filter(move |_| exists);
    flags.filter_map(move |(guarded, keep)| Helper::new(form, signature, guarded, keep).ok())
}

/// The covering selection has every variant for each outline of operands, and one variant for each further modifier and for
/// each other way to pass an operand: a wider register, a sink, a negation or a selector.
fn choose(run: &Run, subject: &Subject) -> Vec<(Target, Use)> {
    let mut random = fastrand::Rng::with_seed(run.seed);
    let mut chosen = Vec::new();
    let mut cover = Cover::default();
    for form in subject.forms() {
        for (at, signature) in form.signatures().iter().enumerate() {
            let claimed = run.among(signature.availability.targets());
            let Some(target) = any_of(claimed, &mut random) else { continue };
            let new_outline = cover.add_operand_outline(&signature.leaves);
            let new_modifier = cover.add_modifiers(form.spelling());
            let all_twice =
                if run.depth == Depth::Sample { cover.add("entry") } else { new_outline };
            let one_twice = new_outline || (new_modifier && run.depth != Depth::Sample);
            if !(all_twice || one_twice || run.depth == Depth::Exhaustive) {
                continue;
            }
            let helpers: Vec<_> = variants(&form, at).collect();
            let picked = random.choice(0..helpers.len()).filter(|_| one_twice);
            for (index, helper) in helpers.iter().enumerate() {
                if all_twice || picked == Some(index) {
                    chosen.push((target, Use::new(&form, helper, 2)));
                } else if run.depth == Depth::Exhaustive {
                    chosen.push((target, Use::new(&form, helper, 1)));
                }
            }
        }
    }
    if run.depth != Depth::Sample {
        for_each_variation(subject, |variation| {
            let Variation { form, signature, at, ref arguments, .. } = *variation;
            let leaves = variation.leaves();
            let places: Vec<_> = leaves
                .iter()
                .zip(arguments)
                .map(|(leaf, argument)| Place::of(leaf, argument))
                .collect();
            let is_usual =
                variants(form, signature).next().is_none_or(|usual| usual.places() == places);
            if !is_usual && variation.claim.is_some() && cover.add((leaves[at].name, places[at])) {
                let target = any_of(run.among(variation.statement().claim.targets()), &mut random);
                let helpers = GUARDS.into_iter().filter_map(|(guarded, keep)| {
                    Helper::with_places(form, signature, places.clone(), guarded, keep).ok()
                });
                let helper = random.choice(helpers.collect::<Vec<_>>());
                chosen.extend(target.zip(helper.map(|helper| Use::new(form, &helper, 2))));
            }
        });
    }
    chosen
}

impl Use {
    fn new(form: &Form, helper: &Helper, calls: usize) -> Self {
        let mut loads = String::new();
        let mut stores = String::new();
        let mut copies = 1;
        let mut constants = Vec::new();
        let mut arguments = Vec::new();
        for (at, (leaf, place)) in helper.leaves().iter().zip(helper.places()).enumerate() {
            match place.binding {
                Binding::Parameter(ty) => {
                    let ty = ty.name();
                    _ = write!(loads, "{ty} v{at} = *({ty}*)(data + {at}); ");
                    if leaf.role != Role::Destination {
                        copies = calls;
                    }
                    if leaf.role != Role::Source {
                        _ = write!(stores, "*({ty}*)(data + {at}) = v{at}; ");
                    }
                    arguments.push(format!("v{at}"));
                }
                Binding::Template => constants.push(usual_constant(leaf).to_string()),
                Binding::Sink | Binding::Special(_) => {}
            }
        }
        let name = helper.name();
        let length = helper.leaves().len();
        if helper.predication() != Predication::None {
            arguments.push(format!("*(bool*)(data + {length})"));
        }
        constants.extend(
            helper.leaves().iter().filter(|leaf| leaf.takes_offset()).map(|_| "32".to_owned()),
        );
        let constants = if constants.is_empty() {
            String::new()
        } else {
            format!("<{}>", constants.join(", "))
        };
        let arguments = arguments.join(", ");
        let call = format!(
            "  {{ {loads}{name}{constants}({arguments}); {stores}data += {length} + 1; }}\n"
        );
        let mut definition = String::new();
        helper.write_definition(&mut definition);
        let spelling = form.spelling();
        let company = Company::of(form, length);
        Self {
            spelling,
            company,
            name,
            predication: helper.predication(),
            copies,
            definition,
            call: call.repeat(calls),
        }
    }
}

fn source(uses: &[&Use]) -> String {
    let mut out = CUDA_PRELUDE.to_owned();
    out.extend(uses.iter().map(|one| &*one.definition));
    for (number, kernel) in Company::kernels(uses, |one| one.company).enumerate() {
        _ = writeln!(out, "extern \"C\" __global__ void kernel{number}(ptx_b128* data) {{");
        out.push_str("  data += threadIdx.x * 4096;\n");
        out.extend(kernel.iter().map(|one| &*one.call));
        out.push_str("}\n");
    }
    out
}

/// A helper that the compiler dropped was never assembled.
fn all_survive(uses: &[&Use], ptx: &str) -> Result<(), String> {
    let mut wanted = rustc_hash::FxHashMap::<String, usize>::default();
    uses.iter().for_each(|one| *wanted.entry(one.spelling.to_string()).or_default() += one.copies);
    let blocks = ptx.split("// begin inline asm").skip(1);
    for block in blocks.filter_map(|rest| Some(rest.split_once("// end inline asm")?.0)) {
        for word in block.split(|c: char| c.is_whitespace() || c == ';') {
            if let Some(count) = wanted.get_mut(word) {
                *count = count.saturating_sub(1);
            }
        }
    }
    let survive = wanted.values().all(|&count| count == 0);
    survive.then_some(()).ok_or_else(|| "a use of the helper is missing from the PTX".to_owned())
}

impl Trial for Use {
    fn spelling(&self) -> Spelling {
        self.spelling
    }

    fn company(&self) -> Company {
        self.company
    }

    fn example(&self) -> String {
        self.name.clone()
    }
}
