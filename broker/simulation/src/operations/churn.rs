use botq_protocol::{Action, Lock, Span, Update, limits};

use super::lock::LockCall;
use super::settle::SettleCall;
use crate::samples;
use crate::world::World;

/// Takes and gives back the next item until its history is folded and its page rewritten.
pub fn churn(world: &mut World) {
    let status = world.choices.one_in(3).then(|| "s".repeat(limits::TEXT_BYTES));
    for _ in 0..world.choices.below(16) {
        let held = world.bots.tokens.len();
        world.send_surely(LockCall::new(Lock::new("work")));
        let Some(token) = world.bots.tokens.drain(held..).next_back() else { return };
        world.bots.used_tokens.push(token);
        let data = world.choices.maybe(2, samples::data);
        let update = Update { status: status.clone(), data, ..Update::default() };
        let ending = world.choices.pick(&[Action::Release, Action::Defer(Span::ZERO.into())]);
        let actions = [Action::Extend(None), Action::Update(update.into()), ending];
        // Left unflushed, so that the last round's rewrite can meet a crash.
        world.send(SettleCall::new(actions.map(|action| (token, action)).into()));
    }
}
