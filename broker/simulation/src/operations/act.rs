use std::collections::BTreeSet;

use botq_engine::{Job, Order, Particulars, Records};
use botq_protocol::admin::{RetryFrom, SampleVerdict, Verb};
use botq_protocol::{Cause, Settings, Span, Standing, State, Token};

use super::clock;
use super::outcomes::REPORTS;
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
    act_on(world, |_| true);
}

/// Few items are in review, and not for long, so they would seldom be chosen.
pub fn review(world: &mut World) {
    if world.model.counts().review > 0 {
        act_on(world, |standing| standing.state() == State::Review);
    }
}

fn act_on(world: &mut World, is_wanted: fn(&Standing) -> bool) {
    let World { choices, rig, model, features, .. } = world;
    let mut ids = Vec::from_iter(1..=model.items.len() as u64 + 1);
    let mut verbs = Verb::ALL.to_vec();
    // Mostly items that stand alike, and a verb that fits them, or little would ever pass.
    if !choices.one_in(4) {
        let standing = |&id: &u64| model.item(id).map(|item| item.standing());
        let present = BTreeSet::from_iter(ids.iter().filter_map(standing).filter(is_wanted));
        let chosen = choices.any(&Vec::from_iter(present)).unwrap_or(Standing::Pending);
        ids.retain(|id| standing(id) == Some(chosen));
        let is_any = choices.one_in(6);
        verbs.retain(|&verb| is_any || chosen.allows(Cause::Person(verb)));
        // These can lead on to more work, where the others end it.
        let onward = [Verb::Retry, Verb::Approve, Verb::Verdict, Verb::Reprocess];
        verbs.extend(
            onward
                .into_iter()
                .filter(|&it| chosen.allows(Cause::Person(it)))
                .flat_map(|it| [it; 3]),
        );
    }
    verbs.retain(|&verb| features.children || verb != Verb::Reprocess);
    let verb = choices.pick(&verbs);
    ids.drain(..choices.below(ids.len().max(1)));
    ids.truncate(choices.pick(&[1, 1, 3, 300]));
    let (sample, mut given) = (samples::item(choices, rig.now.wall), Particulars::default());
    match verb {
        Verb::Abort | Verb::Fail | Verb::Reject => given.reason = Some("by hand".into()),
        Verb::Verdict => {
            given.verdict = Some(choices.pick(SampleVerdict::ALL));
            given.reason = (given.verdict == Some(SampleVerdict::Wrong)).then(|| "wrong".into());
        }
        Verb::Retry => {
            given.from = choices.pick(RetryFrom::ALL);
            given.reset_reports =
                REPORTS.into_iter().filter(|_| choices.one_in(2)).map(Into::into).collect();
        }
        Verb::Reprocess => {
            given.key =
                choices.maybe(3, |_| sample.key.filter(|_| ids.len() == 1).unwrap_or_default());
            given.data = choices.maybe(2, |_| sample.data);
            given.headers = choices.maybe(3, |_| sample.headers);
        }
        Verb::Defer => {
            given.until = samples::when(choices, rig.now.wall).resolve(rig.now.wall).ok()
        }
        Verb::Resolve | Verb::Pass => given.result = choices.maybe(2, |_| sample.data),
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

/// On every item in `state`, by a request that gets through.
pub fn on_all(world: &mut World, verb: Verb, state: State) {
    let is_chosen = |&id: &u64| world.model.item(id).is_some_and(|item| item.state == state);
    let ids = (1..=world.model.items.len() as u64).filter(is_chosen).collect();
    world.send_surely(ActCall { verb, ids, given: Particulars::default() });
}

/// Chance hardly ever brings an edit to an approved item. Half of them are left as they are.
pub fn edit_approved(world: &mut World) {
    let is_approved = |&id: &u64| world.model.item(id).is_some_and(|it| it.flow.approval.is_some());
    let ids = (1..=world.model.items.len() as u64).filter(is_approved).step_by(2).collect();
    let given = Particulars { data: Some("111".into()), ..Particulars::default() };
    world.send_surely(ActCall { verb: Verb::Edit, ids, given });
}

impl Call for ActCall {
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>> {
        let order = Order { request: sending.id, ..Rig::order(self.verb, self.ids.len()) };
        let mut job =
            Job::start(Order { particulars: self.given.clone(), ..order }).expect("sound");
        job.offer(self.ids.clone(), true);
        let answer = rig.finish(&mut job).map(|report| {
            (report.changed, report.skips.iter().map(|skip| (skip.reason, skip.count)).collect())
        });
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
