//! Every way in which an item can move. The engine takes what it allows from this one table, and in
//! debug builds checks each of its own moves against it.

use std::fmt;

use crate::admin::Verb;
use crate::{ReviewKind, State};

crate::names! {
    /// An item's state, told apart as far as that decides what can happen to it next.
    pub enum Standing {
        Pending, Deferred,
        /// Locked, and not yet started.
        Reserved,
        Locked,
        Approval, Sample, Manual, Interrupted,
        Completed, Failed, Dropped, Cancelled,
    }
}

/// Who or what moves an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The name of a bot's call.
    Bot(&'static str),
    Person(Verb),
    /// What the broker has noticed.
    Broker(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub struct Transition {
    pub cause: Cause,
    pub from: &'static [Standing],
    /// Empty if the item stays where it is, or is deleted.
    pub to: &'static [Standing],
}

macro_rules! transitions {
    ($($cause:expr, $($from:ident)|+ => $($to:ident)|*;)*) => {{
        use {Cause::*, Verb as V};
        &[$(Transition { cause: $cause, from: &[$(Standing::$from),+], to: &[$(Standing::$to),*] }),*]
    }};
}

pub const TRANSITIONS: &[Transition] = transitions! {
    Bot("lock"), Pending => Locked | Reserved;
    Bot("start"), Reserved => Locked;
    Bot("extend"), Reserved | Locked => ;
    Bot("update"), Reserved | Locked => ;
    Bot("attach"), Locked => ;
    Bot("release"), Reserved | Locked => Pending;
    Bot("defer"), Reserved | Locked => Deferred | Pending;
    Bot("complete"), Locked => Completed | Pending | Sample;
    Bot("finish"), Locked => Completed | Sample;
    Bot("fail"), Locked => Deferred | Pending | Failed | Interrupted;
    Bot("ask_approval"), Locked => Approval;
    Bot("manual"), Locked => Manual;
    Bot("return"), Locked => Cancelled;

    Broker("ready"), Deferred => Pending;
    Broker("lock lost"), Locked => Pending | Failed | Interrupted;
    Broker("reservation lost"), Reserved => Pending;
    Broker("expires"), Pending | Deferred => Cancelled;
    Broker("approval void"), Pending => Approval;
    Broker("unanswered"), Approval => Failed | Dropped;
    Broker("reprocessed"), Failed => Completed;

    Person(V::Unlock), Reserved => Pending;
    Person(V::Unlock), Locked => Pending | Interrupted;
    Person(V::Abort), Reserved | Locked => Failed;
    Person(V::Fail), Pending | Deferred => Failed;
    Person(V::Defer), Pending | Deferred => Deferred | Pending;
    Person(V::Approve), Approval => Pending;
    Person(V::Reject), Approval => Dropped;
    Person(V::Verdict), Sample => Completed | Failed;
    Person(V::Retry), Failed | Manual | Interrupted => Pending;
    Person(V::Pass), Failed | Manual | Interrupted => Pending | Completed;
    Person(V::Resolve), Failed | Dropped | Manual | Interrupted => Completed;
    Person(V::Manual), Failed => Manual;
    Person(V::Drop), Failed | Manual | Interrupted => Dropped;
    Person(V::Reprocess), Failed => ;
    Person(V::Cancel),
        Pending | Deferred | Approval | Sample | Manual | Interrupted | Failed | Dropped => Cancelled;
    Person(V::Edit),
        Pending | Deferred | Approval | Sample | Manual | Interrupted
        | Completed | Failed | Dropped | Cancelled => ;
    Person(V::Delete), Completed | Failed | Dropped | Cancelled => ;
    Person(V::Erase), Pending | Deferred | Approval | Sample | Manual | Interrupted => Cancelled;
    Person(V::Erase), Completed | Failed | Dropped | Cancelled => ;
};

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bot(name) | Self::Broker(name) => f.write_str(name),
            Self::Person(verb) => verb.fmt(f),
        }
    }
}

impl From<ReviewKind> for Standing {
    fn from(kind: ReviewKind) -> Self {
        match kind {
            ReviewKind::Approval => Self::Approval,
            ReviewKind::Sample => Self::Sample,
            ReviewKind::Manual => Self::Manual,
            ReviewKind::Interrupted => Self::Interrupted,
        }
    }
}

impl Standing {
    pub fn state(self) -> State {
        match self {
            Self::Pending => State::Pending,
            Self::Deferred => State::Deferred,
            Self::Reserved | Self::Locked => State::Locked,
            Self::Approval | Self::Sample | Self::Manual | Self::Interrupted => State::Review,
            Self::Completed => State::Completed,
            Self::Failed => State::Failed,
            Self::Dropped => State::Dropped,
            Self::Cancelled => State::Cancelled,
        }
    }

    pub fn transitions(self) -> impl Iterator<Item = &'static Transition> {
        TRANSITIONS.iter().filter(move |transition| transition.from.contains(&self))
    }

    pub fn allows(self, cause: Cause) -> bool {
        self.transitions().any(|transition| transition.cause == cause)
    }

    /// What a person can do from here.
    pub fn verbs(self) -> impl Iterator<Item = Verb> {
        self.transitions().filter_map(|transition| match transition.cause {
            Cause::Person(verb) => Some(verb),
            _ => None,
        })
    }

    /// For the refusal of `cause`: where the item is, and what the same caller can do from there.
    pub fn explain(self, cause: Cause) -> String {
        let is_alike =
            |other: &Cause| std::mem::discriminant(other) == std::mem::discriminant(&cause);
        let allowed = self.transitions().map(|transition| transition.cause).filter(is_alike);
        let allowed = allowed.map(|cause| cause.to_string()).collect::<Vec<_>>().join(", ");
        match self.state() {
            State::Review => format!("it is in review ({self}), which allows {allowed}"),
            _ => format!("it is {self}, which allows {allowed}"),
        }
    }
}
