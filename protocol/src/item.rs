//! The words that describe an item.

use serde::{Deserialize, Serialize};

/// Names and values that travel beside an item's data, in the order given.
pub type Headers = Vec<(String, String)>;

crate::names! {
    /// Sorts with the most urgent first.
    #[derive(Default)]
    pub enum Priority { Highest, Higher, High, #[default] Normal, Low, Lower, Lowest }

    pub enum State { Pending, Deferred, Locked, Review, Completed, Failed, Dropped, Cancelled }

    #[derive(Default)]
    pub enum CompletionKind { #[default] Ok, Warning }

    #[derive(Default)]
    pub enum FailureKind {
        /// The surroundings were at fault, so another try may succeed.
        #[default]
        System,
        /// The item itself is at fault; it is not retried.
        Business,
    }

    /// What an item in review waits for.
    pub enum ReviewKind { Approval, Sample, Manual, Interrupted }
}

impl State {
    /// Whether the item is unfinished.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Deferred | Self::Locked | Self::Review)
    }
}

crate::archived! {
    #[derive(Default, Serialize, Deserialize, schemars::JsonSchema)]
    #[serde(default, deny_unknown_fields)]
    pub struct Failure {
        pub kind: FailureKind,
        pub reason: String,
    }
}
