//! What a function may do with each kind of variable in `.param` space.

use ptx_table::{Leaf, Space, Traits};

use crate::{Diagnostic, Module, Operation, Parameter, Rule, Statement};

/// What a variable in `.param` space is to the function that declares it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    Input,
    Result,
    /// An argument or result of a call that it makes, and whether a call has returned in it yet.
    Call {
        has_result: bool,
    },
}

pub(super) fn check(module: &Module, found: &mut Vec<Diagnostic>) {
    let in_param = |space| (space == Space::Param).then_some(Passing::Call { has_result: false });
    let mut passing: Vec<_> =
        module.variables.iter().map(|variable| in_param(variable.space)).collect();
    for function in &module.functions {
        for (list, how) in
            [(&function.parameters, Passing::Input), (&function.results, Passing::Result)]
        {
            for parameter in list {
                if let Parameter::Variable(id) = parameter {
                    passing[id.index()] = Some(how);
                }
            }
        }
        let names_variable = |statement: &&Statement| {
            function.operands(statement).iter().any(|operand| operand.term.variable().is_some())
        };
        for statement in function.statements.iter().filter(names_variable) {
            let leaves = statement.operation.instruction().map(|(_, signature)| &signature.leaves);
            let mut operands = function.operands(statement).iter().enumerate();
            let fault = operands.find_map(|(at, operand)| {
                let leaf = leaves.map(|leaves| &leaves[at]);
                let id = operand.term.variable()?;
                let misuse = misuse(passing[id.index()]?, statement, leaf)?;
                Some(format!("`{}` {misuse}", module[id].name))
            });
            found.extend(
                fault.map(|message| Diagnostic::of(Rule::Parameter, statement.place(), message)),
            );
            let Operation::Call(call) = statement.operation else { continue };
            let results = &function.operands(statement)[..call.results as usize];
            for id in results.iter().filter_map(|operand| operand.term.variable()) {
                if let Some(Passing::Call { has_result }) = &mut passing[id.index()] {
                    *has_result = true;
                }
            }
        }
    }
}

fn misuse(passing: Passing, statement: &Statement, leaf: Option<&Leaf>) -> Option<&'static str> {
    let Some(((form, _), leaf)) = statement.operation.instruction().zip(leaf) else {
        return (!matches!(passing, Passing::Call { .. }))
            .then_some("is the caller's own, and cannot be passed on");
    };
    let loads = form.traits().contains(Traits::LOADS);
    match passing {
        Passing::Call { .. } if !leaf.is_address => Some("belongs to a call, and has no address"),
        Passing::Call { .. } if statement.guard.is_some() => {
            Some("belongs to a call, and cannot be accessed under a predicate")
        }
        Passing::Call { has_result: false } if loads => {
            Some("is read before any call has given it a value")
        }
        Passing::Input
            if leaf.space == Some(Space::Param) && leaf.is_address && !loads && leaf.access > 0 =>
        {
            Some("is an input parameter, and cannot be written")
        }
        Passing::Result if leaf.is_address && loads => Some("is a result, and cannot be read"),
        Passing::Input | Passing::Result | Passing::Call { .. } => None,
    }
}
