//! Finding the node that takes calls. All are tried side by side, so that a silent one holds nothing
//! up, and the others are listened to, since they tell of a new leader as soon as there is one.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botq_protocol::{Code, Redirect, Refusal};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::dial::{Dialer, Greeted, Target, hear, is_final, silent};
use super::socket::Socket;
use crate::url::Url;
use crate::{Error, Result};

/// A node that is cut off sees no majority, so the others get this long to know better.
const TIME_TO_DISAGREE: Duration = Duration::from_secs(2);
/// A node that does not lead speaks every second.
const LONGEST_SILENCE: Duration = Duration::from_secs(4);
/// How much shorter the pauses are in a cluster, which is back sooner than a machine.
const HASTE: u32 = 5;
/// Of the members that a leader has not named, so that those which are gone do not pile up.
const MOST_UNTOLD: usize = 4;

/// What a connection's welcome has taught.
#[derive(Clone)]
pub(super) struct Leader {
    pub url: Url,
    term: u64,
    /// Empty for a broker that is alone.
    members: Vec<Target>,
}

impl Leader {
    pub fn is_in_cluster(&self) -> bool {
        !self.members.is_empty()
    }
}

pub(super) struct Search {
    dialer: Arc<Dialer>,
    places: Vec<Place>,
    /// As they were under the last leader.
    members: Vec<Target>,
    /// The leader, as the latest node to speak has named it.
    named: Option<Url>,
    /// A leader that has fallen silent. Only a successor is of interest then.
    suspect: Option<Leader>,
    began: Instant,
    /// Counted from `began`. No pause reaches across it.
    last_try: Duration,
    /// Absent once it is over.
    time_to_disagree: Option<Pin<Box<Sleep>>>,
}

struct Place {
    target: Target,
    failures: u32,
    /// Why it was last not the one.
    answer: Option<Error>,
    step: Step,
}

enum Step {
    Pausing(Pin<Box<Sleep>>),
    /// It has nothing to give if a node that did not lead has hung up.
    Hearing(BoxFuture<'static, Option<Result<Greeted>>>),
}

/// The first connection, tried for as long as `connect_patience` says, and through an election.
pub(super) async fn first(dialer: &Arc<Dialer>) -> Result<(Socket, Leader)> {
    let (patience, heartbeat) = (dialer.config.connect_patience, dialer.config.heartbeat);
    let mut search = Search { last_try: patience, ..Search::new(dialer, &[]) };
    loop {
        let error = match search.next().await {
            Err(error) if !is_hopeless(&error) => error,
            result => return result,
        };
        let is_electing = error.code() == Some(Code::NotLeader);
        if search.began.elapsed() >= if is_electing { patience.max(heartbeat) } else { patience } {
            return Err(error);
        }
    }
}

impl Search {
    fn new(dialer: &Arc<Dialer>, members: &[Target]) -> Self {
        let mut search = Self {
            dialer: dialer.clone(),
            places: Vec::new(),
            members: members.into(),
            named: None,
            suspect: None,
            began: Instant::now(),
            last_try: Duration::ZERO,
            time_to_disagree: Some(Box::pin(sleep(TIME_TO_DISAGREE))),
        };
        dialer.targets.iter().chain(members).for_each(|target| search.include(target));
        search
    }

    /// After the connection to `lost` has ended, and so many before it have not worked.
    pub fn after(dialer: &Arc<Dialer>, lost: &Leader, failures: u32) -> Self {
        let mut search = Self::new(dialer, &lost.members);
        for index in 0..search.places.len() {
            search.places[index].failures = failures;
            search.pause(index);
        }
        search
    }

    /// While the connection to `suspect` is kept, since it may only be slow.
    pub fn beside(dialer: &Arc<Dialer>, suspect: &Leader) -> Self {
        let mut search = Self::new(dialer, &suspect.members);
        search.places.retain(|place| place.target.url != suspect.url);
        Self { suspect: Some(suspect.clone()), ..search }
    }

    /// Cancel safe.
    pub async fn next(&mut self) -> Result<(Socket, Leader)> {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// An error says how things stand, and the search goes on if it is polled again.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<(Socket, Leader)>> {
        let mut has_news =
            self.time_to_disagree.take_if(|time| time.poll_unpin(context).is_ready()).is_some();
        let mut index = 0;
        while let Some(place) = self.places.get_mut(index) {
            let polled = match &mut place.step {
                Step::Pausing(pause) => pause.poll_unpin(context).map(|()| None),
                Step::Hearing(hearing) => hearing.poll_unpin(context).map(Some),
            };
            match polled {
                Poll::Pending => index += 1,
                Poll::Ready(None) => place.step = Step::dialing(&self.dialer, &place.target),
                Poll::Ready(Some(heard)) => {
                    if let Some(found) = self.take(index, heard) {
                        return Poll::Ready(Ok(found));
                    }
                    // An earlier place may have been given a new step.
                    (has_news, index) = (true, 0);
                }
            }
        }
        let verdict = if has_news { self.verdict() } else { None };
        verdict.map_or(Poll::Pending, |error| Poll::Ready(Err(error)))
    }

    fn take(&mut self, index: usize, heard: Option<Result<Greeted>>) -> Option<(Socket, Leader)> {
        self.pause(index);
        let place = &mut self.places[index];
        let Greeted { socket, target, greeting } =
            heard?.map_err(|error| place.answer = Some(error)).ok()?;
        match greeting {
            Ok(welcome) if self.suspect.as_ref().is_some_and(|old| old.term >= welcome.term) => {
                place.answer = Some(Refusal::new(Code::NotLeader, "there is no new leader").into());
            }
            Ok(welcome) => {
                let told = welcome.members.iter().filter_map(|url| target.other(url)).collect();
                let members = completed(told, &self.members);
                return Some((socket, Leader { url: target.url, term: welcome.term, members }));
            }
            Err(Redirect { refusal, leader }) => {
                let leader = leader.and_then(|url| target.other(&url));
                (place.answer, place.failures) = (Some(refusal.into()), 0);
                place.step = Step::listening(socket, target);
                self.follow(leader);
            }
        }
        None
    }

    fn follow(&mut self, leader: Option<Target>) {
        let url = leader.as_ref().map(|leader| leader.url.clone());
        let is_news = std::mem::replace(&mut self.named, url) != self.named;
        let is_suspect = |url: &Url| self.suspect.as_ref().is_some_and(|old| old.url == *url);
        let Some(leader) = leader.filter(|leader| is_news && !is_suspect(&leader.url)) else {
            return;
        };
        self.include(&leader);
        for place in self.places.iter_mut().filter(|place| place.target.url == leader.url) {
            if matches!(place.step, Step::Pausing(_)) {
                place.step = Step::dialing(&self.dialer, &leader);
                // What it said before it led is no verdict on it now.
                place.answer = None;
            }
            place.target = leader.clone();
        }
    }

    fn include(&mut self, target: &Target) {
        match self.places.iter_mut().find(|place| place.target.url == target.url) {
            Some(place) => place.target = target.clone(),
            None => {
                let step = Step::dialing(&self.dialer, target);
                self.places.push(Place { target: target.clone(), failures: 0, answer: None, step });
            }
        }
    }

    fn pause(&mut self, index: usize) {
        let haste = if self.places.len() > 1 { HASTE } else { 1 };
        let place = &mut self.places[index];
        let pause = self.dialer.pause(place.failures) / haste;
        let left = self.last_try.checked_sub(self.began.elapsed()).unwrap_or(pause);
        place.step = Step::Pausing(Box::pin(sleep(pause.min(left))));
        place.failures = place.failures.saturating_add(1);
    }

    /// What callers are to be told, unless it is too early to say.
    fn verdict(&self) -> Option<Error> {
        let answers = || self.places.iter().filter_map(|place| place.answer.as_ref());
        let with = |code| answers().find(|answer| answer.code() == Some(code)).cloned();
        let named = self.places.iter().find(|place| Some(&place.target.url) == self.named.as_ref());
        let has_all = answers().count() == self.places.len();
        match (named.and_then(|place| place.answer.as_ref()), with(Code::NotLeader)) {
            (Some(error), _) if is_hopeless(error) => return Some(error.clone()),
            (Some(error), Some(_)) => {
                let message = format!("the cluster's leader takes no calls from here: {error}");
                return Some(Refusal::new(Code::NotLeader, message).into());
            }
            (None, Some(electing)) => return Some(electing),
            (_, None) => {}
        }
        if let Some(lost) = with(Code::NoMajority) {
            return (has_all || self.time_to_disagree.is_none()).then_some(lost);
        }
        // An address that is wrong for good must not end a client whose other nodes are only down.
        let (hopeless, passing): (Vec<_>, Vec<_>) = answers().partition(|it| is_hopeless(it));
        match (&*hopeless, &*passing) {
            _ if !has_all => None,
            ([only, ..], []) | ([], [only]) => Some((*only).clone()),
            _ => {
                let lines: Vec<_> = answers().map(Error::to_string).collect();
                Some(Error::Unreachable(lines.join("\n")))
            }
        }
    }
}

impl Step {
    fn dialing(dialer: &Arc<Dialer>, target: &Target) -> Self {
        let (dialer, target) = (dialer.clone(), target.clone());
        Self::Hearing(Box::pin(async move { Some(dialer.dial(target).await) }))
    }

    fn listening(socket: Socket, target: Target) -> Self {
        Self::Hearing(Box::pin(async move {
            let silence = silent(&target.url);
            match timeout(LONGEST_SILENCE, hear(socket, target)).await {
                Ok(heard) => heard.ok().map(Ok),
                Err(_) => Some(Err(silence)),
            }
        }))
    }
}

/// A new leader can name only the members that it has heard from so far.
fn completed(mut told: Vec<Target>, known: &[Target]) -> Vec<Target> {
    if (1..known.len()).contains(&told.len()) {
        let is_untold = |known: &&Target| told.iter().all(|told| told.url != known.url);
        let untold: Vec<_> = known.iter().filter(is_untold).take(MOST_UNTOLD).cloned().collect();
        told.extend(untold);
    }
    told
}

fn is_hopeless(error: &Error) -> bool {
    is_final(error) || matches!(error, Error::Config(_))
}
