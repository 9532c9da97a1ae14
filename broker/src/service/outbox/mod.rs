//! What the broker has promised to do: mails, and the actions of rules.
//!
//! A job is stored in the commit of its cause, and deleted in the commit of its outcome. Each
//! receiver has a lane with one job under way, so that a dead receiver holds up no other.

mod courier;
mod turns;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use botq_protocol::admin::{ActionOutcome, ActionState, ListOutcomes, OutcomeList};
use botq_protocol::{Code, Refusal, Time, limits};
use botq_store::{Disk, Documents, Write};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::ring::{Ring, parse_cursor};
use super::rules::Deed;
use super::{Call, Perform, Service};
use crate::Options;
use crate::actors::from_committer;
use crate::mail::{Mail, Mailer};
use crate::webhook::Webhooks;

const JOBS: Documents<Job> = Documents::new("outbox");
const OUTCOMES_KEPT: u64 = 100_000;
/// The lane of the mails of alerts, which takes any number and waits behind no other mail.
pub const ALERTS: &str = "/alerts";
/// The lane of the mails to approvers.
pub const APPROVALS: &str = "/approvals";
/// The lane of the links for new passwords, which last only an hour.
const RESETS: &str = "/resets";
/// The lane of the actions that the broker itself receives, which so keep their order.
pub const OWN_ACTIONS: &str = "/actions";

/// When each waiting job is due, and its id. A job that has not been tried is due at time 0, so that
/// those keep their order whatever the clock does.
type Lanes = BTreeMap<String, BTreeSet<(Time, u64)>>;

pub struct Outbox {
    lanes: watch::Sender<Lanes>,
    outcomes: Ring<ActionOutcome>,
    mailer: Option<Mailer>,
    webhooks: Webhooks,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub outcome: ActionOutcome,
    /// Random, and the same in each try, so that the receiver can tell a repeat.
    pub key: u128,
    lane: String,
    pub task: Task,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Mail(Mail),
    /// Mails the user of this name a link to choose a password.
    Reset(String),
    Webhook {
        url: String,
        body: String,
    },
    Deed(Deed),
    /// Fails at its first try, for this reason.
    Impossible(String),
}

/// Why a try did not succeed.
pub enum Setback {
    Passing(String),
    Final(String),
}

/// Jobs, and whatever else must be in the same commit.
#[derive(Default)]
pub struct Parcel {
    pub writes: Vec<Write>,
    jobs: Vec<(String, (Time, u64))>,
}

impl Job {
    pub fn new(lane: String, action: &str, target: String, task: Task) -> Self {
        let outcome = ActionOutcome {
            id: 0,
            time: Time::now(),
            rule: None,
            event: None,
            action: action.into(),
            target,
            state: ActionState::Waiting,
            tries: 0,
            next_try: None,
            message: String::new(),
        };
        Self { outcome, key: rand::random(), lane, task }
    }

    fn place(&self) -> (String, (Time, u64)) {
        (self.lane.clone(), (self.outcome.next_try.unwrap_or_default(), self.outcome.id))
    }
}

fn name_of(id: u64) -> String {
    format!("{id:016x}")
}

fn enter(lanes: &mut Lanes, (lane, place): (String, (Time, u64))) {
    lanes.entry(lane).or_default().insert(place);
}

impl Outbox {
    pub fn open(disk: &dyn Disk, options: &Options) -> anyhow::Result<Self> {
        let mut lanes = Lanes::new();
        for row in JOBS.after(disk, "") {
            enter(&mut lanes, row?.1.place());
        }
        let mailer = options.mail.as_ref().map(Mailer::new).transpose();
        Ok(Self {
            lanes: watch::Sender::new(lanes),
            outcomes: Ring::open("outcome", OUTCOMES_KEPT, disk)?,
            webhooks: Webhooks::default(),
            mailer: mailer.context("the [mail] settings cannot be used")?,
        })
    }

    pub fn add(&self, parcel: &mut Parcel, mut job: Job) {
        let waiting = self.lanes.borrow().get(&job.lane).map_or(0, BTreeSet::len);
        let what = "the number of actions that wait for this receiver";
        let room = Refusal::check_limit(what, waiting + 1, limits::WAITING_ACTIONS);
        if let Some(full) = room.err().filter(|_| job.lane != ALERTS) {
            (job.outcome.state, job.outcome.message) = (ActionState::Failed, full.message);
        }
        job.outcome.id = self.outcomes.next_id(&mut parcel.writes);
        self.record(parcel, &job);
    }

    /// Keeps the job while it waits, and its outcome in any case.
    fn record(&self, parcel: &mut Parcel, job: &Job) {
        let ActionOutcome { id, state, .. } = job.outcome;
        parcel.writes.extend(self.outcomes.put(id, &job.outcome));
        if state == ActionState::Waiting {
            parcel.writes.push(JOBS.put(&name_of(id), job));
            parcel.jobs.push(job.place());
        } else {
            parcel.writes.push(JOBS.delete(&name_of(id)));
        }
    }

    pub fn add_mail(&self, parcel: &mut Parcel, lane: &str, mail: Mail) {
        self.add_own_mail(parcel, lane, mail.to.clone(), Task::Mail(mail));
    }

    pub fn add_reset(&self, parcel: &mut Parcel, user: &str, to: &str) {
        self.add_own_mail(parcel, RESETS, to.into(), Task::Reset(user.into()));
    }

    /// Does nothing if no mail server is set up.
    fn add_own_mail(&self, parcel: &mut Parcel, lane: &str, to: String, task: Task) {
        if self.mailer.is_some() {
            self.add(parcel, Job::new(lane.into(), "email", to, task));
        }
    }

    pub fn mailer(&self) -> Result<&Mailer, Refusal> {
        self.mailer.as_ref().ok_or_else(|| {
            let message = "the broker sends no mail; add [mail] to its configuration file";
            Refusal::new(Code::WrongState, message)
        })
    }
}

impl Service {
    /// Hands the parcel over at once. Its jobs start once it is on disk, even if the future is dropped.
    pub(super) fn post(&self, parcel: Parcel) -> impl Future<Output = Result<(), Refusal>> + use<> {
        let (Parcel { writes, jobs }, lanes) = (parcel, self.outbox.lanes.clone());
        from_committer(|done| {
            self.store.committer().commit(writes, move |outcome| {
                if outcome.is_ok() && !jobs.is_empty() {
                    lanes.send_modify(|lanes| jobs.into_iter().for_each(|job| enter(lanes, job)));
                }
                done(outcome);
            });
        })
    }
}

impl Perform<ListOutcomes> for Service {
    async fn perform(&self, _: Call<'_>, list: ListOutcomes) -> Result<OutcomeList, Refusal> {
        let ListOutcomes { rule, state, cursor } = list;
        let page = self.outbox.outcomes.page(parse_cursor(cursor.as_deref())?, move |outcome| {
            (rule.is_none() || outcome.rule == rule)
                && state.is_none_or(|state| outcome.state == state)
        });
        let (outcomes, next) = self.read(|disk| page(&*disk)).await?;
        Ok(OutcomeList { outcomes, next })
    }
}
