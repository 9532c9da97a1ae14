use std::fmt;

use botq_protocol::{NewItem, Token};

use crate::Rig;
use crate::bots::{Call, Sending};
use crate::model::Model;
use crate::world::World;

/// The model searches all items at every step.
const MOST_ITEMS: usize = 2500;

struct AddCall {
    items: Vec<NewItem>,
    partial: bool,
}

pub fn add(world: &mut World) {
    let World { choices, rig, features, .. } = world;
    let is_bulk = world.model.items.len() < MOST_ITEMS && choices.one_in(3);
    let count = choices.below(if is_bulk { world.bulk } else { 3 }) + 1;
    let mut items = match choices.one_in(3) {
        // Items that are alike share entries in the store and in the indexes.
        true => vec![NewItem { key: None, ..features.item(choices, rig.now.wall) }; count],
        false => (0..count).map(|_| features.item(choices, rig.now.wall)).collect(),
    };
    if choices.one_in(20) {
        items[choices.below(count)].tags.push(String::new());
    }
    let partial = !choices.one_in(3);
    world.send(AddCall { items, partial });
}

impl Call for AddCall {
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>> {
        let result = rig.queue.add(sending.id, self.items.clone(), self.partial, rig.now);
        model.judge_add(sending.name, &self.items, self.partial, sending.answer(result)?);
        Some(Vec::new())
    }
}

impl fmt::Debug for AddCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = Vec::from_iter(self.items.iter().take(4).map(|item| &item.key));
        write!(f, "add {}, partial: {}, first keys: {keys:?}", self.items.len(), self.partial)
    }
}
