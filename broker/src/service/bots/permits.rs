//! Who may lock now: the switch for all work, each bot's own switch, and its calendar.

use std::sync::PoisonError;

use botq_engine::{Ask, Permit};
use botq_protocol::admin::{
    Event, EventType, GetWork, Hindrance, OkToRun, Operation, Role, RunAdvice, Switch, SwitchWork,
    WorkSwitch,
};
use botq_protocol::{EmptyReason, Lock, Locked, Refusal, Time};
use botq_store::Chronicle;
use hashbrown::HashMap;

use crate::service::receipts::receipt;
use crate::service::{Call, Perform, Service};

const WORK: &str = "work";

impl Service {
    pub fn work_switch(&self) -> WorkSwitch {
        let untouched = WorkSwitch { enabled: true, changed: None, changed_by: None };
        self.bots.switch.get(WORK).map_or(untouched, |switch| WorkSwitch::clone(&switch))
    }

    /// What keeps `bot` from locking at `now`, whatever the queue.
    pub fn hindrance(&self, bot: &str, now: Time) -> Option<Hindrance> {
        if !self.work_switch().enabled {
            return Some(Hindrance::WorkDisabled);
        }
        let settings = self.bots.settings.get(bot)?;
        if !settings.enabled {
            return Some(Hindrance::BotDisabled);
        }
        let hours = self.working_hours(settings.calendar.as_ref()?);
        (!hours.is_some_and(|hours| hours.is_working(now))).then_some(Hindrance::OutsideHours)
    }

    /// Brings the permits in line with what is stored. Each ends by itself when its shift does, but
    /// only this starts one.
    pub(in crate::service) fn renew_permits(&self) {
        let mut limited = self.bots.limited.lock().unwrap_or_else(PoisonError::into_inner);
        let (now, mut has_opened) = (Time::now(), false);
        let mut set =
            |permit: &Permit, until| has_opened |= permit.set(until) <= now && now < until;
        let roster = &self.bots.roster;
        set(&roster.work, if self.work_switch().enabled { Permit::ALWAYS } else { Permit::NEVER });

        let (mut before, mut shift_ends) = (std::mem::take(&mut *limited), HashMap::new());
        for bot in self.bots.settings.all() {
            let until = match (bot.enabled, &bot.calendar) {
                (false, _) => None,
                (true, None) => Some(Permit::ALWAYS),
                (true, Some(name)) => *shift_ends
                    .entry_ref(name)
                    .or_insert_with(|| self.working_hours(name)?.working_until(now)),
            };
            let pulse = before.remove(&bot.name).or_else(|| roster.find_or_add(&bot.name).ok());
            if let Some(pulse) = pulse {
                set(&pulse.permit, until.unwrap_or(Permit::NEVER));
                limited.insert(bot.name.clone(), pulse);
            }
        }
        before.values().for_each(|deleted| set(&deleted.permit, Permit::ALWAYS));

        if has_opened {
            for queue in self.directory.list(None, usize::MAX) {
                drop(queue.ask(|actor, _| {
                    actor.queue.note_permit();
                    Ok(())
                }));
            }
        }
    }
}

impl Perform<GetWork> for Service {
    async fn perform(&self, _: Call<'_>, _: GetWork) -> Result<WorkSwitch, Refusal> {
        Ok(self.work_switch())
    }
}

impl Perform<SwitchWork> for Service {
    async fn perform(&self, call: Call<'_>, switch: SwitchWork) -> Result<WorkSwitch, Refusal> {
        let mut turn = self.bots.switch.turn().await;
        if let Some(first_answer) = self.first_answer(call.request)? {
            return Ok(first_answer);
        }
        let (mut work, now, by) = (self.work_switch(), Time::now(), call.caller.name());
        let enabled = match switch.to {
            Switch::Enable => true,
            Switch::Disable => false,
            Switch::Toggle => !work.enabled,
        };
        if enabled != work.enabled {
            work = WorkSwitch { enabled, changed: Some(now), changed_by: Some(by.into()) };
            let kind = if enabled { EventType::WorkEnabled } else { EventType::WorkDisabled };
            turn.put(WORK, work.clone());
            turn.writes.push(Chronicle::Events.append(&Event::new(kind, WORK, now).by(by)));
        }
        turn.writes.extend(receipt(call.request, &work));
        turn.commit().await?;
        self.renew_permits();
        Ok(work)
    }
}

impl Perform<OkToRun> for Service {
    async fn perform(&self, call: Call<'_>, ask: OkToRun) -> Result<RunAdvice, Refusal> {
        let bot = ask.bot.as_deref().unwrap_or(&call.caller.bot);
        if bot != &*call.caller.bot && !call.caller.may(Role::Viewer, None) {
            self.bot_for(call.caller, bot)?;
        }
        let queue = ask
            .queue
            .map(|name| self.queue_for(call.caller, (OkToRun::NAME, Role::Viewer), &name))
            .transpose()?;
        let now = Time::now();
        let (reason, not_before) = match (self.hindrance(bot, now), queue) {
            (Some(Hindrance::OutsideHours), _) => {
                let next_shift = self.calendar_of(bot).and_then(|hours| hours.next_start(now));
                (Some(Hindrance::OutsideHours), next_shift)
            }
            (None, Some(queue)) => {
                let any = Ask::new(call.request, bot.into(), &Lock::new(queue.name()))?;
                let any = any.with_labels(call.caller.labels()?).selector;
                let nothing = queue.ask(move |actor, _| Ok(actor.queue.why_nothing(&any)?)).await?;
                let Locked { reason, next_due, .. } = nothing.unwrap_or_default();
                match reason {
                    None => (None, None),
                    Some(EmptyReason::Paused) => (Some(Hindrance::Paused), None),
                    Some(EmptyReason::Stopped) => (Some(Hindrance::Stopped), None),
                    Some(_) => (Some(Hindrance::Empty), next_due),
                }
            }
            (reason, _) => (reason, None),
        };
        Ok(RunAdvice { ok: reason.is_none(), reason, not_before })
    }
}
