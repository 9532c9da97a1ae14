//! The queue, its model and its bots, and what each of them would know after a crash.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;

use botq_protocol::Span;

use crate::bots::{Bots, Reply};
use crate::model::{Clock, Model};
use crate::{Choices, Rig, audit, samples};

const STEPS_SHOWN: usize = 30;

/// How often each thing happened, which shows what runs have put to the test.
pub type Tally = BTreeMap<&'static str, u64>;

pub struct World {
    pub choices: Choices,
    pub rig: Rig,
    pub model: Model,
    pub bots: Bots,
    pub tally: Tally,
    /// The largest add of this run.
    pub bulk: usize,
    /// Time that has really passed, whatever the clocks say.
    pub elapsed: Span,
    /// How far the wall clock has been set ahead.
    pub skew: i64,
    /// What a crash now must leave.
    durable: Model,
    /// What a crash must leave once each flush is committed.
    flushed: VecDeque<(u64, Model)>,
    /// Each with the flush that it waits for.
    held: VecDeque<(u64, Reply)>,
    steps: VecDeque<String>,
}

impl World {
    pub fn new(mut choices: Choices) -> Self {
        let settings = samples::settings(&mut choices);
        let rig = Rig::new(settings.clone(), choices.pick(&[0, 0, 50_000, 1 << 30]));
        let model = Model::new(settings, Clock { wall: rig.now.wall, steady: 0 });
        Self {
            bots: Bots::choose(&mut choices),
            bulk: if choices.one_in(30) {
                1200
            } else {
                choices.pick(&[4, 4, 4, 4, 4, 20, 20, 150])
            },
            choices,
            rig,
            durable: model.clone(),
            model,
            tally: Tally::new(),
            elapsed: Span::ZERO,
            skew: 0,
            flushed: VecDeque::new(),
            held: VecDeque::new(),
            steps: VecDeque::new(),
        }
    }

    /// Counts an event, and keeps it for the report of a failure.
    pub fn note(&mut self, event: &'static str, details: impl Debug) {
        *self.tally.entry(event).or_default() += 1;
        if self.steps.len() == STEPS_SHOWN {
            self.steps.pop_front();
        }
        self.steps.push_back(format!("{} {event} {details:?}", self.rig.now.wall));
    }

    /// Brings the queue and the model up to the rig's clock.
    pub fn advance(&mut self) {
        self.rig.advance();
        self.model.advance(Clock { wall: self.rig.now.wall, steady: self.rig.now.steady as i64 });
    }

    /// Holds a reply as the broker does. Whatever the model knows by now must outlive any crash
    /// after the reply is let go, so it is the store's word on when that may be that is tested.
    pub fn reply(&mut self, reply: Option<Reply>) {
        let Some(awaited) = self.rig.store().awaited_flush() else {
            self.durable = self.model.clone();
            return reply.into_iter().for_each(|reply| self.bots.receive(reply));
        };
        for (_, model) in self.flushed.iter_mut().filter(|(flush, _)| *flush >= awaited) {
            *model = self.model.clone();
        }
        self.held.extend(reply.map(|reply| (awaited, reply)));
    }

    pub fn flush(&mut self) {
        self.flushed.extend(self.rig.flush().map(|flush| (flush, self.model.clone())));
    }

    /// Puts the oldest flush on disk, if there is one.
    pub fn commit(&mut self) -> Option<u64> {
        let flush = self.rig.commit()?;
        (_, self.durable) = self.flushed.pop_front()?;
        Some(flush)
    }

    /// Lets go the replies that waited for `flush`.
    pub fn confirm(&mut self, flush: u64) {
        self.rig.store().mark_durable(flush);
        while let Some((_, reply)) = self.held.pop_front_if(|(awaited, _)| *awaited <= flush) {
            self.bots.receive(reply);
        }
    }

    pub fn sync(&mut self) {
        self.flush();
        while let Some(flush) = self.commit() {
            self.confirm(flush);
        }
    }

    pub fn crash(&mut self, downtime: Span) {
        if !self.flushed.is_empty() {
            self.note("flushes lost", self.flushed.len());
        }
        self.flushed.clear();
        self.held.clear();
        self.bots.lose_connections();
        self.elapsed.0 += downtime.0;
        self.rig.crash(downtime);
        self.model = self.durable.clone();
        self.model.restart(Clock { wall: self.rig.now.wall, steady: 0 });
        audit::disk(&self.rig, &self.model);
        self.advance();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?}\nthe last steps:", self.model.settings);
            self.steps.iter().for_each(|step| eprintln!("  {step:.400}"));
        }
    }
}
