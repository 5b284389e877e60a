//! Accumulators that an asynchronous instruction is still working on.

use ptx_table::{Asynchrony, Queue, Role};
use rustc_hash::FxHashMap;

use super::Flow;
use super::logic::Formula;
use super::report::Fault;
use crate::ir::*;

#[derive(Clone, Copy)]
struct Flight {
    queue: Queue,
    /// The index of the statement that issued it.
    issue: usize,
    /// How many groups had been committed by then.
    group: u64,
    threads: Formula,
}

#[derive(Default)]
pub(super) struct Flights {
    registers: FxHashMap<Register, Flight>,
    groups: u64,
}

impl Flow<'_> {
    /// Checks a statement's registers against those in flight, then lets it issue, commit or wait.
    pub(super) fn touch(&mut self, statement: &Statement, threads: Formula) {
        let asynchrony =
            if let Op::Instruction { form, .. } = statement.op { form.asynchrony() } else { None };
        if asynchrony.is_none() && self.flights.registers.is_empty() {
            return;
        }
        for (register, role) in self.function.accesses(statement) {
            let Some(&flight) = self.flights.registers.get(&register) else { continue };
            // Operations in one queue may chain on an accumulator.
            let chained =
                role == Role::Accumulator && asynchrony == Some(Asynchrony::Issues(flight.queue));
            let landed = self.logic.not(flight.threads);
            if !chained && !self.holds(threads, landed) {
                self.faults.add(self.at, register, Fault::InFlight { issue: flight.issue as u32 });
            }
        }
        match asynchrony {
            Some(Asynchrony::Issues(queue)) => {
                // The hardware itself orders a use of a destination after its write.
                for (register, _) in
                    self.function.accesses(statement).filter(|(_, role)| *role == Role::Accumulator)
                {
                    let earlier = self
                        .flights
                        .registers
                        .get(&register)
                        .map_or(Formula::FALSE, |flight| flight.threads);
                    let threads = self.logic.or(threads, earlier);
                    self.flights.registers.insert(
                        register,
                        Flight { queue, issue: self.at, group: self.flights.groups, threads },
                    );
                }
            }
            Some(Asynchrony::Commits(_)) => self.flights.groups += 1,
            Some(Asynchrony::Waits(queue)) => {
                let allowed =
                    self.function.operands(statement).first().and_then(|operand| operand.bits());
                let groups = self.flights.groups;
                self.flights.registers.retain(|_, flight| {
                    if flight.queue == queue
                        && allowed.is_none_or(|allowed| groups - flight.group > allowed)
                    {
                        flight.threads = self.logic.and_not(flight.threads, threads);
                    }
                    !matches!(flight.threads, Formula::FALSE | Formula::TOO_BIG)
                });
            }
            Some(Asynchrony::Fences(_)) | None => {}
        }
    }

    /// Takes what the loop that opens at `start` leaves in flight for the `repeating` threads round
    /// to its top, where any of those `entering` may meet it. True if there is anything.
    pub(super) fn carry_flights_round(
        &mut self,
        start: usize,
        repeating: Formula,
        entering: Formula,
    ) -> bool {
        let mut flights = std::mem::take(&mut self.flights.registers);
        let mut any = false;
        for flight in flights.values_mut().filter(|flight| flight.issue > start) {
            let landed = self.logic.not(flight.threads);
            if !self.holds(repeating, landed) {
                flight.threads = self.logic.or(entering, flight.threads);
                any = true;
            }
        }
        self.flights.registers = flights;
        any
    }
}
