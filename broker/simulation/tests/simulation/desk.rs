//! What the tests of steps, reviews and flow control share.

use botq_engine::{Ask, Item, Job, Order, Particulars, Records, RequestId, history};
use botq_protocol::admin::{ActionReport, EventType, Verb};
use botq_protocol::*;
use botq_simulation::Rig;

use crate::calls::*;

pub fn rig_with(settings: &str) -> Rig {
    Rig::new(Settings::default().patched(&json::parse(settings.as_bytes()).unwrap()).unwrap(), 0)
}

pub fn done(result: &'static str) -> Completion {
    Completion { result: Some(result.into()), ..Completion::default() }
}

pub fn failure(kind: FailureKind) -> Action {
    Action::Fail(Failure { kind, reason: "no luck".into() })
}

pub trait Desk {
    fn ask(&mut self, bot: &str, lock: Lock) -> Result<Locked, botq_engine::Error>;
    fn try_order(
        &mut self,
        verb: Verb,
        id: u64,
        given: Particulars,
    ) -> Result<ActionReport, String>;
    fn item(&mut self, id: u64) -> Item;
    fn standing(&mut self, id: u64) -> Standing;
    /// Each entry as `event`, or `event:outcome`.
    fn story(&mut self, id: u64) -> Vec<String>;
    fn subjects(&mut self, kind: EventType) -> Vec<String>;
    fn restart(&mut self);

    fn take(&mut self, bot: &str) -> LockedItem {
        self.ask(bot, next()).unwrap().items.remove(0)
    }

    fn reason(&mut self) -> Option<EmptyReason> {
        self.ask("bot", next()).unwrap().reason
    }

    fn order_with(&mut self, verb: Verb, id: u64, given: Particulars) -> ActionReport {
        self.try_order(verb, id, given).unwrap()
    }

    fn by_hand(&mut self, verb: Verb, id: u64) {
        self.order_with(verb, id, Particulars::default());
    }

    fn refusal(&mut self, verb: Verb, id: u64) -> String {
        self.try_order(verb, id, Particulars::default()).unwrap_err()
    }
}

impl Desk for Rig {
    fn ask(&mut self, bot: &str, lock: Lock) -> Result<Locked, botq_engine::Error> {
        let ask = Ask::new(RequestId::Anonymous, bot.into(), &lock).unwrap();
        self.queue.lock(&ask, usize::MAX, self.now)
    }

    fn try_order(
        &mut self,
        verb: Verb,
        id: u64,
        particulars: Particulars,
    ) -> Result<ActionReport, String> {
        let mut job = Job::start(Order { particulars, ..Rig::order(verb, 1) }).unwrap();
        job.offer(vec![id], true);
        let report = self.finish(&mut job).map_err(|why| why.to_string())?;
        match report.skips.first() {
            Some(skip) => Err(skip.examples[0].message.clone()),
            None => Ok(report),
        }
    }

    fn item(&mut self, id: u64) -> Item {
        self.store().indexed_item(id).unwrap().clone()
    }

    fn standing(&mut self, id: u64) -> Standing {
        self.item(id).standing_at(self.now.wall)
    }

    fn story(&mut self, id: u64) -> Vec<String> {
        let entries = history::describe(self.store().history(id).unwrap()).into_iter();
        entries
            .map(|it| Vec::from_iter([it.event].into_iter().chain(it.outcome)).join(":"))
            .collect()
    }

    fn subjects(&mut self, kind: EventType) -> Vec<String> {
        self.sync();
        self.events.iter().filter(|it| it.kind == kind).map(|it| it.subject.clone()).collect()
    }

    fn restart(&mut self) {
        self.sync();
        self.crash(Span::ZERO);
    }
}
