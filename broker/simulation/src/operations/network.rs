use crate::world::World;

pub fn resend(world: &mut World) {
    world.bots.give_up_old(world.elapsed);
    if let Some(request) = world.choices.any(&world.bots.unanswered) {
        world.resend(request);
    }
}

/// A sending arrives late, perhaps after its resend was answered. Nobody hears the reply.
pub fn deliver_straggler(world: &mut World) {
    world.bots.give_up_old(world.elapsed);
    let count = world.bots.stragglers.len();
    if count > 0 {
        let request = world.bots.stragglers.swap_remove(world.choices.below(count));
        world.arrive(&request, false);
    }
}
