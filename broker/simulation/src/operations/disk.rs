use botq_protocol::Span;

use crate::samples;
use crate::world::World;

pub fn flush(world: &mut World) {
    world.note("flush", ());
    world.flush();
}

pub fn commit(world: &mut World) {
    if let Some(flush) = world.commit() {
        world.note("commit", flush);
        world.confirm(flush);
    }
}

pub fn sync(world: &mut World) {
    world.note("sync", ());
    world.sync();
}

pub fn drop_cache(world: &mut World) {
    world.note("drop cache", ());
    world.rig.store().drop_cache();
}

/// Some flushes may have reached the disk without anyone being told.
pub fn crash(world: &mut World) {
    if world.choices.one_in(2) {
        world.flush();
    }
    for _ in 0..world.choices.below(3) {
        if let Some(flush) = world.commit() {
            world.note("commit unheard of", flush);
        }
    }
    let downtime = world.choices.maybe(2, samples::span).unwrap_or(Span::ZERO);
    world.note("crash", downtime);
    world.crash(downtime);
}
