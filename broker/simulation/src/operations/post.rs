//! Follow-ups on their way to a second queue, which has a disk and crashes of its own. Shipments and
//! their answers are lost, repeated and overtaken.

use botq_engine::{Receptions, Records, Shipment};
use botq_protocol::admin::Relation;
use botq_protocol::{Settings, Span, Unique};

use crate::model::OTHER_QUEUE;
use crate::world::World;
use crate::{Rig, audit};

#[derive(Default)]
pub struct Post {
    target: Option<Rig>,
    /// Each may arrive any number of times.
    shipments: Vec<Shipment>,
    answers: Vec<Receptions>,
}

impl Post {
    /// Answers do not outlive the broker that waits for them.
    pub fn lose_answers(&mut self) {
        self.answers.clear();
    }

    fn target(&mut self) -> &mut Rig {
        let settings = Settings { unique: Unique::Always, ..Settings::default() };
        self.target.get_or_insert_with(|| Rig::named(OTHER_QUEUE, settings, 0))
    }
}

pub fn carry(world: &mut World) {
    match world.choices.below(3) {
        0 => ship(world),
        1 => deliver(world, false),
        _ => answer(world),
    }
}

fn ship(world: &mut World) {
    if let Some(shipment) = world.rig.queue.next_shipment().expect("no fault") {
        world.note("shipment", Vec::from_iter(shipment.parcels.iter().map(|it| it.number)));
        world.sync();
        world.post.shipments.push(shipment);
    }
}

/// Mostly the latest shipment.
fn deliver(world: &mut World, is_sure: bool) {
    let World { choices, post, .. } = world;
    let stale = if !is_sure && choices.one_in(4) { choices.any(&post.shipments) } else { None };
    let Some(shipment) = stale.or(post.shipments.last().cloned()) else { return };
    if *shipment.target != *OTHER_QUEUE {
        return post.answers.push(shipment.undeliverable());
    }
    let target = post.target();
    let receptions = target.queue.receive(shipment, target.now).expect("no fault");
    let (is_stored, is_answered) = choices.pick(&[(true, true), (true, false), (false, false)]);
    if is_stored || is_sure {
        target.sync();
    }
    if is_answered || is_sure {
        return post.answers.push(receptions);
    }
    target.crash(Span::ZERO);
    world.note(if is_stored { "target dies after storing" } else { "target dies first" }, ());
}

fn answer(world: &mut World) {
    let Some(receptions) = world.post.answers.pop() else { return };
    world.note("shipment answered", &receptions);
    receptions.iter().for_each(|(number, _)| world.model.hear(*number));
    world.rig.queue.note_receptions(receptions, world.rig.now).expect("no fault");
    world.reply(None);
}

/// Delivers what is left. The second queue must then hold each follow-up once, and nothing else.
pub fn finish(world: &mut World) {
    while let waiting @ 1.. = world.model.follow_ups_waiting() {
        ship(world);
        deliver(world, true);
        answer(world);
        assert!(world.model.follow_ups_waiting() < waiting, "follow-ups are stuck");
        audit::counters(&mut world.rig, &mut world.model);
    }
    let target = world.post.target();
    target.crash(Span::ZERO);
    let expected = Vec::from_iter(world.model.added_elsewhere());
    for (id, sent) in (1..).zip(&expected) {
        let item = target.store().indexed_item(id).expect("the follow-up has arrived").clone();
        let parent = item.flow().parent.as_ref().map(|it| (it.relation, &*it.queue, it.id));
        assert_eq!(parent, Some((Relation::FollowUp, "work", sent.parent)), "of follow-up {id}");
        let data = target.store().blob(id, item.body).expect("a sound blob").data;
        assert!((&item.key, &data) == (&sent.item.key, &sent.item.data), "follow-up {id} differs");
    }
    let extra = target.store().item(expected.len() as u64 + 1).expect("no fault");
    assert_eq!(extra, None, "a follow-up has arrived twice, or without its outcome");
}
