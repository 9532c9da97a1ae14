//! Runs the real engine and stored format under a fake clock, with crashes, lost replies, resends
//! and competing bots. A separate, simple model judges every reply and what survives each crash.
//!
//! A failed check panics, and prints the last steps. To add an operation, add a file to
//! `operations/` and its rule to `model/`.

mod audit;
mod bots;
mod choices;
mod features;
mod invariants;
mod model;
mod operations;
mod rig;
mod samples;
mod world;

pub use choices::Choices;
pub use model::tags::passes_tag_filter;
pub use model::transition_ends;
pub use rig::Rig;
pub use world::Tally;

const MOST_STEPS: usize = 300;

/// The same seed always gives the same run.
pub fn run_seed(seed: u64) -> Tally {
    run(Choices::from_seed(seed))
}

/// Takes every choice from `bytes`, and ends when they run out.
pub fn run_bytes(bytes: &[u8]) -> Tally {
    run(Choices::from_bytes(bytes))
}

fn run(choices: Choices) -> Tally {
    let mut world = world::World::new(choices);
    let mix = operations::Mix::choose(&mut world.choices);
    for _ in 0..MOST_STEPS {
        if world.choices.is_spent() {
            break;
        }
        mix.step(&mut world);
    }
    operations::finish(&mut world);
    std::mem::take(&mut world.tally)
}
