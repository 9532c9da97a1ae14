//! Every call that has no answer yet, and what to write for it. No I/O.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use botq_protocol::{Code, Header, Locked, Message, Refusal, Reply, Request, Span, limits};
use bytes::BytesMut;

use super::Command;
use super::call::{Call, Caller, Moment, Wait, is_overdue, lock_in};
use super::merge::{self, Bundle};
use crate::Error;

/// The broker keeps the answer to every request after the oldest unanswered one, so a lock may not
/// wait while much more than this many pass it.
const MOST_PASSING: u64 = 4 * limits::WAITING_LOCKS as u64;

#[derive(Default)]
pub(super) struct Ledger {
    queued: Vec<Call>,
    /// Requests whose waits the broker is to end.
    stops: Vec<u64>,
    /// Empty between writes; kept for its capacity.
    bundles: Vec<Bundle>,
    /// Boxed, since the map moves its values about.
    sent: BTreeMap<u64, Box<Sent>>,
    last_number: u64,
    /// The last number at which old waits were renewed.
    last_renewal: u64,
    pub closing: bool,
}

struct Sent {
    bundle: Bundle,
    first_sent: Moment,
    resent: bool,
    /// Its wait is being ended, to go on under a new number.
    renewing: bool,
}

impl Ledger {
    pub fn take(&mut self, command: Command) {
        match command {
            Command::Call(mut call) if self.closing && call.caller.is_listening() => {
                call.caller.answer(Err(Error::Closed));
            }
            Command::Call(call) => self.queued.push(*call),
            Command::StopWaiting(wait) => self.stops.extend(wait.stop()),
            Command::Close => {
                self.closing = true;
                let stop = |caller: &mut Caller| caller.wait.as_deref().and_then(Wait::stop);
                let stops: Vec<u64> = self.callers().filter_map(stop).collect();
                self.stops.extend(stops);
            }
        }
    }

    fn callers(&mut self) -> impl Iterator<Item = &mut Caller> {
        let sent = self.sent.values_mut().flat_map(|sent| sent.bundle.callers());
        self.queued.iter_mut().map(|call| &mut call.caller).chain(sent)
    }

    pub fn is_empty(&self) -> bool {
        self.queued.is_empty() && self.sent.is_empty()
    }

    pub fn has_listeners(&mut self) -> bool {
        self.callers().any(|caller| caller.is_listening())
    }

    /// Whether a silent broker is no surprise.
    pub fn only_waits(&self) -> bool {
        let waits = |caller: &Caller| caller.wait.as_ref().is_some_and(|w| w.remaining().0 > 0);
        self.sent.values().all(|sent| !sent.bundle.is_shared() && waits(&sent.bundle.first))
    }

    /// Writes all that is queued, in as few requests as it can.
    pub fn write_queued(&mut self, out: &mut BytesMut) {
        self.renew_old_waits();
        for number in mem::take(&mut self.stops) {
            if self.sent.contains_key(&number) {
                self.write_untracked(&Request::StopWaiting(number), out);
            }
        }
        if self.queued.is_empty() {
            return;
        }
        let mut bundles = mem::take(&mut self.bundles);
        for call in self.queued.drain(..).filter(|call| !call.caller.has_left()) {
            merge::add(&mut bundles, call);
        }
        let first_sent = Moment::now();
        for mut bundle in bundles.drain(..) {
            let header = self.next_header();
            if let Some(wait) = bundle.first.wait.as_ref().filter(|_| !bundle.is_shared()) {
                wait.is_in(header.request);
            }
            if bundle.first.has_stopped_waiting() {
                shorten_wait(&mut bundle);
            }
            match bundle.request.encode(header, out) {
                Ok(()) => {
                    self.sent.insert(
                        header.request,
                        Box::new(Sent { bundle, first_sent, resent: false, renewing: false }),
                    );
                }
                Err(refusal) => bundle.fail(&refusal.into()),
            }
        }
        self.bundles = bundles;
    }

    fn renew_old_waits(&mut self) {
        if self.last_number < self.last_renewal + MOST_PASSING / 4 {
            return;
        }
        self.last_renewal = self.last_number;
        for (&number, sent) in self.sent.range_mut(..self.last_number.saturating_sub(MOST_PASSING))
        {
            if sent.bundle.first.wait.is_some() && !sent.bundle.is_shared() {
                sent.renewing = true;
                self.stops.push(number);
            }
        }
    }

    /// Writes a request that is never sent again.
    pub fn write_untracked(&mut self, request: &Request, out: &mut BytesMut) {
        // Only a message too large for a frame can fail, and these are a few bytes.
        let _ = request.encode(self.next_header(), out);
    }

    /// Writes every unanswered request again, in order, for a new connection.
    pub fn write_again(&mut self, out: &mut BytesMut) {
        self.stops.clear();
        let lowest_unanswered = self.sent.keys().next().copied().unwrap_or_default();
        for (&request, sent) in &mut self.sent {
            sent.resent = true;
            shorten_wait(&mut sent.bundle);
            let age = sent.first_sent.elapsed().0.max(1);
            // It fitted a frame the first time.
            let _ = sent.bundle.request.encode(Header { request, lowest_unanswered, age }, out);
        }
    }

    fn next_header(&mut self) -> Header {
        self.last_number += 1;
        let request = self.last_number;
        let lowest_unanswered = self.sent.keys().next().copied().unwrap_or(request);
        Header { request, lowest_unanswered, age: 0 }
    }

    /// Passes on the reply to request `number`, and returns how many callers it was for.
    pub fn answer(&mut self, number: u64, reply: Reply) -> usize {
        let Some(sent) = self.sent.remove(&number) else { return 0 };
        let Sent { mut bundle, resent, renewing, .. } = *sent;
        if renewing && matches!(&reply, Reply::Locked(locked) if locked.items.is_empty()) {
            shorten_wait(&mut bundle);
            let call = Call::new(bundle.request, Caller::default());
            self.queued.push(Call { caller: bundle.first, alone: true, ..call });
            return 0;
        }
        let answer = match reply {
            Reply::Refused(refusal) if resent && may_be_own_doing(&bundle.request, &refusal) => {
                Err(Error::Unanswered(format!("sent again after a lost connection: {refusal}")))
            }
            Reply::Refused(refusal) => Err(refusal.into()),
            reply => Ok(reply),
        };
        let callers = bundle.caller_count();
        bundle.answer(answer, &mut self.queued);
        callers
    }

    /// Notes that the connection works, so that the next outage gets its full patience.
    pub fn forget_outage(&mut self) {
        self.sent.values_mut().for_each(|sent| sent.bundle.stranded = None);
    }

    /// While there is no connection: answers stopped waits, and fails calls that have waited out
    /// `patience`.
    pub fn review(&mut self, patience: Duration, cause: &Error) {
        if let Error::Refused(lost @ Refusal { code: Code::NoMajority, .. }) = cause {
            self.refuse_impatient(lost);
        }
        let nothing = || Ok(Reply::Locked(Locked::default()));
        self.queued.retain_mut(|call| {
            if matches!(call.request, Request::Lock(_)) && call.caller.has_stopped_waiting() {
                call.caller.answer(nothing());
            } else if is_overdue(&mut call.stranded, patience) {
                call.caller.answer(Err(cause.clone()));
            } else {
                return !call.caller.has_left();
            }
            false
        });
        self.sent.retain(|_, sent| {
            let bundle = &mut sent.bundle;
            // The request stays, so that whatever it was granted is released on reconnecting.
            if matches!(bundle.request, Request::Lock(_)) {
                for caller in bundle.callers().filter(|caller| caller.has_stopped_waiting()) {
                    caller.answer(nothing());
                }
            }
            let overdue = is_overdue(&mut bundle.stranded, patience);
            if overdue {
                bundle.fail(&Error::Unanswered(cause.to_string()));
            }
            !overdue
        });
    }

    fn refuse_impatient(&mut self, lost: &Refusal) {
        let refuse = |caller: &mut Caller, error: fn(Refusal) -> Error| {
            let is_impatient = !caller.is_patient && caller.is_listening();
            is_impatient.then(|| caller.answer(Err(error(lost.clone())))).is_some()
        };
        self.queued.retain_mut(|call| !refuse(&mut call.caller, Error::Refused));
        self.sent.retain(|_, sent| {
            let bundle = &mut sent.bundle;
            let refused = bundle.callers().map(|caller| refuse(caller, Error::Undecided));
            let is_wanted = refused.filter(|&refused| refused).count() == 0
                || bundle.callers().any(|caller| caller.is_listening());
            // A lock stays, so that whatever it was granted is released on reconnecting.
            is_wanted || matches!(bundle.request, Request::Lock(_))
        });
    }
}

fn shorten_wait(bundle: &mut Bundle) {
    if let (Some(lock), Some(wait)) = (lock_in(&mut bundle.request), &bundle.first.wait) {
        lock.wait = Span::min(lock.wait, wait.remaining());
    }
}

/// The broker does not recognise resent administration, so a delete can trip over its own effect.
fn may_be_own_doing(request: &Request, refusal: &Refusal) -> bool {
    let deletes = |name: &str| name.ends_with(".delete") || name == "cluster.remove";
    matches!(request, Request::Admin(call) if deletes(&call.name))
        && matches!(refusal.code, Code::UnknownQueue | Code::NotFound)
}

#[cfg(test)]
mod tests {
    use botq_protocol::{EmptyReason, FrameCodec, Lock};
    use tokio::sync::oneshot;

    use super::*;

    fn written(ledger: &mut Ledger) -> (Header, Request) {
        let mut out = BytesMut::new();
        ledger.write_queued(&mut out);
        let frame = FrameCodec::default().split(&mut out).unwrap().unwrap();
        (frame.header, Request::decode(&frame).unwrap())
    }

    #[test]
    fn a_wait_that_many_requests_pass_goes_on_under_a_new_number() {
        let mut ledger = Ledger::default();
        let (sender, mut answer) = oneshot::channel();
        let lock = Request::Lock(Lock::new("quiet").wait(limits::WAIT));
        ledger.take(Command::Call(Call::new(lock, Caller::new(sender)).into()));
        assert_eq!(written(&mut ledger).0.request, 1);

        ledger.last_number += 2 * MOST_PASSING;
        assert_eq!(written(&mut ledger).1, Request::StopWaiting(1));
        ledger.answer(
            1,
            Reply::Locked(Locked { reason: Some(EmptyReason::Empty), ..Locked::default() }),
        );
        assert!(answer.try_recv().is_err());

        let (header, request) = written(&mut ledger);
        assert!(header.lowest_unanswered > MOST_PASSING);
        assert!(matches!(request, Request::Lock(lock) if lock.wait > Span::minutes(9)));
    }
}
