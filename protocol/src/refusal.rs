use serde::{Deserialize, Serialize};

crate::names! {
    /// Why a call was refused. Programs may rely on these; messages are for people.
    pub enum Code {
        /// The bytes are not a frame or message of this protocol.
        Malformed,
        UnsupportedVersion,
        /// The token is missing or wrong.
        Unauthenticated,
        /// The token's role does not allow this.
        Forbidden,
        /// A value makes no sense.
        Invalid,
        LimitExceeded,
        UnknownQueue,
        NotFound,
        /// A key or name is taken by something different.
        Conflict,
        /// The state of the item or queue does not allow this.
        WrongState,
        /// The lock has ended, so its token is dead.
        LockLost,
        /// The broker can no longer tell whether this request took effect.
        ResendTooOld,
        /// Free disk is below the reserve.
        DiskFull,
        /// The store failed; the broker takes no writes until it is restarted.
        StorageFault,
        /// The broker cannot serve now. Sending again later is safe.
        Unavailable,
        /// Too many sign-ins have failed. The message says how long to wait.
        TooManyAttempts,
        /// This node of a cluster does not lead. Sending again, to the leader, is safe.
        NotLeader,
        /// Too few of a cluster's nodes are in touch to choose a leader.
        NoMajority,
    }
}

crate::archived! {
    /// The broker's "no", with a message that says what to do next.
    #[derive(Serialize, Deserialize, schemars::JsonSchema, thiserror::Error)]
    #[error("{message}")]
    pub struct Refusal {
        pub code: Code,
        pub message: String,
    }
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, message)
    }

    /// Refuses `actual` if it is above `limit`, naming both.
    #[inline]
    pub fn check_limit<T>(what: &str, actual: T, limit: T) -> Result<(), Self>
    where
        T: PartialOrd + std::fmt::Display,
    {
        if actual <= limit { Ok(()) } else { Err(Self::above_limit(what, actual, limit)) }
    }

    #[cold]
    fn above_limit<T: std::fmt::Display>(what: &str, actual: T, limit: T) -> Self {
        Self::new(Code::LimitExceeded, format!("{what} is {actual}, above the limit of {limit}"))
    }

    /// Says where the trouble is, as in `item 3: ...`.
    #[must_use]
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self::new(self.code, format!("{place}: {}", self.message))
    }
}
