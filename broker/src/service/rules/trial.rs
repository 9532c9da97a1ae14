//! Trying a rule against past events.

use std::sync::Arc;

use botq_protocol::admin::{Event, Trial, TrialMatch, TryRule};
use botq_protocol::{Refusal, Time};
use botq_store::Chronicle;
use serde_json::json;

use super::book::Parsed;
use super::ticks::tick_event;
use crate::service::events::Search;
use crate::service::ring::parse_cursor;
use crate::service::{Call, Perform, Service};

const MATCHES_PER_PAGE: usize = 100;
const PAGE_BYTES: usize = 2 * 1024 * 1024;
const TICKS: usize = 10;

impl Perform<TryRule> for Service {
    async fn perform(&self, call: Call<'_>, trial: TryRule) -> Result<Trial, Refusal> {
        let stored = match trial.rule {
            Some(rule) => {
                self.check_rule(&rule).await?;
                Arc::new(self.revise(call, &trial.name, rule)?)
            }
            None => self.rules.shelf.require(&trial.name)?,
        };
        let rule = Arc::new(Parsed::new(stored)?);
        let (events, mut next) = self.past(rule.clone(), trial.cursor.as_deref()).await?;
        let mut found = events.iter().map(|event| (&*rule, event)).collect();
        self.apply_filters(&mut found).await;
        let (mut matches, mut bytes) = (Vec::<TrialMatch>::new(), 0);
        for (rule, event) in found {
            if rule.schedule.is_none() && (matches.len() == MATCHES_PER_PAGE || bytes > PAGE_BYTES)
            {
                next = matches.last().map(|last| last.event.id.to_string());
                break;
            }
            let actions = rule.stored.definition.actions.iter();
            let actions =
                actions.map(|action| self.fill(rule, action, event, &rule.zone)).collect();
            matches.push(TrialMatch { event: event.clone(), actions });
            bytes += json!(matches.last()).to_string().len();
        }
        Ok(Trial { matches, next })
    }
}

impl Service {
    /// The next few events for which the rule's conditions hold, and the cursor beyond them.
    async fn past(
        &self,
        rule: Arc<Parsed>,
        cursor: Option<&str>,
    ) -> Result<(Vec<Event>, Option<String>), Refusal> {
        if let Some(schedule) = &rule.schedule {
            let ticks = schedule.back_from(Time::now()).take(TICKS);
            let events = ticks.map(|tick| tick_event(&rule.stored.name, tick, false, tick));
            return Ok((events.filter(|event| rule.admits(event)).collect(), None));
        }
        let mut search = Search::new(Chronicle::Events, parse_cursor(cursor)?, true);
        let wanted = move |event: &Event| {
            rule.stored.definition.event == Some(event.kind) && rule.admits(event)
        };
        let events = search.step(self, wanted).await?;
        Ok((events, search.next()))
    }
}
