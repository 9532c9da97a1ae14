use botq_engine::Ask;
use botq_protocol::{Lock, Token};

use crate::bots::{Call, Sending};
use crate::model::Model;
use crate::world::World;
use crate::{Rig, samples};

#[derive(Debug)]
pub struct LockCall {
    lock: Lock,
    /// Whether the reply has room for one item only.
    is_cramped: bool,
}

pub fn lock(world: &mut World) {
    let call = LockCall::choose(world);
    world.send(call);
}

impl LockCall {
    pub fn new(lock: Lock) -> Self {
        Self { lock, is_cramped: false }
    }

    pub fn choose(World { choices, model, bulk, .. }: &mut World) -> Self {
        let lock = Lock {
            max: choices.pick(&[1, 1, 2, 5, *bulk as u32]),
            lease: choices.maybe(2, samples::span),
            key: choices.maybe(10, samples::key),
            id: choices.maybe(10, |choices| choices.below(model.items.len() + 2) as u64),
            tags: choices.maybe(3, samples::tag_filter),
            ..Lock::new("work")
        };
        Self { lock, is_cramped: choices.one_in(20) }
    }
}

impl Call for LockCall {
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>> {
        let ask = Ask::new(sending.id, sending.bot.clone(), &self.lock).expect("a sound lock");
        let (room, max) = if self.is_cramped { (1, 1) } else { (usize::MAX, self.lock.max) };
        let locked = sending.answer(rig.queue.lock(&ask, room, rig.now))?.expect("no refusal");
        model.judge_lock(sending.name, &sending.bot, &self.lock.clone().max(max), &locked);
        Some(locked.items.iter().map(|item| item.token).collect())
    }
}
