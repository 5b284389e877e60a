//! Our own reader against our own renderer, which needs no tool.

use ptx_read::{Constant, Function, Term};
use ptx_table::{Argument, Form, Target, Value, Version};
use rayon::prelude::*;

use crate::certify::Run;
use crate::certify::oracle::progress;
use crate::certify::statement::{
    CLOSE_KERNEL, Statement, module_header, open_kernel, usual_arguments,
};

const FORMS_PER_MODULE: usize = 1000;

/// A statement's text, and what it was rendered from.
struct Rendered<'f> {
    form: &'f Form,
    arguments: Vec<Argument>,
    text: String,
}

pub fn certify(run: &Run) -> String {
    let batches = run.subjects.iter().flat_map(|subject| {
        subject.spellings.chunks(FORMS_PER_MODULE).map(move |spellings| (subject, spellings))
    });
    let batches: Vec<_> = batches.collect();
    let bar = progress("reading", batches.len());
    let counts = batches.into_par_iter().map(|(subject, spellings)| {
        let forms: Vec<Form> = spellings.iter().filter_map(|&it| subject.form(it)).collect();
        let rendered: Vec<Rendered> = forms.iter().flat_map(render).collect();
        read_back(run, &rendered);
        bar.inc(1);
        rendered.len()
    });
    format!("{} statements", counts.sum::<usize>())
}

fn render(form: &Form) -> impl Iterator<Item = Rendered<'_>> {
    form.signatures().iter().map(move |own| {
        let arguments = usual_arguments(&own.leaves);
        let text = Statement::new(form, &own.leaves, &arguments, own.availability).text;
        Rendered { form, arguments, text }
    })
}

fn read_back(run: &Run, rendered: &[Rendered]) {
    // Reading does not look at the target.
    let mut text = module_header(Target::ALL[0], Version::LATEST);
    open_kernel(&mut text, 0, Version::LATEST);
    let first_line = text.lines().count() + 1;
    text.extend(rendered.iter().flat_map(|one| [&one.text, "\n"]).chain([CLOSE_KERNEL]));
    let blame = |one: &Rendered, complaint: &str| {
        run.findings.add(one.form.spelling(), &format!("reading: {complaint}"), None, &one.text);
    };
    match ptx_read::read(&text) {
        Ok(module) => {
            let kernel = module.functions.last().expect("the text ends with the kernel");
            for (at, one) in rendered.iter().enumerate() {
                if !kernel.statements.get(at).is_some_and(|read| is_same(one, kernel, read)) {
                    blame(one, "it comes back as another statement");
                }
            }
        }
        Err(errors) => {
            for error in errors.diagnostics() {
                let at = (error.span.line as usize).saturating_sub(first_line);
                blame(&rendered[at.min(rendered.len() - 1)], &error.message);
            }
        }
    }
}

fn is_same(rendered: &Rendered, kernel: &Function, read: &ptx_read::Statement) -> bool {
    let Some((form, signature)) = read.operation.instruction() else { return false };
    let is_alike = |(argument, operand): (&Argument, &ptx_read::Operand)| {
        operand.decoration == argument.decoration
            && match (argument.value, operand.term) {
                (Value::Register(ty), Term::Register(id)) => kernel.registers[id.index()].ty == ty,
                (Value::Integer(own), Term::Constant(read)) => read == Constant::Integer(own),
                (Value::Special(own), Term::Special(read)) => own == read,
                (Value::Float(_), Term::Constant(Constant::F32(_) | Constant::F64(_)))
                | (Value::Sink, Term::Sink)
                | (Value::Symbol(_), Term::Variable(_) | Term::Function(_))
                | (Value::Label, Term::Label(_) | Term::BranchTargets(_)) => true,
                _ => false,
            }
    };
    // Where signatures overlap, the first that fits is the one meant.
    let meant = rendered.form.match_declared(&rendered.arguments);
    form == rendered.form
        && meant.is_ok_and(|at| signature.leaves == rendered.form.signatures()[at].leaves)
        && rendered.arguments.iter().zip(kernel.operands(read)).all(is_alike)
}
