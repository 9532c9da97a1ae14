//! What botq's clients and broker say to each other: frames, messages and error codes.
//!
//! The calls that bots make ([`Add`], [`Lock`], [`Settle`]) travel as rkyv archives. Administration,
//! whose types grow often, travels as JSON inside one message; [`admin`] declares each operation.

pub mod admin;
mod calls;
mod flow;
mod frame;
mod item;
mod item_data;
pub mod json;
mod label;
pub mod limits;
mod message;
mod refusal;
mod schema;
mod settings;
mod steps;
mod time;
mod token;
mod transitions;

pub use calls::*;
pub use flow::*;
pub use frame::{Frame, FrameCodec, HEADER_BYTES, Header, VERSION};
pub use item::*;
pub use label::{check_label, check_word};
pub use message::{AdminCall, Hello, Message, Redirect, Reply, Request, Welcome};
pub use refusal::{Code, Refusal};
pub use settings::{FailureAlerts, OnExpiry, Settings, SettingsPatch, StopCause, Unique};
pub use steps::{OnApprovalTimeout, Rate, Share, Step};
pub use time::{Span, Time, When};
pub use token::Token;
pub use transitions::{Cause, Standing, TRANSITIONS, Transition};

/// The binary protocol's default port.
pub const DEFAULT_PORT: u16 = 7433;
/// The HTTP API's default port.
pub const DEFAULT_HTTP_PORT: u16 = 7434;

/// Declares a type that travels as an rkyv archive.
macro_rules! archived {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
        $item
    )*};
}

/// Declares an enum of public names, spelt alike on every interface and read in any letter case.
macro_rules! names {
    ($($(#[$meta:meta])* pub enum $name:ident { $($body:tt)* })*) => {$(
        $crate::archived! {
            #[derive(Copy, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
            #[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
            #[serde(rename_all = "snake_case")]
            #[strum(serialize_all = "snake_case")]
            $(#[$meta])*
            pub enum $name { $($body)* }
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Refusal;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $crate::parse_name(text, Self::ALL)
            }
        }
    )*};
}

pub(crate) use {archived, names};

fn parse_name<T: Copy + Into<&'static str>>(text: &str, all: &[T]) -> Result<T, Refusal> {
    let named = |value: &T| text.trim().eq_ignore_ascii_case((*value).into());
    all.iter().copied().find(named).ok_or_else(|| {
        let names: Vec<&str> = all.iter().map(|&value| value.into()).collect();
        Refusal::invalid(format!("{text:?} is not one of {}", names.join(", ")))
    })
}
