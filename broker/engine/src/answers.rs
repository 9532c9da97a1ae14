//! Answers kept so that a request sent again takes effect once.

use std::collections::BTreeMap;

use botq_protocol::{Added, Code, Receipt, Refusal, Span, Time, limits};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::answer_slots::Slots;
use crate::{Error, Progress, Records, Tally};

/// Longer than clients may resend, so that a clock set forward does not lose an answer.
const KEEP: Span = Span(limits::RESEND_AGE.0 + Span::hours(2).0);
/// For each client on each queue. Only a client that never confirms its answers gets near it.
const MOST_KEPT: usize = 250_000;
const CLIENTS_PER_SWEEP: usize = 1000;

/// What makes a resend recognisable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RequestId {
    Anonymous,
    /// From a client that numbers its requests and confirms the answers.
    Numbered {
        client: [u8; 16],
        number: u64,
        lowest_unanswered: u64,
    },
    /// Named by its sender, who never confirms, so these answers are kept on disk alone.
    Keyed {
        key: [u8; 16],
        fingerprint: u64,
    },
}

/// A settle and the lock that rides with it are one request with two answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Add,
    Lock,
    Settle,
    Batch,
    Act,
    Reopen,
    Switch,
}

/// Ids and tokens, never bodies. Each list holds runs: a first value, and how many follow on from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Add(Vec<(Added, u32)>),
    Lock {
        secret: u64,
        ids: Vec<(u64, u32)>,
    },
    Settle(Vec<(Result<Receipt, Refusal>, u32)>),
    /// The number of a batch or an import, and the secret of a reservation.
    Batch {
        number: u32,
        secret: u64,
    },
    /// Replaced with each step of the action.
    Act(Box<Tally>),
    Reopen,
    /// A source was started or stopped.
    Switch,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptAnswer {
    pub client: [u8; 16],
    pub number: u64,
    pub at: Time,
    pub answer: Answer,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyedAnswer {
    pub fingerprint: u64,
    pub answer: Answer,
}

impl RequestId {
    /// What all sendings of this request have in common, if they can be recognised.
    pub fn identity(self) -> Option<Self> {
        match self {
            Self::Anonymous => None,
            Self::Numbered { client, number, .. } => {
                Some(Self::Numbered { client, number, lowest_unanswered: 0 })
            }
            Self::Keyed { .. } => Some(self),
        }
    }
}

impl Answer {
    fn part(&self) -> Part {
        match self {
            Self::Add(_) => Part::Add,
            Self::Lock { .. } => Part::Lock,
            Self::Settle(_) => Part::Settle,
            Self::Batch { .. } => Part::Batch,
            Self::Act(_) => Part::Act,
            Self::Reopen => Part::Reopen,
            Self::Switch => Part::Switch,
        }
    }
}

/// Packs `values` as runs, where `nth(first, n)` is the value `n` places after `first`.
pub(crate) fn to_runs<T: Clone + PartialEq>(
    values: &[T],
    nth: impl Fn(&T, u32) -> T,
) -> Vec<(T, u32)> {
    let mut runs: Vec<(T, u32)> = Vec::with_capacity(1);
    for value in values {
        match runs.last_mut() {
            Some((first, count)) if nth(first, *count) == *value => *count += 1,
            _ => runs.push((value.clone(), 1)),
        }
    }
    runs
}

pub(crate) fn from_runs<T>(runs: &[(T, u32)], nth: impl Fn(&T, u32) -> T) -> Vec<T> {
    let nth = &nth;
    runs.iter().flat_map(|(first, count)| (0..*count).map(move |n| nth(first, n))).collect()
}

#[derive(Default)]
pub(crate) struct Answers {
    clients: HashMap<[u8; 16], Client>,
    slots: Slots,
    next_sweep: Option<Time>,
}

#[derive(Default)]
struct Client {
    lowest_unanswered: u64,
    last_kept: Time,
    /// Boxed, since a client that came for one call leaves a map with one answer for a day.
    kept: BTreeMap<(u64, Part), (u32, Box<Answer>)>,
}

impl Answers {
    /// Takes back a stored answer. Slots must come in ascending order.
    pub fn restore(&mut self, slot: u32, kept: KeptAnswer) {
        self.slots.restore(slot);
        self.insert(slot, kept);
    }

    fn insert(&mut self, slot: u32, kept: KeptAnswer) {
        let client = self.clients.entry(kept.client).or_default();
        client.last_kept = client.last_kept.max(kept.at);
        self.slots.enter(slot);
        let place = (kept.number, kept.answer.part());
        if let Some((earlier, _)) = client.kept.insert(place, (slot, Box::new(kept.answer))) {
            self.slots.leave(earlier);
        }
        let expires = kept.at + KEEP;
        self.next_sweep = Some(self.next_sweep.map_or(expires, |sweep| sweep.min(expires)));
    }

    /// The first answer, if this request has had one.
    pub fn recall(
        &mut self,
        request: RequestId,
        part: Part,
        progress: &Progress,
        records: &mut impl Records,
        now: Time,
    ) -> Result<Option<Answer>, Error> {
        match request {
            RequestId::Anonymous => Ok(None),
            RequestId::Numbered { client, number, lowest_unanswered } => {
                let Some(client) = self.clients.get_mut(&client) else {
                    return Ok(None);
                };
                client.confirm(lowest_unanswered, &mut self.slots);
                Ok(client.recall(number, part)?)
            }
            RequestId::Keyed { key, fingerprint } => {
                let Some((first, last)) = progress.keyed_days else {
                    return Ok(None);
                };
                let days = first.max(day_of(now).saturating_sub(2))..=last.min(day_of(now) + 1);
                for day in days.rev() {
                    match records.keyed_answer(day, key_of_part(key, part))? {
                        Some(kept) if kept.fingerprint == fingerprint => {
                            return Ok(Some(kept.answer));
                        }
                        Some(_) => {
                            let message = "this idempotency key was used for a different request";
                            return Err(Refusal::new(Code::Conflict, message).into());
                        }
                        None => {}
                    }
                }
                Ok(None)
            }
        }
    }

    pub fn keep(
        &mut self,
        request: RequestId,
        answer: Answer,
        progress: &mut Progress,
        records: &mut impl Records,
        now: Time,
    ) {
        match request {
            RequestId::Anonymous => {}
            RequestId::Numbered { client, number, .. } => {
                let kept = KeptAnswer { client, number, at: now, answer };
                let slot = match kept.answer {
                    Answer::Act(_) => {
                        let client = self.clients.get(&client);
                        let earlier =
                            client.and_then(|client| client.kept.get(&(number, Part::Act)));
                        self.slots.store_alone(earlier.map(|(slot, _)| *slot), &kept, records)
                    }
                    _ => self.slots.store(&kept, records),
                };
                self.insert(slot, kept);
            }
            RequestId::Keyed { key, fingerprint } => {
                let today = day_of(now);
                let (first, last) = progress.keyed_days.unwrap_or((today, today));
                progress.keyed_days = Some((first.min(today), last.max(today)));
                let key = key_of_part(key, answer.part());
                records.put_keyed_answer(today, key, &KeyedAnswer { fingerprint, answer });
            }
        }
    }

    /// When [`sweep`](Self::sweep) next has something to do.
    pub fn next_sweep(&self, progress: &Progress) -> Option<Time> {
        let keyed =
            progress.keyed_days.map(|(first, _)| Time(0) + Span::days(u64::from(first) + 1) + KEEP);
        self.next_sweep.into_iter().chain(keyed).min()
    }

    /// Forgets a bounded number of the answers that can no longer be asked for.
    pub fn sweep(
        &mut self,
        progress: &mut Progress,
        records: &mut impl Records,
        now: Time,
    ) -> Result<(), crate::Fault> {
        if self.next_sweep.is_some_and(|sweep| sweep <= now) {
            self.forget_silent_clients(records, now);
        }
        let first_kept = day_of(Time(now.0.saturating_sub_unsigned(KEEP.0)));
        if let Some((first, last)) = progress.keyed_days
            && first < first_kept
            && records.forget_keyed_answers(first_kept)?
        {
            progress.keyed_days = (first_kept <= last).then_some((first_kept, last));
        }
        Ok(())
    }

    fn forget_silent_clients(&mut self, records: &mut impl Records, now: Time) {
        let silent = self.clients.extract_if(|_, client| client.last_kept + KEEP <= now);
        let mut silent: Vec<_> = silent.take(CLIENTS_PER_SWEEP).collect();
        // In a fixed order, so that a seeded run repeats exactly.
        silent.sort_unstable_by_key(|(id, _)| *id);
        for &(slot, _) in silent.iter().flat_map(|(_, client)| client.kept.values()) {
            if self.slots.leave(slot) {
                records.put_answer(slot, None);
            }
        }
        if silent.len() < CLIENTS_PER_SWEEP {
            let first = self.clients.values().map(|client| client.last_kept + KEEP).min();
            self.next_sweep = first.map(|first| first.max(now + Span::minutes(10)));
        }
    }
}

impl Client {
    fn confirm(&mut self, lowest_unanswered: u64, slots: &mut Slots) {
        self.lowest_unanswered = self.lowest_unanswered.max(lowest_unanswered);
        while let Some(entry) = self.kept.first_entry()
            && entry.key().0 < self.lowest_unanswered
        {
            slots.leave(entry.remove().0);
        }
    }

    fn recall(&self, number: u64, part: Part) -> Result<Option<Answer>, Refusal> {
        // A first sending can arrive after its resend, on a connection that is dying.
        if number < self.lowest_unanswered {
            let message = format!("request {number} has been answered already");
            return Err(Refusal::new(Code::ResendTooOld, message));
        }
        if let Some((_, answer)) = self.kept.get(&(number, part)) {
            return Ok(Some((**answer).clone()));
        }
        let what = "the number of answers that this client has not confirmed";
        Refusal::check_limit(what, self.kept.len(), MOST_KEPT).map(|()| None)
    }
}

fn day_of(time: Time) -> u32 {
    (time.since(Time(0)).0 / Span::days(1).0) as u32
}

/// An add and a lock share a key's place, so that one key used for both is noticed.
fn key_of_part(mut key: [u8; 16], part: Part) -> [u8; 16] {
    key[15] ^= u8::from(part == Part::Settle);
    key
}
