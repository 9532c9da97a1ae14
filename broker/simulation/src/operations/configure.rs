use crate::samples;
use crate::world::World;

pub fn change_settings(world: &mut World) {
    let settings = samples::settings(&mut world.choices);
    world.note("configure", &settings);
    world.rig.queue.configure(&settings.to_patch(), world.rig.now).expect("sound settings");
    world.model.settings = settings;
    world.reply(None);
}

pub fn pause_or_resume(world: &mut World) {
    if !world.choices.one_in(3) {
        return resume(world);
    }
    let now = world.rig.now;
    let until = world.choices.maybe(2, |choices| samples::when(choices, now.wall));
    world.note("pause", until);
    let answer = world.rig.queue.pause_locks(until, now).map_err(|why| why.code);
    assert_eq!(answer, world.model.pause(until));
    world.reply(None);
}

pub fn resume(world: &mut World) {
    world.note("resume", ());
    world.rig.queue.resume_locks(world.rig.now);
    world.model.resume();
    world.reply(None);
}
