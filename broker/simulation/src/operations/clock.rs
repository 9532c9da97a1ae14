use botq_protocol::{Span, Time};

use crate::features::Features;
use crate::samples;
use crate::world::World;

const HOUR: i64 = 3_600_000;

/// Often to the very moment of a deadline, or the one before it.
pub fn pass_time(world: &mut World) {
    let deadline = world.model.next_deadline().unwrap_or(Span(1));
    let span = match world.choices.below(16) {
        0..6 => Span(world.choices.below(3) as u64),
        6..9 => deadline,
        9..11 => Span(deadline.0 - 1),
        11..15 => samples::span(&mut world.choices),
        _ => Span::hours(world.choices.pick(&[1, 23, 24, 30])),
    };
    pass(world, span);
}

pub fn pass(world: &mut World, span: Span) {
    world.note("time passes", span);
    world.elapsed.0 += span.0;
    world.rig.pass(span);
    world.advance();
}

/// To within an hour of the true time, either way.
pub fn set_clock(world: &mut World) {
    let skew = world.choices.pick(&[0, 1500, -1500, HOUR, -HOUR]);
    let step = skew - world.skew;
    // Such an item is deferred again when the queue next looks at it, and only in a plain queue can
    // the model tell when that is.
    let is_plain = world.features == Features::default();
    if !is_plain && world.model.has_fallen_due_after(Time(world.rig.now.wall.0 + step)) {
        return;
    }
    world.skew = skew;
    world.was_clock_set_back |= step < 0;
    world.note(if step < 0 { "clock set back" } else { "clock set ahead" }, step);
    world.rig.step_clock(step);
    world.advance();
}
