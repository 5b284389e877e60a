//! What the target has, and how much of it.

use std::fmt;

use ptx_table::{
    Availability, Form, Modifier, Space, SpecialRegister, Target, TargetSet, Type, Version, limits,
};

use super::Report;
use super::calls::CallGraph;
use crate::FindingKind;
use crate::ir::*;

const CLUSTERS: Availability = Availability::on(TargetSet::from_number(90));
const B128_REGISTERS: Availability = Availability::EVERYWHERE.since(8, 3);
/// The address of a kernel's parameter is taken with `cvta.param`.
const TENSOR_MAP_PARAMETERS: Availability = Availability::EVERYWHERE.since(7, 7);

/// Checks the device functions against `target`, and returns the lowest PTX version that they need.
pub(super) fn target(report: &mut Report, graph: &CallGraph, target: Target) -> Version {
    let mut needs = Needs { report, target, version: target.since() };
    let functions = &needs.report.module.functions;
    let summaries: Vec<Summary> =
        functions.iter().map(|function| needs.function(function)).collect();
    for (index, function) in functions.iter().enumerate() {
        let Some(attributes) = function.kernel else { continue };
        let reached: Vec<&Summary> =
            graph.reach([index]).into_iter().map(|(index, _)| &summaries[index]).collect();
        needs.launch(function, &attributes);
        needs.shared_memory(function, &attributes, &reached);
        agreement(needs.report, &reached);
    }
    needs.version
}

/// What a function adds to each kernel that reaches it.
#[derive(Default)]
struct Summary<'a> {
    shared: Vec<&'a Array>,
    /// The first use of each modifier on which a kernel must agree.
    kernel_wide: Vec<(Modifier, Site)>,
}

struct Needs<'a, 'm> {
    report: &'a mut Report<'m>,
    target: Target,
    version: Version,
}

impl Needs<'_, '_> {
    fn need(&mut self, availability: &Availability, site: Site, what: fmt::Arguments) {
        match availability.version_on(self.target) {
            Some(version) => self.version = self.version.max(version),
            None => {
                let (target, targets) = (self.target, availability.targets());
                let message = format!("{what} is not on {target}; it is on {targets}");
                self.report.add(FindingKind::Target, site, message);
            }
        }
    }

    fn function<'f>(&mut self, function: &'f Function) -> Summary<'f> {
        let (Binding::Device(bound), mut summary) = (function.binding, Summary::default()) else {
            return Summary::default();
        };
        if bound != self.target {
            let message = format!(
                "`{}` is bound to {bound}, but the module is compiled for {}",
                function.name, self.target
            );
            self.report.add(FindingKind::Target, function.site, message);
        }
        if function.registers.contains(&ValueType::Scalar(Type::B128)) {
            self.need(&B128_REGISTERS, function.site, format_args!("a 128-bit register"));
        }
        for statement in &function.statements {
            let Op::Instruction { form, signature, .. } = statement.op else { continue };
            let availability = &form.signatures()[usize::from(signature)].availability;
            match availability.version_on(self.target) {
                Some(version) if version > self.version => self.version = version,
                Some(_) => {}
                None => self.lacks(form, availability, statement.site),
            }
            if let Some(&Operand::Special(special)) = function.operands(statement).last() {
                self.special(special, statement.site);
            }
            if let Some(modifier) = form.kernel_wide_modifier()
                && summary.kernel_wide.iter().all(|&(seen, _)| seen != modifier)
            {
                summary.kernel_wide.push((modifier, statement.site));
            }
        }
        for (_, array) in function.used_arrays() {
            if array.space == Space::Shared {
                summary.shared.push(array);
            } else if array.bytes() > Some(limits::LOCAL_BYTES) {
                let message = format!(
                    "`{}` is past a thread's {} bytes of local memory",
                    array.name,
                    limits::LOCAL_BYTES
                );
                self.report.add(FindingKind::Target, function.site, message);
            }
        }
        summary
    }

    #[cold]
    fn lacks(&mut self, form: &Form, availability: &Availability, site: Site) {
        let qualifier =
            if availability == form.availability() { "" } else { " with these operands" };
        self.need(availability, site, format_args!("`{form}`{qualifier}"));
    }

    #[inline(never)]
    fn special(&mut self, special: SpecialRegister, site: Site) {
        self.need(&special.availability(), site, format_args!("`{special}`"));
        if let Some(directive) = special.kernel_directive() {
            let message = format!("`{special}` needs `{directive}`, which a `Launch` cannot set");
            self.report.add(FindingKind::Target, site, message);
        }
    }

    fn launch(&mut self, kernel: &Function, attributes: &Attributes) {
        let Attributes {
            block,
            shared_bytes: _,
            cluster,
            max_threads,
            min_blocks,
            max_registers,
            programmatic: _,
        } = *attributes;
        if cluster.is_some() {
            self.need(&CLUSTERS, kernel.site, format_args!("a cluster"));
        }
        if kernel
            .parameters
            .iter()
            .any(|parameter| kernel.type_of(parameter.register) == ValueType::TensorMap)
        {
            self.need(&TENSOR_MAP_PARAMETERS, kernel.site, format_args!("a tensor map"));
        }
        let parameter_bytes =
            kernel.parameter_layout().last().map_or(0, |(offset, size)| offset + size);
        if u64::from(parameter_bytes) > limits::SMALL_PARAMETER_BYTES {
            self.need(
                &limits::LARGE_PARAMETERS,
                kernel.site,
                format_args!("a long parameter list"),
            );
        }
        let product = |extents: [u32; 3]| {
            extents.into_iter().fold(1_u64, |all, one| all.saturating_mul(one.into()))
        };
        let mut limit = |what: &str, value: Option<u64>, low: u64, high: u64| {
            if let Some(value) = value.filter(|value| !(low..=high).contains(value)) {
                self.report.add(
                    FindingKind::Target,
                    kernel.site,
                    format!("{what} is {value}, but must be from {low} to {high}"),
                );
            }
        };
        let most_threads = Target::MAX_BLOCK_THREADS;
        limit(
            "the number of threads in a block",
            block.map(product),
            1,
            max_threads.unwrap_or(most_threads).min(most_threads).into(),
        );
        limit(
            "a block's extent along z",
            block.map(|[_, _, z]| z.max(1).into()),
            1,
            Target::MAX_BLOCK[2].into(),
        );
        limit("`max_threads`", max_threads.map(u64::from), 1, most_threads.into());
        limit("`min_blocks`", min_blocks.map(u64::from), 1, limits::RESIDENT_BLOCKS);
        limit("`max_registers`", max_registers.map(u64::from), 1, limits::REGISTERS);
        limit("the number of blocks in a cluster", cluster.map(product), 1, limits::CLUSTER_BLOCKS);
        limit(
            "the size of the parameters",
            Some(parameter_bytes.into()),
            0,
            limits::PARAMETER_BYTES,
        );
    }

    fn shared_memory(&mut self, kernel: &Function, attributes: &Attributes, reached: &[&Summary]) {
        let arrays = || reached.iter().flat_map(|summary| &summary.shared);
        let fixed =
            limits::laid_out(arrays().filter_map(|array| Some((array.bytes()?, array.align))));
        let align = arrays()
            .filter(|array| array.length.is_none())
            .map(|array| array.align)
            .max()
            .unwrap_or(1);
        let total =
            fixed.next_multiple_of(align.into()) + u64::from(attributes.shared_bytes.unwrap_or(0));
        let (target, most_fixed, most) =
            (self.target, self.target.max_static_shared_bytes(), self.target.max_shared_bytes());
        if fixed > most_fixed.into() {
            let message = format!(
                "the kernel has {fixed} bytes of static shared memory, but {target} allows {most_fixed}"
            );
            let finding = self.report.finding(FindingKind::Target, kernel.site, message);
            self.report.findings.push(
                finding
                    .help(format!("with `dynamic_shared`, a block can have {most} bytes in all")),
            );
        } else if total > most.into() {
            let message = format!(
                "the kernel has {total} bytes of shared memory, static and dynamic, but {target} allows {most}"
            );
            self.report.add(FindingKind::Target, kernel.site, message);
        }
    }
}

fn agreement(report: &mut Report, reached: &[&Summary]) {
    let mut uses = reached.iter().flat_map(|summary| &summary.kernel_wide);
    let Some(&(first, first_site)) = uses.next() else { return };
    if let Some(&(other, site)) = uses.find(|(modifier, _)| *modifier != first) {
        let finding = report.finding(
            FindingKind::Mixed,
            site,
            format!("`{other}` and `{first}` cannot be mixed in one kernel"),
        );
        report.findings.push(
            finding.related(report.module.locate(first_site), format!("`{first}` is used here")),
        );
    }
}
