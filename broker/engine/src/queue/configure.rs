//! Settings and pauses.

use botq_protocol::admin::EventType;
use botq_protocol::{Code, Refusal, SettingsPatch, When};

use super::{Queue, events};
use crate::schema::Schema;
use crate::{Now, Profile, Records};

impl<R: Records> Queue<R> {
    pub fn configure(&mut self, patch: &SettingsPatch, by: &str, now: Now) -> Result<(), Refusal> {
        let settings = self.profile.settings.patched(patch)?;
        let are_steps_kept = self.check_new_steps(&settings.steps)?;
        if settings.schema != self.profile.settings.schema {
            self.schema = Ok(Schema::of(&settings)?);
        }
        if !are_steps_kept {
            let message = "nothing was retried because the steps changed meanwhile; retry again";
            self.spoil_retry(Refusal::new(Code::Conflict, message));
        }
        if settings.unique != self.profile.settings.unique {
            let message = "nothing was retried because `unique` changed meanwhile; retry again";
            self.spoil_retry(Refusal::new(Code::Conflict, message));
        }
        if settings != self.profile.settings {
            let (old, mut changed) = (self.profile.settings.to_patch(), settings.to_patch());
            changed.retain(|name, value| old.get(name) != Some(value));
            self.set_profile(Profile { settings, ..self.profile.clone() }, now);
            let event = self.own_event(EventType::QueueUpdated, now.wall);
            self.announce(event.by(by).with("settings", changed));
            self.plan_retention();
            self.forget_unwatched_counts();
            self.review_gate(now);
            self.review_rate(now);
            self.readied = true;
        }
        Ok(())
    }

    pub fn pause_locks(&mut self, until: Option<When>, by: &str, now: Now) -> Result<(), Refusal> {
        let paused_until = until.map(|when| when.resolve(now.wall)).transpose()?;
        if let Some(until) = paused_until.filter(|&until| until <= now.wall) {
            return Err(Refusal::invalid(format!(
                "the pause would end at {until}, which has passed"
            )));
        }
        if self.set_profile(Profile { paused: true, paused_until, ..self.profile.clone() }, now) {
            let mut event = self.own_event(EventType::QueuePaused, now.wall).by(by);
            event.details.extend(paused_until.map(|end| ("until".into(), end.to_string().into())));
            self.announce(event);
        }
        Ok(())
    }

    /// By a person, or else by time.
    pub fn resume_locks(&mut self, by: Option<&str>, now: Now) {
        let profile = Profile { paused: false, paused_until: None, ..self.profile.clone() };
        if self.set_profile(profile, now) {
            self.announce(events::by(self.own_event(EventType::QueueResumed, now.wall), by));
        }
        self.readied = true;
    }

    /// Whether that changed anything.
    fn set_profile(&mut self, profile: Profile, now: Now) -> bool {
        let is_new = profile != self.profile;
        if is_new {
            self.profile = Profile { changed: now.wall, ..profile };
            self.records.put_profile(&self.profile);
        }
        is_new
    }
}
