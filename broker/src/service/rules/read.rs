//! Reading on from the stored cursor. What the events call for is stored in the commit that moves it.

use std::sync::Arc;

use botq_engine::Fault;
use botq_protocol::admin::Event;
use botq_protocol::{Refusal, Time};
use botq_store::{Chronicle, Disk, Documents, Write};
use tokio::sync::watch;

use super::StoredRule;
use super::book::{Book, Match};
use super::ticks::Ticks;
use crate::actors::stopping;
use crate::service::Service;
use crate::service::events::Search;
use crate::service::outbox::Parcel;
use crate::service::shelf::Shelved;

const CURSORS: Documents<u64> = Documents::new("cursor");
const CURSOR: &str = "rules";
/// Events that call for nothing are not worth a commit until a restart would reread this many.
const UNSTORED_EVENTS: u64 = 10_000;
const WRITES_PER_COMMIT: usize = 2000;

pub struct Reader {
    /// The id of the last event that was dealt with.
    read: u64,
    stored: u64,
    pub changes: watch::Receiver<Shelved<StoredRule>>,
    pub book: Arc<Book>,
    pub ticks: Ticks,
}

impl Reader {
    pub fn open(
        disk: &dyn Disk,
        mut changes: watch::Receiver<Shelved<StoredRule>>,
    ) -> Result<Self, Fault> {
        let read = CURSORS.get(disk, CURSOR)?.unwrap_or(0);
        changes.mark_changed();
        Ok(Self { read, stored: read, changes, book: Arc::default(), ticks: Ticks::default() })
    }

    pub fn cursor(&self) -> Write {
        CURSORS.put(CURSOR, &self.read)
    }
}

impl Service {
    pub(in crate::service) async fn last_event_read(&self) -> u64 {
        self.rules.reader.lock().await.read
    }

    /// Deals with the next few events. True if there are more.
    pub async fn read_events(&self) -> Result<bool, Refusal> {
        let mut reader = self.reader().await;
        if Chronicle::Events.last_id(&*self.store.disk())? <= reader.read {
            return Ok(false);
        }
        let mut search = Search::new(Chronicle::Events, Some(reader.read), false);
        let (events, book) = (search.step(self, |_| true).await?, reader.book.clone());
        let mut matches: Vec<Match> = Vec::new();
        for event in &events {
            matches.extend(book.rules_for(event).map(|rule| (rule, event)));
            tokio::task::consume_budget().await;
        }
        let unfiltered = matches.len();
        self.apply_filters(&mut matches).await;
        let is_any_passed_over = matches.len() < unfiltered;
        // A filter that a stop cut short must not count as one that nothing passed.
        if self.stop.is_cancelled() {
            return Err(stopping());
        }
        let (mut matches, mut parcel) = (matches.into_iter().peekable(), Parcel::default());
        for event in &events {
            self.alert_about(event, &mut parcel);
            while let Some((rule, _)) = matches.next_if(|(_, of): &Match| of.id == event.id) {
                self.plan(rule, event, &mut parcel)?;
            }
            if parcel.writes.len() >= WRITES_PER_COMMIT {
                self.advance(&mut reader, event.id, std::mem::take(&mut parcel)).await?;
            }
        }
        let last = search.ids.start - 1;
        // Read again after a restart, an item that has changed since could pass the filter.
        if is_any_passed_over
            || !parcel.writes.is_empty()
            || last - reader.stored >= UNSTORED_EVENTS
        {
            self.advance(&mut reader, last, parcel).await?;
        }
        reader.read = last;
        Ok(!search.ids.is_empty())
    }

    async fn advance(
        &self,
        reader: &mut Reader,
        to: u64,
        mut parcel: Parcel,
    ) -> Result<(), Refusal> {
        (reader.read, reader.stored) = (to, to);
        parcel.writes.push(reader.cursor());
        self.post(parcel).await
    }

    /// Deletes the marks that neither an unread event nor a later one can ask for.
    pub(in crate::service) async fn forget_causes(&self) -> Result<(), Refusal> {
        let mut next = Some(String::new());
        while let Some(after) = next {
            let (reader, disk) = (self.reader().await, self.store.disk());
            let unread: Option<Event> =
                Chronicle::Events.read(&*disk, reader.read + 1..u64::MAX).next().transpose()?;
            next = self.sweep_marks(after, unread.map_or(Time::now(), |event| event.time)).await?;
        }
        Ok(())
    }
}
