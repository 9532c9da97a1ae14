//! A request on its way, and whoever waits for its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use botq_protocol::{
    Action, Attachments, Conclusion, End, Lock, NewItem, Reply, Request, Settle, Span, Time,
};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::Instant;

use crate::Result;

/// At least what an item, an action or a string takes in an archive beside its contents.
const ENTRY_BYTES: usize = 128;

pub(super) struct Call {
    pub request: Request,
    pub caller: Caller,
    /// About how large the request is; never far too low.
    pub bytes: usize,
    /// A waiting lock that has found no work, so that it must now wait in a request of its own.
    pub alone: bool,
    /// Since when it has been held up by an outage.
    pub stranded: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Caller {
    /// Absent for the client's own requests.
    sender: Option<oneshot::Sender<Result<Reply>>>,
    pub wait: Option<Arc<Wait>>,
    pub room: Option<OwnedSemaphorePermit>,
    /// Waits for a cluster's majority.
    pub is_patient: bool,
}

/// The state of a lock that waits. Only the driver changes it.
pub(super) struct Wait {
    span: Span,
    began: Moment,
    stopped: AtomicBool,
    /// The request in which it waits at the broker; 0 before then.
    number: AtomicU64,
}

/// A reading of both clocks: the monotonic one may stand still while the machine is suspended.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, Time);

impl Call {
    pub fn new(mut request: Request, mut caller: Caller) -> Self {
        let span = lock_in(&mut request).map(|lock| lock.wait).filter(|&span| span > Span::ZERO);
        caller.wait = span.map(|span| {
            let (stopped, number) = Default::default();
            Arc::new(Wait { span, began: Moment::now(), stopped, number })
        });
        Self { bytes: request_bytes(&request), request, caller, alone: false, stranded: None }
    }

    /// The call that gives back the items of a reply that nobody wants, if it has any.
    pub fn releasing(reply: Reply) -> Option<Self> {
        let locked = match reply {
            Reply::Locked(locked) => locked,
            Reply::Settled(settled) => settled.next?.ok()?,
            _ => return None,
        };
        let items: Vec<_> = locked.items.iter().map(|item| (item.token, Action::Release)).collect();
        let any = !items.is_empty();
        any.then(|| Self::new(Request::Settle(Settle { items, next: None }), Caller::default()))
    }
}

impl Caller {
    pub fn new(sender: oneshot::Sender<Result<Reply>>) -> Self {
        Self { sender: Some(sender), ..Self::default() }
    }

    pub fn is_listening(&self) -> bool {
        self.sender.as_ref().is_some_and(|sender| !sender.is_closed())
    }

    pub fn has_left(&self) -> bool {
        self.sender.as_ref().is_some_and(oneshot::Sender::is_closed)
    }

    pub fn has_stopped_waiting(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.stopped.load(Relaxed))
    }

    /// Hands over the answer. If nobody takes it, returns the call that releases its items.
    pub fn answer(&mut self, answer: Result<Reply>) -> Option<Call> {
        let unwanted = match self.sender.take() {
            Some(sender) => sender.send(answer).err()?,
            None => answer,
        };
        Call::releasing(unwanted.ok()?)
    }
}

impl Wait {
    pub fn remaining(&self) -> Span {
        let over = self.stopped.load(Relaxed);
        Span(if over { 0 } else { self.span.0.saturating_sub(self.began.elapsed().0) })
    }

    pub fn is_in(&self, number: u64) {
        self.number.store(number, Relaxed);
    }

    /// Returns the request in which it waits, if the broker has yet to be told.
    pub fn stop(&self) -> Option<u64> {
        let news = !self.stopped.swap(true, Relaxed);
        Some(self.number.load(Relaxed)).filter(|&number| news && number > 0)
    }
}

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), Time::now())
    }

    pub fn elapsed(self) -> Span {
        Span::from(self.0.elapsed()).max(Time::now().since(self.1))
    }
}

/// Whether something held up since `stranded`, or else from now, has waited out `patience`.
pub(super) fn is_overdue(stranded: &mut Option<Instant>, patience: Duration) -> bool {
    stranded.get_or_insert_with(Instant::now).elapsed() >= patience
}

pub(super) fn lock_in(request: &mut Request) -> Option<&mut Lock> {
    match request {
        Request::Lock(lock) => Some(lock),
        Request::Settle(settle) => settle.next.as_mut(),
        _ => None,
    }
}

fn request_bytes(request: &Request) -> usize {
    match request {
        Request::Add(add) => add.items.iter().map(item_bytes).sum(),
        Request::Settle(settle) => settle.items.iter().map(|(_, act)| action_bytes(act)).sum(),
        Request::Admin(call) => ENTRY_BYTES + call.json.len(),
        _ => ENTRY_BYTES,
    }
}

fn item_bytes(item: &NewItem) -> usize {
    let headers = item.headers.iter().flat_map(|(name, value)| [name, value]);
    let texts = item.key.iter().chain(&item.status).chain(&item.tags).chain(headers);
    let flow = item.flow.as_ref().map_or(0, |flow| ENTRY_BYTES + text_bytes(&flow.group));
    ENTRY_BYTES + item.data.len() + text_bytes(texts) + flow
}

/// About how much of a request an action takes.
pub(crate) fn action_bytes(action: &Action) -> usize {
    let (data, texts) = match action {
        Action::Complete(done) => (done.result.as_ref(), text_bytes(&done.code)),
        Action::Fail(failure) => (None, failure.reason.len()),
        Action::Update(update) => {
            let texts = update.status.iter().chain(update.tags.iter().flatten());
            (update.data.as_ref(), text_bytes(texts))
        }
        Action::Attach(attachments) => (None, attachment_bytes(attachments)),
        Action::Conclude(conclusion) => (None, conclusion_bytes(conclusion)),
        _ => (None, 0),
    };
    ENTRY_BYTES + data.map_or(0, |data| data.len()) + texts
}

fn conclusion_bytes(Conclusion { end, follow_ups, attachments }: &Conclusion) -> usize {
    let (data, text) = match end {
        End::Complete(done) | End::Finish(done) => (done.result.as_ref(), done.code.as_ref()),
        End::Fail(failure) => (None, Some(&failure.reason)),
        End::AskApproval(reason) | End::Manual(reason) => (None, Some(reason)),
        End::Return(later) => (later.data.as_ref(), later.reason.as_ref()),
        End::Defer(_) | End::Release => (None, None),
    };
    let children =
        follow_ups.iter().map(|child| text_bytes(&child.queue) + item_bytes(&child.item));
    let own = ENTRY_BYTES + data.map_or(0, |data| data.len()) + text_bytes(text);
    own + children.sum::<usize>() + attachment_bytes(attachments)
}

fn attachment_bytes(Attachments { reports, signals, files }: &Attachments) -> usize {
    let reports = reports.iter().map(|report| report.name.len() + text_bytes(&report.value));
    let signals = signals.iter().map(|signal| signal.name.len() + text_bytes(&signal.message));
    let files = files.iter().map(|file| file.name.len() + file.data.len());
    reports.chain(signals).chain(files).map(|bytes| ENTRY_BYTES + bytes).sum()
}

fn text_bytes<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| text.len() + size_of::<String>()).sum()
}
