//! Which archive each opcode carries.

use bytes::BytesMut;

use crate::frame::{read_archive, write_frame};
use crate::{Add, Added, Code, Frame, Header, Lock, Locked, Refusal, Settle, Settled};

crate::archived! {
    /// The first request on a connection.
    pub struct Hello {
        /// Chosen at random, and kept across reconnections so that resends are recognised.
        pub client: [u8; 16],
        pub token: String,
        pub bot: String,
    }

    pub struct Welcome {
        pub broker_version: String,
        /// Higher under each new leader of a cluster. 0 for a broker that is alone.
        pub term: u64,
        /// The URLs of a cluster's nodes. Empty for a broker that is alone.
        pub members: Vec<String>,
    }

    /// The answer to a hello from a node that does not lead.
    pub struct Redirect {
        /// `not_leader`, `no_majority`, or `unavailable` from a node that is no member.
        pub refusal: Refusal,
        /// The leader's URL, if one is known.
        pub leader: Option<String>,
    }

    /// An [`Operation`](crate::admin::Operation) by name, with its fields as JSON.
    pub struct AdminCall {
        pub name: String,
        pub json: String,
    }
}

/// What a frame carries, in one direction.
pub trait Message: Sized {
    /// Appends one frame to `out`. A message too large for a frame leaves `out` as it was.
    fn encode(&self, header: Header, out: &mut BytesMut) -> Result<(), Refusal>;

    /// Validates the frame's archive and reads it.
    fn decode(frame: &Frame) -> Result<Self, Refusal>;
}

macro_rules! messages {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $opcode:literal $variant:ident($body:ty),)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum $name { $($(#[$doc])* $variant($body),)* }

        impl Message for $name {
            fn encode(&self, header: Header, out: &mut BytesMut) -> Result<(), Refusal> {
                match self { $(Self::$variant(body) => write_frame($opcode, header, body, out),)* }
            }

            fn decode(frame: &Frame) -> Result<Self, Refusal> {
                match frame.opcode {
                    $($opcode => read_archive(&frame.archive).map(Self::$variant),)*
                    other => Err(Refusal::new(Code::Malformed, format!("unknown opcode {other}"))),
                }
            }
        }
    };
}

messages! {
    /// From client to broker.
    Request {
        1 Hello(Hello),
        2 Add(Add),
        3 Lock(Lock),
        4 Settle(Settle),
        5 Admin(AdminCall),
        /// Ends the wait of the request with this number, which is then answered. Has no reply.
        6 StopWaiting(u64),
        /// Shows that the connection is alive.
        7 Ping(()),
    }
}

messages! {
    /// From broker to client, with the number of the request that it answers.
    Reply {
        /// With request number 0 it concerns the connection, which the broker then closes.
        128 Refused(Refusal),
        129 Welcome(Welcome),
        130 Added(Vec<Added>),
        131 Locked(Locked),
        132 Settled(Settled),
        /// The operation's reply as JSON.
        133 Admin(String),
        135 Pong(()),
        /// Comes again whenever it changes, and at least every second.
        136 Redirect(Redirect),
    }
}
