//! Bots: what people have set for each, and what each has been seen to do.

mod permits;
mod roster;

use std::sync::{Arc, Mutex};

use botq_engine::Fault;
use botq_protocol::admin::{
    BotInfo, BotList, DeleteBot, GetBot, ListBots, Role, UpdateBot, WorkSwitch,
};
use botq_protocol::{Code, Refusal, Time, limits};
use botq_store::Store;
use hashbrown::HashMap;
pub use roster::Pulse;
use roster::Roster;
use serde::{Deserialize, Serialize};

use super::calendars::{Calendar, StoredCalendar};
use super::shelf::Shelf;
use super::{Call, Caller, Perform, Service};
use crate::actors::commit;

const BOTS_PER_PAGE: usize = 1000;

pub struct Bots {
    roster: Roster,
    pub(super) settings: Shelf<BotSettings>,
    pub(super) calendars: Shelf<StoredCalendar>,
    switch: Shelf<WorkSwitch>,
    /// The pulses of the bots that have settings, held so that the roster never forgets them.
    limited: Mutex<HashMap<String, Arc<Pulse>>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BotSettings {
    pub name: String,
    enabled: bool,
    pub calendar: Option<String>,
}

impl Bots {
    pub fn open(store: &Store) -> Result<Self, Fault> {
        Ok(Self {
            roster: Roster::open(&*store.disk(), limits::BOTS)?,
            settings: Shelf::open("bot", store)?,
            calendars: Shelf::open("calendar", store)?,
            switch: Shelf::open("switch", store)?,
            limited: Mutex::default(),
        })
    }
}

/// Looser than a queue's name, since a program's default is such as `billing@host`.
pub fn check_bot_name(noun: &str, name: &str) -> Result<(), Refusal> {
    Refusal::check_limit(&format!("the {noun}'s size in bytes"), name.len(), limits::NAME_BYTES)?;
    if name.is_empty() || name.trim() != name || name.contains(char::is_control) {
        let why = "it is empty, starts or ends with a space, or has a control character";
        return Err(Refusal::invalid(format!("{name:?} cannot be a {noun}: {why}")));
    }
    Ok(())
}

impl Service {
    /// Takes a call as a sign of life. After a connection's first, that is one atomic store.
    pub(super) fn hear<'a>(&self, caller: &'a Caller) -> Result<&'a Arc<Pulse>, Refusal> {
        let pulse = match caller.pulse.get() {
            Some(pulse) => pulse,
            None => {
                let pulse = self.bots.roster.find_or_add(&caller.bot)?;
                caller.pulse.get_or_init(|| pulse)
            }
        };
        pulse.hear();
        Ok(pulse)
    }

    /// For calls that people make too, which must not make bots of them.
    pub(super) fn hear_if_bot<'a>(&self, caller: &'a Caller) -> Option<&'a Arc<Pulse>> {
        (caller.pulse.get().is_some() || caller.is_bot()).then(|| self.hear(caller).ok())?
    }

    /// When a bot was last heard, and when it last made progress.
    pub fn pulse(&self, bot: &str) -> Option<Arc<Pulse>> {
        self.bots.roster.find(bot).filter(|pulse| pulse.last_heard().is_some())
    }

    pub fn calendar_of(&self, bot: &str) -> Option<Arc<Calendar>> {
        self.working_hours(self.bots.settings.get(bot)?.calendar.as_ref()?)
    }

    pub(super) async fn save_pulses(&self) -> Result<(), Refusal> {
        let writes = self.bots.roster.unsaved();
        if writes.is_empty() { Ok(()) } else { commit(self.store.committer(), writes).await }
    }

    /// `None` for a bot that is not known, or that has used none of the caller's queues.
    fn describe_bot(&self, caller: &Caller, name: &str, pulse: &Pulse) -> Option<BotInfo> {
        let settings = self.bots.settings.get(name);
        let queues = pulse.queues().filter_map(|number| self.directory.by_number(number));
        let queues = queues.filter(|queue| caller.sees(queue.name()));
        let mut queues: Vec<String> = queues.map(|queue| queue.name().into()).collect();
        queues.sort();
        queues.dedup();
        let is_known = settings.is_some() || pulse.last_heard().is_some();
        (is_known && (!queues.is_empty() || caller.may(Role::Viewer, None))).then(|| BotInfo {
            name: name.into(),
            enabled: settings.as_ref().is_none_or(|settings| settings.enabled),
            calendar: settings.and_then(|settings| settings.calendar.clone()),
            hindrance: self.hindrance(name, Time::now()),
            last_heard: pulse.last_heard(),
            last_progress: pulse.last_progress(),
            queues,
        })
    }

    fn bot_for(&self, caller: &Caller, name: &str) -> Result<BotInfo, Refusal> {
        let pulse = self.bots.roster.find(name);
        pulse.and_then(|pulse| self.describe_bot(caller, name, &pulse)).ok_or_else(|| {
            let message =
                format!("there is no bot \"{name:.256}\"; `botq admin bot list` shows them");
            Refusal::new(Code::NotFound, message)
        })
    }
}

impl Perform<ListBots> for Service {
    async fn perform(&self, call: Call<'_>, list: ListBots) -> Result<BotList, Refusal> {
        let mut bots = Vec::new();
        let mut after = list.cursor;
        // The cursor is a name, so it must be that of a bot which the caller may see.
        loop {
            let known = self.bots.roster.page(after.as_deref(), BOTS_PER_PAGE);
            let Some((last, _)) = known.last() else { return Ok(BotList { bots, next: None }) };
            after = Some(last.clone());
            bots.extend(
                known.iter().filter_map(|(name, it)| self.describe_bot(call.caller, name, it)),
            );
            if bots.len() >= BOTS_PER_PAGE {
                return Ok(BotList { next: bots.last().map(|bot| bot.name.clone()), bots });
            }
        }
    }
}

impl Perform<GetBot> for Service {
    async fn perform(&self, call: Call<'_>, get: GetBot) -> Result<BotInfo, Refusal> {
        self.bot_for(call.caller, &get.bot)
    }
}

impl Perform<UpdateBot> for Service {
    async fn perform(&self, call: Call<'_>, update: UpdateBot) -> Result<BotInfo, Refusal> {
        let UpdateBot { bot: name, enabled, calendar } = update;
        // Whatever a bot has called itself, it can be disabled.
        if self.bots.roster.find(&name).is_none() {
            check_bot_name("bot name", &name)?;
        }
        let _held = self.bots.roster.find_or_add(&name)?;
        let mut turn = self.bots.settings.turn().await;
        let usual = BotSettings { name: name.clone(), enabled: true, calendar: None };
        let mut settings = self.bots.settings.get(&name).map_or(usual, Arc::unwrap_or_clone);
        settings.enabled = enabled.unwrap_or(settings.enabled);
        if let Some(calendar) = calendar {
            settings.calendar = Some(calendar).filter(|name| !name.is_empty());
            settings.calendar.as_ref().map(|name| self.bots.calendars.require(name)).transpose()?;
        }
        turn.put(&name, settings);
        turn.commit().await?;
        self.renew_permits();
        self.bot_for(call.caller, &name)
    }
}

impl Perform<DeleteBot> for Service {
    async fn perform(&self, call: Call<'_>, delete: DeleteBot) -> Result<BotInfo, Refusal> {
        let mut turn = self.bots.settings.turn().await;
        let bot = self.bot_for(call.caller, &delete.bot)?;
        if !delete.dry_run {
            turn.delete(&bot.name);
            turn.writes.push(self.bots.roster.blank(&bot.name));
            turn.commit().await?;
            self.renew_permits();
        }
        Ok(bot)
    }
}
