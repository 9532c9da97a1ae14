//! The end of a run.

use botq_protocol::admin::Verb;
use botq_protocol::{Action, Lock, Span, State};

use super::lock::LockCall;
use super::settle::SettleCall;
use super::{act, clock, configure, post};
use crate::audit;
use crate::world::World;

/// Works off all that is left, so that every item must be found again, and then checks the disk.
pub fn finish(world: &mut World) {
    configure::resume(world);
    configure::end_all_stops_and_limits(world);
    post::finish(world);
    // An edit sends an approved item back to review, so edits must end.
    let (mut reviews, mut edits) = (0..4, 0..2);
    // Two bots, since four eyes may keep an item from either.
    while world.rig.queue.counts().open() > 0 {
        if work(world, 0) || work(world, 1) {
            continue;
        }
        let counts = world.rig.queue.counts();
        if counts.deferred + counts.locked > 0 {
            clock::pass(world, Span::hours(3));
        }
        if counts.review > 0 && reviews.next().is_some() {
            act::review(world);
        } else if counts.review > 0 {
            act::on_all(world, Verb::Approve, State::Review);
            if edits.next().is_some() {
                act::edit_approved(world);
            }
            act::on_all(world, Verb::Cancel, State::Review);
        }
        assert!(counts.open() > counts.pending, "{} items stay blocked", counts.pending);
    }
    act::edit_approved(world);
    world.sync();
    world.crash(Span::ZERO);
    audit::counters(&mut world.rig, &mut world.model);
    let (gate, pages) = (&world.model.gate, world.rig.queue.pages_from(0).count());
    let counts = [
        ("stops", gate.stops as u64),
        ("trials passed", gate.trials_passed),
        ("rewrites", world.rig.rewrites),
        ("over 8 pages", (pages > 8).into()),
    ];
    world.tally.extend(counts.map(|(name, count)| (name.into(), count)));
    world.tally.extend(world.model.reached().into_iter().map(|name| (name.into(), 1)));
}

/// Whether the bot got any items, which it has then completed.
fn work(world: &mut World, bot: usize) -> bool {
    world.bots.tokens.clear();
    world.send_surely_from(bot, LockCall::new(Lock::new("work").max(500)));
    let calls = Vec::from_iter(world.bots.tokens.iter().map(|&token| (token, Action::complete())));
    let has_worked = !calls.is_empty();
    if has_worked {
        world.send_surely_from(bot, SettleCall::new(calls));
    }
    has_worked
}
