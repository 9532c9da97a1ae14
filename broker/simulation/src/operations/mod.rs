//! What can happen in one step of a run.

mod act;
mod add;
mod churn;
mod clock;
mod configure;
mod disk;
mod finish;
mod lock;
mod network;
mod outcomes;
mod post;
mod settle;

pub use finish::finish;
pub use post::Post;

use crate::world::World;
use crate::{Choices, audit};

type Operation = fn(&mut World);

/// Each with how often it is usually chosen.
const OPERATIONS: &[(Operation, usize)] = &[
    (add::add, 8),
    (lock::lock, 12),
    (lock::end_run, 1),
    (settle::settle, 14),
    (settle::use_dead_token, 3),
    (act::act, 9),
    (act::review, 2),
    (post::carry, 4),
    (act::retain, 1),
    (churn::churn, 1),
    (configure::change_settings, 1),
    (configure::pause_or_resume, 1),
    (configure::reopen, 2),
    (clock::pass_time, 5),
    (clock::set_clock, 1),
    (network::resend, 8),
    (network::deliver_straggler, 3),
    (disk::flush, 5),
    (disk::commit, 5),
    (disk::sync, 12),
    (disk::drop_cache, 2),
    (disk::crash, 2),
];

/// A run leaves some operations out and favours others, which reaches states that an even mix
/// hardly ever does.
pub struct Mix(Vec<Operation>);

impl Mix {
    pub fn choose(choices: &mut Choices) -> Self {
        let repeated = |&(operation, weight): &(Operation, usize)| {
            vec![operation; weight * choices.pick(&[1, 1, 1, 1, 1, 3, 3, 0])]
        };
        Self(OPERATIONS.iter().flat_map(repeated).collect())
    }

    pub fn step(&self, world: &mut World) {
        if let Some(operation) = world.choices.any(&self.0) {
            operation(world);
            audit::counters(&mut world.rig, &mut world.model);
        }
    }
}
