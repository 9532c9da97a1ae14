//! Steps, and what holds at each.

use botq_protocol::{Code, Completion, EarlierStep, Settings, Step};

use super::{Model, ModelItem};

/// Nobody who passes a step by hand has a bot's name.
pub const OPERATOR: &str = "operator";

impl Model {
    /// Absent if the queue has no steps, or no longer has the item's.
    pub(super) fn place_of_step(&self, item: &ModelItem) -> Option<usize> {
        let is_its = |step: &Step| item.flow.step.as_ref().is_none_or(|name| *name == step.name);
        self.settings.steps.iter().position(is_its)
    }

    pub(super) fn step_of(&self, item: &ModelItem) -> Option<&Step> {
        self.settings.steps.get(self.place_of_step(item)?)
    }

    pub(super) fn next_step_of(&self, item: &ModelItem) -> Option<&Step> {
        self.settings.steps.get(self.place_of_step(item)? + 1)
    }

    /// The queue's settings, with those of the item's step in their place.
    pub(super) fn settings_for(&self, id: u64) -> Settings {
        let queue = Settings { steps: Vec::new(), schema: None, ..self.settings.clone() };
        let Some(step) = self.step_of(self.kept(id)) else { return queue };
        Settings {
            lease: step.lease.unwrap_or(queue.lease),
            attempts: step.attempts.unwrap_or(queue.attempts),
            repeatable: step.repeatable.unwrap_or(queue.repeatable),
            approval_timeout: step.approval_timeout.or(queue.approval_timeout),
            on_approval_timeout: step.on_approval_timeout.unwrap_or(queue.on_approval_timeout),
            ..queue
        }
    }

    /// Whether four eyes keep the item from this bot.
    pub(super) fn bars(&self, item: &ModelItem, bot: &str) -> bool {
        item.flow.earlier.last().is_some_and(|before| before.by == bot)
            && self.step_of(item).is_some_and(|step| step.four_eyes)
    }

    pub(super) fn start_over(&mut self, id: u64) {
        let first = self.settings.steps.first().cloned();
        let item = self.item_mut(id);
        (item.flow.earlier, item.flow.approval, item.flow.void_approval) = Default::default();
        item.come_to(first);
    }

    /// For an item that has a next step.
    pub(super) fn go_on(
        &mut self,
        id: u64,
        by: &str,
        Completion { kind, result, code }: Completion,
    ) {
        let item = self.kept(id);
        let (step, next) = (self.step_of(item).expect("a step"), self.next_step_of(item).cloned());
        let done = EarlierStep { step: step.name.clone(), by: by.into(), kind, result, code };
        let item = self.item_mut(id);
        item.flow.earlier.push(done);
        item.last_failure = None;
        item.come_to(next);
    }

    /// Unfinished items must be able to go on where they are.
    pub(super) fn check_steps(&self, steps: &[Step]) -> Result<(), Code> {
        let names = |steps: &[Step]| Vec::from_iter(steps.iter().map(|step| step.name.clone()));
        let is_sound = names(steps).starts_with(&names(&self.settings.steps))
            || self.all().all(|(_, item)| !item.state.is_open());
        if is_sound { Ok(()) } else { Err(Code::WrongState) }
    }
}

impl ModelItem {
    fn come_to(&mut self, step: Option<Step>) {
        self.flow.step_priority = step.as_ref().and_then(|step| step.priority);
        self.flow.has_new_priority = false;
        self.flow.step = step.map(|step| step.name);
        (self.attempts_used, self.attempt_limit) = (0, None);
    }
}
