//! What the model has seen happen, against the protocol's table of transitions.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use botq_protocol::{Cause, Standing, State, TRANSITIONS, Transition};

use super::Model;

/// Shared by the copies of a model, so that a crash takes nothing from it.
pub(super) type Coverage = Rc<RefCell<Seen>>;

#[derive(Default)]
pub(super) struct Seen {
    /// Each with its row in the table.
    moves: BTreeSet<(usize, Standing, Standing)>,
    cases: BTreeSet<&'static str>,
}

fn end_name(transition: &Transition, side: &str, standing: Standing) -> String {
    format!("{:?} {side} {standing}", transition.cause)
}

/// As a tally names them: each state that a transition leads from, and each that it leads to.
pub fn transition_ends() -> impl Iterator<Item = String> {
    TRANSITIONS.iter().flat_map(|row| {
        let from = row.from.iter().map(|&standing| end_name(row, "from", standing));
        from.chain(row.to.iter().map(|&standing| end_name(row, "to", standing)))
    })
}

impl Model {
    /// Makes a change to an item, and draws what follows from its new state.
    pub(super) fn moving<T>(
        &mut self,
        id: u64,
        cause: Cause,
        change: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let from = self.kept(id).standing();
        let outcome = change(self);
        let item = self.item_mut(id);
        item.flow.has_failed |= item.state == State::Failed;
        item.flow.verdict.take_if(|_| item.state.is_open());
        if matches!(cause, Cause::Person(_) | Cause::Broker("reprocessed")) {
            item.tidy_status();
        }
        let to = item.standing();
        let is_it = |row: &Transition| {
            row.cause == cause
                && row.from.contains(&from)
                && (row.to.is_empty() || row.to.contains(&to))
        };
        let row = TRANSITIONS.iter().position(is_it);
        let row = row.unwrap_or_else(|| panic!("the table lacks {cause:?} from {from} to {to}"));
        self.coverage.borrow_mut().moves.insert((row, from, to));
        if to == Standing::Completed && from != to {
            self.resolve_original_of(id);
        }
        outcome
    }

    /// Notes a case that runs must get to, and that the table does not tell apart.
    pub(super) fn reach(&self, case: &'static str) {
        self.coverage.borrow_mut().cases.insert(case);
    }

    pub fn reached(&self) -> BTreeSet<String> {
        let seen = self.coverage.borrow();
        let ends = seen.moves.iter().flat_map(|&(row, from, to)| {
            [end_name(&TRANSITIONS[row], "from", from), end_name(&TRANSITIONS[row], "to", to)]
        });
        ends.chain(seen.cases.iter().map(|&case| case.into())).collect()
    }
}
