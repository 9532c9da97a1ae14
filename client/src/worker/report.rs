//! Tells the broker what came of items, and counts its answers.

use botq_protocol::{Action, Code, Lock, Locked, Receipt, Refusal, Settle, Settled, State, Token};
use serde::Serialize;

use super::leases::is_lost;
use super::{Failed, Outcome};
use crate::{Client, Error, Result};

/// What a worker did, counted by the broker's answers. An item counts once per attempt and step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub completed: u64,
    /// Failures after which the item is tried again.
    pub retried: u64,
    /// Failures after which it is not.
    pub failed: u64,
    pub deferred: u64,
    pub released: u64,
    /// Handed to a person, or waiting for approval.
    pub review: u64,
    /// Outcomes that came after the lock had ended.
    pub lost: u64,
}

pub(super) struct Report {
    /// Each outcome as it was last sent, with its answer.
    pub answers: Vec<(Action, Result<Receipt>)>,
    pub next: Option<Locked>,
}

pub(super) async fn send(
    client: Client,
    outcomes: Vec<(Token, Action)>,
    next: Option<Lock>,
) -> Report {
    let (answers, next) = match client.settle(Settle { items: outcomes.clone(), next }).await {
        // If the next lock was refused, so is the one that follows, and that ends the run.
        Ok(Settled { items, next }) => {
            let answers = items.into_iter().map(|answer| answer.map_err(Error::from));
            (answers.collect(), next.and_then(Result::<_, Refusal>::ok))
        }
        Err(error) => (vec![Err(error); outcomes.len()], None),
    };
    let mut report = Report { answers: Vec::with_capacity(outcomes.len()), next };
    for ((token, action), answer) in outcomes.into_iter().zip(answers) {
        report.answers.push(match answer {
            // The lock stands, as after a result that is too large; it must not be left to expire.
            Err(error) if error.code().is_some_and(|code| leaves_lock(&action, code)) => {
                let Failed(failure) = Failed::system(format!("the outcome was refused: {error}"));
                (Outcome::Fail(failure.clone()).into(), client.fail(token, failure).await)
            }
            answer => (action, answer),
        });
    }
    report
}

/// Whether a refusal may be the outcome's own fault. A follow-up's queue can be missing, barred or full.
fn leaves_lock(action: &Action, code: Code) -> bool {
    match code {
        Code::Invalid | Code::LimitExceeded => true,
        Code::UnknownQueue | Code::Forbidden | Code::Conflict | Code::DiskFull => {
            matches!(action, Action::Conclude(_))
        }
        _ => false,
    }
}

impl Summary {
    /// Counts one answer. An error that is more than a lost lock is passed on.
    pub(super) fn count(&mut self, action: &Action, answer: Result<Receipt>) -> Result<()> {
        let call = match action {
            Action::Conclude(conclusion) => conclusion.end.name(),
            Action::Complete(_) => "complete",
            Action::Fail(_) => "fail",
            Action::Defer(_) => "defer",
            _ => "release",
        };
        *match (call, answer) {
            (_, Err(error)) if error.code().is_some_and(is_lost) => &mut self.lost,
            (_, Err(error)) => return Err(error),
            ("complete" | "finish", _) => &mut self.completed,
            ("fail", Ok(Receipt { state: State::Pending | State::Deferred, .. })) => {
                &mut self.retried
            }
            ("fail", _) => &mut self.failed,
            ("defer" | "return", _) => &mut self.deferred,
            ("ask_approval" | "manual", _) => &mut self.review,
            _ => &mut self.released,
        } += 1;
        Ok(())
    }
}
