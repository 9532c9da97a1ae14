//! Which step an item is at, what holds there, and how it comes to the next.

use std::borrow::Cow;
use std::sync::Arc;

use botq_protocol::{
    Code, Completion, Context, EarlierStep, Headers, OnApprovalTimeout, Refusal, Settings, Span,
    Step, limits,
};

use super::{Queue, Selector};
use crate::{Change, Done, Fault, Item, Passage, Records, Stage};

/// The settings of an item's step, with the queue's in place of those that it lacks.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub attempts: u32,
    pub lease: Span,
    pub is_repeatable: bool,
    pub approval_timeout: Option<(Span, OnApprovalTimeout)>,
}

/// The item's step and those after it. Empty if the queue has none, or no longer has that one.
#[inline]
pub(super) fn steps_from<'a>(settings: &'a Settings, item: &Item) -> &'a [Step] {
    let Some(name) = item.step() else { return &settings.steps };
    let index = settings.steps.iter().position(|step| *step.name == **name);
    index.map_or(&[], |index| &settings.steps[index..])
}

#[inline]
pub(super) fn has_next_step(settings: &Settings, item: &Item) -> bool {
    steps_from(settings, item).len() > 1
}

impl Terms {
    #[inline]
    pub fn of(settings: &Settings, item: &Item) -> Self {
        let step = steps_from(settings, item).first();
        let timeout = step.and_then(|it| it.approval_timeout).or(settings.approval_timeout);
        let then = step.and_then(|it| it.on_approval_timeout);
        Self {
            attempts: step.and_then(|it| it.attempts).unwrap_or(settings.attempts),
            lease: step.and_then(|it| it.lease).unwrap_or(settings.lease),
            is_repeatable: step.and_then(|it| it.repeatable).unwrap_or(settings.repeatable),
            approval_timeout: timeout.map(|it| (it, then.unwrap_or(settings.on_approval_timeout))),
        }
    }
}

impl Stage {
    /// `before` is the bot that did the step before.
    pub(super) fn of(step: &Step, before: Option<&Arc<str>>) -> Self {
        let barred = before.filter(|_| step.four_eyes).cloned();
        Self { step: step.name.as_str().into(), priority: step.priority, barred }
    }
}

/// Refuses a result that would make those handed out with the item too large.
pub(super) fn check_results(item: &Item, result: Option<&[u8]>) -> Result<(), Refusal> {
    let earlier = item.flow().done.iter().map(|done| done.result_bytes as usize).sum::<usize>();
    let what = "the size in bytes of the results of this step and the earlier ones";
    Refusal::check_limit(
        what,
        earlier + result.map_or(0, <[u8]>::len),
        limits::EARLIER_RESULTS_BYTES,
    )
}

impl<R: Records> Queue<R> {
    /// Whether locks must be told apart by their bots.
    pub fn has_four_eyes(&self) -> bool {
        self.profile.settings.steps.iter().any(|step| step.four_eyes)
    }

    pub(super) fn first_stage(&self) -> Option<Stage> {
        self.profile.settings.steps.first().map(|step| Stage::of(step, None))
    }

    /// Refuses steps at which the unfinished items could not go on. False if they do more
    /// than add to the old ones.
    pub(super) fn check_new_steps(&self, steps: &[Step]) -> Result<bool, Refusal> {
        let old = &self.profile.settings.steps;
        let is_same = |(one, other): (&Step, &Step)| one.name == other.name;
        let are_kept = old.len() <= steps.len() && old.iter().zip(steps).all(is_same);
        match self.census.totals().open() {
            open @ 1.. if !are_kept => Err(Refusal::new(
                Code::WrongState,
                format!(
                    "steps cannot be renamed, moved or removed while the queue has unfinished \
                     items ({open}); let them finish, or cancel them"
                ),
            )),
            _ => Ok(are_kept),
        }
    }

    pub(super) fn check_steps_exist(&self, selector: &Selector) -> Result<(), Refusal> {
        let names = || self.profile.settings.steps.iter().map(|step| step.name.as_str());
        let wanted = &selector.reach.steps;
        let Some(unknown) = wanted.iter().find(|&step| !names().any(|name| *name == **step)) else {
            return Ok(());
        };
        let known = match names().collect::<Vec<_>>() {
            names if names.is_empty() => "it has no steps".into(),
            names => format!("its steps are {}", names.join(", ")),
        };
        let queue = &self.profile.name;
        Err(Refusal::invalid(format!("the queue {queue:?} has no step {unknown:?}; {known}")))
    }

    /// The selector, with what this queue's steps add to it.
    #[inline]
    pub(super) fn narrow<'a>(
        &self,
        selector: &'a Selector,
        bot: Option<&Arc<str>>,
    ) -> Cow<'a, Selector> {
        let Some(first) = self.profile.settings.steps.first() else {
            return Cow::Borrowed(selector);
        };
        let mut selector = selector.clone();
        selector.reach.has_first_step = selector.reach.steps.contains(first.name.as_str());
        let watched = self.profile.settings.steps.iter().filter(|step| step.four_eyes);
        selector.reach.four_eyes = watched.map(|step| step.name.as_str().into()).collect();
        selector.reach.bot = bot.filter(|_| self.has_four_eyes()).cloned();
        Cow::Owned(selector)
    }

    pub(super) fn holder(&mut self, id: u64) -> Result<Arc<str>, Fault> {
        if let Some(holder) = &self.records.indexed_item(id)?.flow().holder {
            return Ok(holder.clone());
        }
        let holder = self.records.history(id)?.into_iter().rev().find_map(|change| match change {
            Change::Locked { bot, .. } => Some(bot),
            _ => None,
        });
        holder.ok_or_else(|| Fault(format!("item {id} is locked by nobody")))
    }

    /// For an item that has a next step. Stores the result.
    pub(super) fn passage(
        &mut self,
        id: u64,
        Completion { kind, result, code }: Completion,
        (by, by_hand): (Arc<str>, bool),
    ) -> Result<Passage, Fault> {
        let [this, next, ..] = steps_from(&self.profile.settings, self.records.indexed_item(id)?)
        else {
            return Err(Fault(format!("item {id} has no next step")));
        };
        let (step, next) =
            (this.name.as_str().into(), Stage::of(next, Some(&by).filter(|_| !by_hand)));
        let result_bytes = result.as_ref().map_or(0, |result| result.len() as u32);
        let result =
            result.map(|it| self.records.put_blob(id, &it, &Headers::new())).transpose()?;
        Ok(Passage { done: Done { step, by, by_hand, kind, result, result_bytes, code }, next })
    }

    /// What the holder is told, beside the item itself.
    pub(super) fn context(
        &mut self,
        id: u64,
        reserved: bool,
    ) -> Result<Option<Box<Context>>, Fault> {
        let item = self.records.indexed_item(id)?;
        let (flow, step) = (item.flow(), steps_from(&self.profile.settings, item).first());
        let mut context = Context {
            step: step.map(|step| step.name.clone()),
            earlier: Vec::new(),
            reserved,
            approval: flow.approval.clone(),
            reports: flow.reports.clone(),
            group: item.notes().group.as_deref().map(Into::into),
            due: flow.due,
            parent: flow.parent.as_ref().map(|parent| parent.id),
        };
        for Done { step, by, kind, result, code, .. } in flow.done.clone() {
            let result = result.map(|blob| self.records.blob(id, blob)).transpose()?;
            let (step, by, result) = (step.to_string(), by.to_string(), result.map(|it| it.data));
            context.earlier.push(EarlierStep { step, by, kind, result, code });
        }
        Ok((context != Context::default()).then(|| Box::new(context)))
    }
}
