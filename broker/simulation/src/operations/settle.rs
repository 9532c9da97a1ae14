use std::fmt;

use botq_engine::Barred;
use botq_protocol::{Action, Code, Refusal, Standing, Token};

use super::lock::LockCall;
use super::outcomes::action;
use crate::Rig;
use crate::bots::{Call, Sending};
use crate::model::{BARRED_QUEUE, Model};
use crate::world::World;

pub struct SettleCall {
    calls: Vec<(Token, Action)>,
    next: Option<LockCall>,
}

/// Acts on the locks that bots believe they hold, the newest first.
pub fn settle(world: &mut World) {
    if world.bots.tokens.is_empty() && !world.choices.one_in(8) {
        return super::lock::lock(world);
    }
    let World { choices, bots, rig, model, features, .. } = world;
    let count = choices.pick(&[1, 1, 3, usize::MAX]).min(bots.tokens.len());
    let shared = choices.maybe(2, |choices| action(choices, *features, rig.now.wall));
    let mut calls = Vec::new();
    for token in bots.tokens.split_off(bots.tokens.len() - count) {
        let action = shared.clone().unwrap_or_else(|| action(choices, *features, rig.now.wall));
        let is_reserved =
            model.item(token.item).is_some_and(|it| it.standing() == Standing::Reserved);
        if is_reserved && choices.one_in(2) {
            calls.push((token, Action::Start));
        }
        if action.ends_lock() { &mut bots.used_tokens } else { &mut bots.tokens }.push(token);
        calls.push((token, action));
    }
    let next = world.choices.one_in(4).then(|| LockCall::choose(world));
    world.send(SettleCall { calls, next });
}

/// Uses a token again, or one that was never given out.
pub fn use_dead_token(world: &mut World) {
    let choices = &mut world.choices;
    let Some(mut token) = choices.any(&world.bots.used_tokens) else { return };
    if choices.one_in(8) {
        token = Token { item: choices.pick(&[token.item, 0, u64::MAX]), secret: 0, ..token };
    }
    let calls = (0..=choices.below(3))
        .map(|_| (token, action(choices, world.features, world.rig.now.wall)));
    let call = SettleCall::new(calls.collect());
    world.send(call);
}

impl SettleCall {
    pub fn new(calls: Vec<(Token, Action)>) -> Self {
        Self { calls, next: None }
    }
}

impl Call for SettleCall {
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>> {
        let barred = Barred::from([(BARRED_QUEUE.into(), Refusal::new(Code::Forbidden, "barred"))]);
        let result = rig.queue.settle_unless(sending.id, self.calls.clone(), &barred, rig.now);
        let receipts = sending.answer(result)?.expect("no refusal").into_iter();
        let answers = Vec::from_iter(receipts.map(|receipt| receipt.map_err(|why| why.code)));
        model.judge_settle(sending.name, &self.calls, &answers);
        self.next.as_ref().map_or(Some(Vec::new()), |next| next.perform(rig, model, sending))
    }
}

impl fmt::Debug for SettleCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids = Vec::from_iter(self.calls.iter().take(8).map(|(token, _)| token.item));
        let first = self.calls.first().map(|(_, action)| match action {
            Action::Update(_) => "Update".into(),
            other => format!("{other:?}"),
        });
        write!(
            f,
            "settle {} from {ids:?}, the first by {first:?}, then {:?}",
            self.calls.len(),
            self.next
        )
    }
}
