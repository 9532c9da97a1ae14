//! The queue, its model and its bots, and what each of them would know after a crash.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;

use botq_protocol::Span;

use crate::bots::{Bots, Reply};
use crate::features::Features;
use crate::model::{Clock, Model};
use crate::operations::Post;
use crate::{Choices, Rig, audit};

const STEPS_SHOWN: usize = 30;

/// How often each thing happened, which shows what runs have put to the test.
pub type Tally = BTreeMap<Cow<'static, str>, u64>;

pub struct World {
    pub choices: Choices,
    pub rig: Rig,
    pub model: Model,
    pub bots: Bots,
    pub features: Features,
    pub post: Post,
    pub tally: Tally,
    /// The largest add of this run.
    pub bulk: usize,
    /// Time that has really passed, whatever the clocks say.
    pub elapsed: Span,
    /// How far the wall clock has been set ahead.
    pub skew: i64,
    pub was_clock_set_back: bool,
    /// What a crash now must leave.
    durable: Model,
    /// What a crash must leave once each flush is committed.
    flushed: VecDeque<(u64, Model)>,
    /// Each with the flush that it waits for.
    held: VecDeque<(u64, Reply)>,
    steps: VecDeque<String>,
}

/// Brings the queue and the model up to the rig's clock.
pub fn advance(rig: &mut Rig, model: &mut Model) {
    rig.advance();
    model.advance(Clock { wall: rig.now.wall, steady: rig.now.steady as i64 });
}

impl World {
    pub fn new(mut choices: Choices) -> Self {
        let features = Features::choose(&mut choices);
        let settings = features.settings(&mut choices, 0);
        let rig = Rig::new(settings.clone(), choices.pick(&[0, 0, 50_000, 1 << 30]));
        let model = Model::new(settings, Clock { wall: rig.now.wall, steady: 0 });
        Self {
            bots: Bots::choose(&mut choices),
            // A group is worked off an item at a time.
            bulk: if features.groups > 0 {
                choices.pick(&[4, 4, 12])
            } else if choices.one_in(25) {
                1200
            } else {
                choices.pick(&[4, 4, 4, 4, 4, 20, 20, 150])
            },
            choices,
            rig,
            durable: model.clone(),
            model,
            features,
            post: Post::default(),
            tally: Tally::new(),
            elapsed: Span::ZERO,
            skew: 0,
            was_clock_set_back: false,
            flushed: VecDeque::new(),
            held: VecDeque::new(),
            steps: VecDeque::new(),
        }
    }

    /// Counts an event, and keeps it for the report of a failure.
    pub fn note(&mut self, event: &'static str, details: impl Debug) {
        *self.tally.entry(event.into()).or_default() += 1;
        if self.steps.len() == STEPS_SHOWN {
            self.steps.pop_front();
        }
        self.steps.push_back(format!("{} {event} {details:?}", self.rig.now.wall));
    }

    pub fn advance(&mut self) {
        advance(&mut self.rig, &mut self.model);
    }

    /// Holds a reply as the broker does. Whatever the model knows by now must outlive any crash
    /// after the reply is let go, so it is the store's word on when that may be that is tested.
    pub fn reply(&mut self, reply: Option<Reply>) {
        // What was just done may have left an item past one of its times.
        if self.features.deadlines {
            self.advance();
        }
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
        self.post.lose_answers();
        self.elapsed.0 += downtime.0;
        self.rig.crash(downtime);
        self.model = self.durable.clone();
        self.model.restart(Clock { wall: self.rig.now.wall, steady: 0 });
        if self.was_clock_set_back {
            self.model.doubt_rate();
        }
        audit::disk(&self.rig, &self.model, self.features);
        self.advance();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?}\n{:?}\nthe last steps:", self.features, self.model.settings);
            self.steps.iter().for_each(|step| eprintln!("  {step:.400}"));
        }
    }
}
