//! Builds PTX statements through the run-time path, and has ptxas check what is rendered.
//!
//! `rows FOLDER` reads `accept.tsv`, whose first column holds statements, and `prelude.ptx`, a
//! kernel that declares what they name and has `@BODY@` where they go.

use std::error::Error;
use std::fs::read_to_string;
use std::path::PathBuf;

use ptx_read::{Constant, Function, Statement, Term};
use ptx_table::{Leaf, Space, Target, Traits, Type, Value, Version};
use tir::operand::{Element, OperandList, Scalar, Sink};
use tir::{Kernel, ModuleBuilder, Ptr, Variable};

fn defined<V: Variable + Scalar>(k: &Kernel) -> Element {
    let variable = k.declare::<V>();
    k.assume_defined(variable);
    variable.element()
}

fn register(k: &Kernel, ty: Type) -> Element {
    use tir::{B8, B16, B32, B64, B128, Reg};
    match (ty, ty.bits()) {
        (Type::F32, _) => defined::<Reg<f32>>(k),
        (Type::F64, _) => defined::<Reg<f64>>(k),
        (_, 1) => defined::<Reg<bool>>(k),
        (_, 8) => defined::<Reg<B8>>(k),
        (_, 16) => defined::<Reg<B16>>(k),
        (_, 32) => defined::<Reg<B32>>(k),
        (_, 64) => defined::<Reg<B64>>(k),
        _ => defined::<Reg<B128>>(k),
    }
}

fn pointer(k: &Kernel, space: Space) -> Element {
    match space {
        Space::Generic => defined::<Ptr<u8, tir::Generic>>(k),
        Space::Global => defined::<Ptr<u8, tir::Global>>(k),
        Space::Shared => defined::<Ptr<u8, tir::Shared>>(k),
        Space::SharedCluster => defined::<Ptr<u8, tir::SharedCluster>>(k),
        Space::Local => defined::<Ptr<u8, tir::Local>>(k),
        Space::Const => defined::<Ptr<u8, tir::Const>>(k),
        Space::Param => defined::<Ptr<u8, tir::Param>>(k),
        Space::Tensor => defined::<Ptr<u8, tir::Tensor>>(k),
    }
}

/// A kernel has no variables to name, so a register stands for a variable's address.
fn element(k: &Kernel, function: &Function, leaf: &Leaf, operand: &ptx_read::Operand) -> Element {
    let mut element = match (operand.term, leaf.space.filter(|_| leaf.is_address)) {
        (_, Some(space)) => pointer(k, space),
        (Term::Register(id), _) => register(k, function.registers[id.index()].ty),
        (Term::Constant(Constant::Integer(value)), _) => value.element(),
        (Term::Constant(Constant::F32(bits)), _) => f32::from_bits(bits).element(),
        (Term::Constant(Constant::F64(bits)), _) => f64::from_bits(bits).element(),
        (Term::Sink, _) => Sink.element(),
        (Term::Special(special), _) => Element::new(Value::Special(special), 0),
        _ => register(k, leaf.ty),
    };
    element.offset = if leaf.takes_offset() { operand.offset } else { 0 };
    element.outline = element.outline.punctuated(leaf.punctuation);
    element.decorated(ptx_table::Decoration { offset: element.offset != 0, ..operand.decoration })
}

/// Builds each statement in a function of its own, and returns the complaints of tir or of ptxas.
fn complaints(
    function: &Function,
    rows: &[(&str, &Statement)],
    target: Target,
) -> Result<Vec<String>, Box<dyn Error>> {
    let m = ModuleBuilder::new();
    for (index, (text, statement)) in rows.iter().enumerate() {
        let (form, signature) = statement.operation.instruction().ok_or("a row is a call")?;
        m.private(&format!("row{index}"), |k, ()| {
            let mut operands = OperandList::new();
            let places = signature.leaves.iter().zip(function.operands(statement));
            places.for_each(|(leaf, operand)| operands.push(element(k, function, leaf, operand)));
            if form.traits().contains(Traits::READS_CARRY) {
                k.instruction("add.cc.u32", (k.reg::<u32>(), 1, 2));
            }
            // The opcode as the row has it, unless spaces split it.
            let written =
                text.split([' ', ';']).next().filter(|opcode| opcode.len() == form.opcode().len());
            k.instruction(written.unwrap_or(form.opcode()), &operands);
        });
    }
    Ok(match m.finish().and_then(|module| module.compile(target)) {
        Ok(compiled) => {
            let ptx = compiled.ptx();
            let log = ptx_toolkit::Ptxas::find()?.check(&ptx, target)?;
            let line = |number: Option<usize>| {
                number.and_then(|number| ptx.lines().nth(number - 1)).unwrap_or_default()
            };
            log.errors().map(|error| format!("{}: {}", line(error.line), error.message)).collect()
        }
        Err(error) => error.findings().iter().map(|finding| finding.message.clone()).collect(),
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: rows FOLDER")?);
    let table = read_to_string(folder.join("accept.tsv"))?;
    let texts: Vec<&str> = table.lines().skip(1).filter_map(|row| row.split('\t').next()).collect();
    let source = read_to_string(folder.join("prelude.ptx"))?
        .replace("@VERSION@", &Version::LATEST.to_string());
    let module =
        ptx_read::read(&source.replace("@TARGET@", "sm_90a").replace("@BODY@", &texts.join("\n")))?;
    let function = &module.functions[0];
    tests::tools();
    let mut by_target = vec![Vec::new(); Target::ALL.len()];
    for row in texts.iter().copied().zip(&function.statements) {
        let (_, signature) = row.1.operation.instruction().ok_or("a row is a call")?;
        let target = signature.availability.targets().iter().last().ok_or("a row has no target")?;
        by_target[target as usize].push(row);
    }
    let mut failed = 0;
    for (rows, &target) in by_target.iter().zip(Target::ALL).filter(|(rows, _)| !rows.is_empty()) {
        for complaint in complaints(function, rows, target)? {
            eprintln!("{target}: {complaint}");
            failed += 1;
        }
    }
    println!(
        "{} rows built and rendered, {failed} complaints",
        by_target.iter().map(Vec::len).sum::<usize>()
    );
    if failed == 0 { Ok(()) } else { Err("not every row is accepted".into()) }
}
