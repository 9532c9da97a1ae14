use botq_engine::Ask;
use botq_protocol::{Lock, Token};

use crate::bots::{Call, Sending};
use crate::model::{Holder, Model};
use crate::world::{self, World};
use crate::{Rig, invariants, samples};

const RUNS: [u64; 2] = [1, 2];

#[derive(Debug)]
pub struct LockCall {
    lock: Lock,
    holder: Holder,
    /// Whether the reply has room for one item only.
    is_cramped: bool,
}

pub fn lock(world: &mut World) {
    let call = LockCall::choose(world);
    world.send(call);
}

/// A run ends, whatever it holds. Its number is used again.
pub fn end_run(world: &mut World) {
    let run = world.choices.pick(&RUNS);
    let lost = world.rig.queue.lose_locks_of(run, world.rig.now).expect("no fault");
    let more = world.rig.queue.lose_locks_of(run, world.rig.now).expect("no fault");
    world.note(if lost > 0 { "run ends holding items" } else { "run ends" }, run);
    assert_eq!(lost + more, world.model.end_run(run), "the locks of run {run}");
    world.reply(None);
}

impl LockCall {
    /// From a bot that holds every label.
    pub fn new(lock: Lock) -> Self {
        Self {
            lock,
            holder: Holder { labels: samples::all_labels(), run: None },
            is_cramped: false,
        }
    }

    pub fn choose(World { choices, model, bulk, features, .. }: &mut World) -> Self {
        let lock = Lock {
            max: choices.pick(&[1, 1, 2, 5, *bulk as u32]),
            lease: choices.maybe(2, samples::span),
            key: choices.maybe(10, samples::key),
            id: choices.maybe(10, |choices| choices.below(model.items.len() + 2) as u64),
            tags: choices.maybe(3, samples::tag_filter),
            steps: (0..choices.pick(&[0, 0, 0, 1, 2]))
                .flat_map(|_| choices.any(features.process))
                .map(Into::into)
                .collect(),
            reserve: features.people && choices.one_in(4),
            ..Lock::new("work")
        };
        let labels = (0..choices.below(4)).map(|_| samples::label(choices)).collect();
        let holder = Holder { labels, run: choices.maybe(2, |choices| choices.pick(&RUNS)) };
        Self { lock, holder, is_cramped: choices.one_in(20) }
    }
}

impl Call for LockCall {
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>> {
        let ask = Ask::new(sending.id, sending.bot.clone(), &self.lock).expect("a sound lock");
        let mut ask = ask.with_labels(&self.holder.labels);
        ask.run = self.holder.run;
        let (room, max) = if self.is_cramped { (1, 1) } else { (usize::MAX, self.lock.max) };
        // An outcome in the same request may have left an item past one of its times.
        world::advance(rig, model);
        let locked = sending.answer(rig.queue.lock(&ask, room, rig.now))?;
        let items = locked.as_ref().map_or(&[][..], |locked| &locked.items);
        if !model.has_answered_lock(sending.name) {
            invariants::flow_control(rig, items, model.items.len() as u64);
        }
        let (sender, lock) = ((&sending.bot, &self.holder), self.lock.clone().max(max));
        model.judge_lock(sending.name, sender, &lock, locked.as_ref());
        Some(items.iter().map(|item| item.token).collect())
    }
}
