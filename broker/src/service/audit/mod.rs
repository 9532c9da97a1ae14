//! The audit trail.
//!
//! A call's entry is handed to the committer as a draft before the call begins. Commits keep their
//! order, so none of its changes can be on disk without the draft. The outcome replaces the draft
//! with the entry; a draft that a crash leaves becomes an entry at the next start.

mod arguments;
mod list;

use botq_engine::Fault;
use botq_protocol::admin::{CallerKind, Event, EventType, Operation, Reach, Role, UploadPart};
use botq_protocol::{Refusal, Span, Time, limits};
use botq_store::{Chronicle, Committer, Documents, Store, Write};
use futures_util::FutureExt;
use serde::Serialize;
use serde_json::json;

use super::access::{Fields, Rate};
use super::{Caller, Service};
use crate::actors::commit;

const DRAFTS: Documents<Event> = Documents::new("audit draft");
/// For each caller, so that a bot that repeats a forbidden call cannot fill the disk.
const DENIALS: Rate = Rate { burst: 100, then_every: Span::minutes(1) };
const OK: &str = "ok";
const UNKNOWN: &str = "unknown";

/// The entry of a call that is under way. If it is dropped, the outcome is unknown.
pub struct Draft<'a> {
    committer: &'a Committer,
    name: String,
    entry: Option<Event>,
}

pub fn recover(store: &Store) -> Result<(), Fault> {
    for draft in DRAFTS.after(&*store.disk(), "") {
        let (name, entry) = draft?;
        store.committer().commit(closing(&name, entry, UNKNOWN), drop);
    }
    Ok(())
}

fn entry(operation: &str, actor: &str, kind: CallerKind) -> Event {
    let entry = Event::new(EventType::AdminCall, operation, Time::now());
    entry.by(actor).with("actor_kind", kind.to_string())
}

/// For what a user does with a one-time link, in the commit that does it.
pub fn by_link(user: &str, operation: &str) -> Write {
    let entry = entry(operation, user, CallerKind::User).with("outcome", OK);
    Chronicle::Audit.append(&entry.with("arguments", json!({"name": user, "by_link": true})))
}

fn closing(draft: &str, entry: Event, outcome: &str) -> Vec<Write> {
    let mut entry = entry.with("outcome", outcome);
    let mut writes = vec![DRAFTS.delete(draft), Chronicle::Audit.append(&entry)];
    // A rule's own calls raise no event, which could set the rule off again.
    if entry.details["actor_kind"] != CallerKind::System.to_string() {
        // Events have more readers than the trail has.
        entry.details.retain(|name, _| name == "outcome");
        writes.push(Chronicle::Events.append(&entry));
    }
    writes
}

/// Reading, dry runs and the work of bots leave no entry.
fn is_audited<O: Operation>(caller: &Caller, fields: &Fields, queue: Option<&str>) -> bool {
    let is_person =
        || caller.is_user() || O::reach() == Reach::Queue && caller.may(Role::Editor, queue);
    O::METHOD != "GET"
        && O::NAME != UploadPart::NAME
        && fields.get("dry_run") != Some(true)
        && (O::ROLE != Role::Bot || is_person())
}

impl Service {
    pub(super) fn audit<O: Operation>(
        &self,
        caller: &Caller,
        fields: &Fields,
        is_denied: bool,
    ) -> Option<Draft<'_>> {
        let queue = fields.get::<String>("queue").filter(|name| name.len() <= limits::NAME_BYTES);
        let is_too_many = || self.access.throttle.take(("denied", caller.id()), DENIALS).is_err();
        if !is_audited::<O>(caller, fields, queue.as_deref()) || is_denied && is_too_many() {
            return None;
        }
        let entry = Event { queue, ..entry(O::NAME, caller.name(), caller.kind()) };
        Some(self.draft(entry.with("arguments", arguments::safe::<O>(fields, is_denied))))
    }

    /// For a call outside the table of operations, of which only a user leaves an entry.
    pub(super) fn audit_work(&self, caller: &Caller, call: &str, queue: &str) -> Option<Draft<'_>> {
        let entry = || entry(call, caller.name(), caller.kind()).in_queue(queue);
        caller.is_user().then(|| self.draft(entry()))
    }

    fn draft(&self, entry: Event) -> Draft<'_> {
        let name = format!("{:016x}{:016x}", entry.time.0, rand::random::<u64>());
        let committer = self.store.committer();
        committer.commit(vec![DRAFTS.put(&name, &entry)], drop);
        Draft { committer, name, entry: Some(entry) }
    }
}

impl Draft<'_> {
    /// Ends once the entry is on disk. If the store fails instead, the draft stands for it.
    pub fn close<T: Serialize>(
        mut self,
        outcome: &Result<T, Refusal>,
    ) -> impl Future<Output = ()> + use<T> {
        let reply = outcome.as_ref().ok().and_then(|reply| Fields::of(reply).ok());
        let outcome = outcome.as_ref().map_or_else(|refusal| refusal.code.into(), |_| OK);
        let writes = self.entry.take().map(|mut entry| {
            if let Some(changed) = reply.and_then(|reply| reply.get::<u64>("changed")) {
                entry = entry.with("changed", changed);
            }
            closing(&self.name, entry, outcome)
        });
        commit(self.committer, writes.unwrap_or_default()).map(drop)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if let Some(entry) = self.entry.take() {
            self.committer.commit(closing(&self.name, entry, UNKNOWN), drop);
        }
    }
}
