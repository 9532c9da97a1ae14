use botq_engine::{Job, Order, Particulars, Records};
use botq_protocol::admin::Verb;
use botq_protocol::{Settings, Span, State, Token};

use super::clock;
use crate::bots::{Call, Sending};
use crate::model::Model;
use crate::world::World;
use crate::{Rig, samples};

#[derive(Debug)]
struct ActCall {
    verb: Verb,
    ids: Vec<u64>,
    given: Particulars,
}

pub fn act(world: &mut World) {
    let World { choices, rig, model, .. } = world;
    let verb = choices.pick(&Verb::ALL[..=Verb::Erase as usize]);
    let mut ids = Vec::from_iter(1..=model.items.len() as u64 + 1);
    // Mostly items of one state, or a retry would hardly ever pass.
    if !choices.one_in(4) {
        let state = if verb == Verb::Retry { State::Failed } else { choices.pick(State::ALL) };
        ids.retain(|&id| model.item(id).is_some_and(|item| item.state == state));
    }
    ids.drain(..choices.below(ids.len().max(1)));
    ids.truncate(choices.pick(&[1, 1, 3, 300]));
    let (sample, mut given) = (samples::item(choices, rig.now.wall), Particulars::default());
    match verb {
        Verb::Abort | Verb::Fail => given.reason = Some("by hand".into()),
        Verb::Defer => {
            given.until = samples::when(choices, rig.now.wall).resolve(rig.now.wall).ok()
        }
        Verb::Resolve => given.result = choices.maybe(2, |_| sample.data),
        Verb::Edit => {
            given.priority = Some(sample.priority);
            given.key = sample.key.filter(|_| ids.len() == 1);
            given.status = sample.status;
            given.tags = choices.maybe(2, |_| sample.tags);
            given.label = choices.maybe(2, |_| sample.label.unwrap_or_default());
            given.result = choices.maybe(3, |_| sample.data.clone());
            given.data = choices.maybe(2, |_| sample.data);
            given.attempts_left = choices.maybe(3, |choices| choices.pick(&[1, 3]));
        }
        _ => {}
    }
    world.send(ActCall { verb, ids, given });
}

impl Call for ActCall {
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>> {
        let order = Order { request: sending.id, ..Rig::order(self.verb, self.ids.len()) };
        let mut job =
            Job::start(Order { particulars: self.given.clone(), ..order }).expect("sound");
        job.offer(self.ids.clone(), true);
        let answer = rig.finish(&mut job).map(|report| (report.changed, report.skipped));
        model.judge_act(sending.name, (self.verb, &self.given), &self.ids, sending.answer(answer)?);
        Some(Vec::new())
    }
}

/// Turns retention on for a moment. An item that finishes meanwhile may go, or stay.
pub fn retain(world: &mut World) {
    let World { choices, model, .. } = world;
    let settings = Settings {
        keep_completed: choices.maybe(2, |_| Span::ZERO),
        keep_failed: choices.maybe(2, |_| Span::ZERO),
        keep_failed_covers_unresolved: choices.one_in(2),
        ..model.settings.clone()
    };
    let due = model.covered_by(&settings);
    world.note("retention", &settings);
    // A clock that was set back leaves some finishes in the future.
    let now = world.rig.now;
    let is_late_enough = |rig: &mut Rig, id| {
        rig.store().item(id).expect("no fault").is_some_and(|it| it.moved <= now.wall)
    };
    let due = Vec::from_iter(due.into_iter().filter(|&id| is_late_enough(&mut world.rig, id)));
    world.rig.queue.configure(&settings.to_patch(), "admin", now).expect("sound settings");
    if world.choices.one_in(2) {
        world.rig.store().drop_cache();
    }
    (0..4).for_each(|_| clock::pass(world, Span(2)));
    world
        .rig
        .queue
        .configure(&world.model.settings.to_patch(), "admin", world.rig.now)
        .expect("as before");
    for id in world.model.covered_by(&settings) {
        match world.rig.store().item(id).expect("no fault") {
            None => world.model.delete(id),
            Some(_) => assert!(!due.contains(&id), "item {id} is kept"),
        }
    }
    world.reply(None);
}
