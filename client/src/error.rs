use botq_protocol::{Code, EmptyReason, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a worker did not succeed. See [`Error::may_have_taken_effect`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The broker said no, or would have.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The client cannot be set up as asked. Nothing was sent.
    #[error("{0}")]
    Config(String),
    /// The broker could not be reached. The call was not sent.
    #[error("{0}")]
    Unreachable(String),
    /// The call was sent, and no usable answer came.
    #[error("{0}; the call may or may not have taken effect")]
    Unanswered(String),
    /// The call was sent, and then the cluster lost its majority.
    #[error("{0}; the call may or may not have taken effect")]
    Undecided(Refusal),
    /// The call was not sent.
    #[error("the client is closed; connect a new one")]
    Closed,
    /// A draining worker found its queue paused, stopped or disabled.
    #[error("the queue is {0}, so it cannot be drained; resume it and run again")]
    Halted(EmptyReason),
    /// The output of an export took no more.
    #[error("cannot write the export: {1}")]
    Unwritable(std::io::ErrorKind, String),
    /// A second signal ended a worker at once.
    #[error("stopped without waiting; unfinished items return when their leases end")]
    Interrupted,
}

impl Error {
    /// The code, if this is a refusal.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused(refusal) | Self::Undecided(refusal) => Some(refusal.code),
            _ => None,
        }
    }

    /// False if the call certainly changed nothing, so that making it again cannot double it.
    pub fn may_have_taken_effect(&self) -> bool {
        matches!(self, Self::Unanswered(_) | Self::Undecided(_) | Self::Interrupted)
            || matches!(self.code(), Some(Code::ResendTooOld | Code::StorageFault))
    }

    /// Whether the broker could not be had, so that the same call may succeed later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Unanswered(_))
            || matches!(self.code(), Some(Code::Unavailable | Code::NotLeader | Code::NoMajority))
    }

    pub(crate) fn unexpected_reply() -> Self {
        Self::Unanswered("the broker's reply does not fit the call".into())
    }
}
