//! Settings and pauses.

use botq_protocol::{Code, Refusal, SettingsPatch, When};

use super::Queue;
use crate::{Now, Profile, Records};

impl<R: Records> Queue<R> {
    pub fn configure(&mut self, patch: &SettingsPatch, now: Now) -> Result<(), Refusal> {
        let settings = self.profile.settings.patched(patch)?;
        if settings.unique != self.profile.settings.unique {
            let message = "nothing was retried because `unique` changed meanwhile; retry again";
            self.spoil_retry(Refusal::new(Code::Conflict, message));
        }
        if settings != self.profile.settings {
            self.set_profile(Profile { settings, ..self.profile.clone() }, now);
            self.plan_retention();
        }
        Ok(())
    }

    pub fn pause_locks(&mut self, until: Option<When>, now: Now) -> Result<(), Refusal> {
        let paused_until = until.map(|when| when.resolve(now.wall)).transpose()?;
        if let Some(until) = paused_until.filter(|&until| until <= now.wall) {
            return Err(Refusal::invalid(format!(
                "the pause would end at {until}, which has passed"
            )));
        }
        self.set_profile(Profile { paused: true, paused_until, ..self.profile.clone() }, now);
        Ok(())
    }

    pub fn resume_locks(&mut self, now: Now) {
        self.set_profile(
            Profile { paused: false, paused_until: None, ..self.profile.clone() },
            now,
        );
        self.readied = true;
    }

    fn set_profile(&mut self, profile: Profile, now: Now) {
        if profile != self.profile {
            self.profile = Profile { changed: now.wall, ..profile };
            self.records.put_profile(&self.profile);
        }
    }
}
