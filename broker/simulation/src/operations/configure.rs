use botq_protocol::{Settings, Token};

use crate::bots::{Call, Sending};
use crate::model::Model;
use crate::world::World;
use crate::{Rig, samples};

pub fn change_settings(world: &mut World) {
    let settings = world.features.settings(&mut world.choices, world.model.settings.steps.len());
    configure(world, settings);
}

fn configure(world: &mut World, settings: Settings) {
    world.note("configure", &settings);
    let answer = world.rig.queue.configure(&settings.to_patch(), "admin", world.rig.now);
    assert_eq!(answer.map_err(|why| why.code), world.model.configure(settings));
    world.reply(None);
}

pub fn pause_or_resume(world: &mut World) {
    if !world.choices.one_in(3) {
        return resume(world);
    }
    let now = world.rig.now;
    let until = world.choices.maybe(2, |choices| samples::when(choices, now.wall));
    world.note("pause", until);
    let answer = world.rig.queue.pause_locks(until, "admin", now).map_err(|why| why.code);
    assert_eq!(answer, world.model.pause(until));
    world.reply(None);
}

pub fn resume(world: &mut World) {
    world.note("resume", ());
    world.rig.queue.resume_locks(Some("admin"), world.rig.now);
    world.model.resume();
    world.reply(None);
}

#[derive(Debug)]
struct ReopenCall;

pub fn reopen(world: &mut World) {
    world.send(ReopenCall);
}

pub fn end_all_stops_and_limits(world: &mut World) {
    let mut settings = world.model.settings.clone();
    (settings.stop_on_failures, settings.stop_on_lost_locks, settings.stop_on_streak) =
        (None, None, None);
    (settings.max_locked, settings.max_rate) = (None, None);
    configure(world, settings);
    world.send_surely(ReopenCall);
}

impl Call for ReopenCall {
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>> {
        let answer = sending.answer(rig.queue.reopen(sending.id, "admin", rig.now))?;
        assert_eq!(answer, model.reopen(sending.name), "a reopening");
        Some(Vec::new())
    }
}
