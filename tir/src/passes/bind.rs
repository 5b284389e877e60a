//! BindTarget: decides which side each function runs on.

use ptx_table::Target;

use crate::ir::*;

#[derive(Clone, Copy, Default)]
struct Sides {
    host: bool,
    device: bool,
}

/// Visits each call, with whether it is made on the device: in GPU scope, or in a device function.
fn for_each_call(
    function: &mut Function,
    on_device: bool,
    mut visit: impl FnMut(&mut FunctionId, bool),
) {
    let mut scope = ScopeTracker::default();
    for statement in function.statements.iter_mut() {
        let in_scope = scope.step(statement.op);
        if let Op::Call { callee, .. } = &mut statement.op {
            visit(callee, on_device || in_scope);
        }
    }
}

impl Module {
    /// Binds every function to a side.
    ///
    /// - One that is bound already stays so.
    /// - An exposed one runs on the host, and its GPU scopes on `target`.
    /// - A private one runs on the side that calls it, through any number of others. Called from
    ///   both, it is bound to the device, and a copy named `…_host` serves the host's calls.
    ///   Uncalled, it is bound to the device.
    ///
    /// [`compile`](Self::compile) does this first; binding twice changes nothing.
    #[must_use]
    pub fn bind_target(mut self, target: Target) -> Self {
        for function in
            self.functions.iter_mut().filter(|f| f.exposed && f.binding == Binding::Unbound)
        {
            function.binding = Binding::DeviceWithHost(target);
        }
        if self.functions.iter().all(|function| function.binding != Binding::Unbound) {
            return self;
        }
        let mut sides = vec![Sides::default(); self.functions.len()];
        let bound = self
            .functions
            .iter()
            .enumerate()
            .filter(|(_, function)| function.binding != Binding::Unbound);
        let roots = bound.map(|(index, function)| (index, function.is_device())).collect();
        self.spread(&mut sides, roots);
        let uncalled = (0..sides.len()).filter(|&index| !sides[index].host && !sides[index].device);
        let roots = uncalled.map(|index| (index, true)).collect();
        self.spread(&mut sides, roots);

        let mut names = FreshNames::new(&self);
        let mut host_copies = vec![None; sides.len()];
        for (index, sides) in sides.into_iter().enumerate() {
            if self.functions[index].binding != Binding::Unbound {
                continue;
            }
            self.functions[index].binding =
                if sides.device { Binding::Device(target) } else { Binding::Host };
            if sides.device && sides.host {
                let name = names.take(&format!("{}_host", self.functions[index].name));
                host_copies[index] = Some(FunctionId(self.functions.len() as u32));
                self.functions.push(Function {
                    name,
                    binding: Binding::Host,
                    ..self.functions[index].clone()
                });
            }
        }
        for function in &mut self.functions {
            for_each_call(function, function.is_device(), |callee, on_device| {
                *callee = host_copies[callee.index()].filter(|_| !on_device).unwrap_or(*callee);
            });
        }
        self
    }

    /// Marks each of `pending` with its side, then every unbound function that it reaches. A
    /// function is visited once a side, so recursion ends.
    fn spread(&mut self, sides: &mut [Sides], mut pending: Vec<(usize, bool)>) {
        while let Some((index, on_device)) = pending.pop() {
            let seen = if on_device { &mut sides[index].device } else { &mut sides[index].host };
            if std::mem::replace(seen, true) {
                continue;
            }
            let mut calls = Vec::new();
            for_each_call(&mut self.functions[index], on_device, |callee, on_device| {
                calls.push((callee.index(), on_device))
            });
            pending.extend(
                calls
                    .into_iter()
                    .filter(|&(callee, _)| self.functions[callee].binding == Binding::Unbound),
            );
        }
    }
}
