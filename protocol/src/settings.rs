#![allow(clippy::enum_variant_names, reason = "a cause of a stop is named as its setting")]

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    OnApprovalTimeout, Priority, Rate, Refusal, Share, Span, State, Step, check_label, limits,
};

/// Some of the [`Settings`], by name. `null` puts one back to its default.
pub type SettingsPatch = serde_json::Map<String, Value>;

crate::names! {
    /// When an item's key is taken.
    pub enum Unique { UnlessFailed, WhileOpen, Always, Never }

    /// What becomes of an item whose lease runs out.
    pub enum OnExpiry { Retry, Review }

    /// How a queue's admins hear of failed items.
    pub enum FailureAlerts { Digest, Off }

    /// The setting whose threshold closed a queue's gate.
    pub enum StopCause { StopOnFailures, StopOnLostLocks, StopOnStreak }
}

impl Unique {
    /// Whether an item in `state` keeps others from having its key.
    pub fn holds_key(self, state: State) -> bool {
        match self {
            Self::UnlessFailed => !matches!(state, State::Failed | State::Cancelled),
            Self::WhileOpen => state.is_open(),
            Self::Always => true,
            Self::Never => false,
        }
    }
}

/// How a queue behaves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the queue is for.
    pub description: String,
    /// A role can be given on all the queues that have a label.
    pub labels: Vec<String>,
    /// Decides between the queues of one lock.
    pub priority: Priority,
    /// When an item's key is taken.
    pub unique: Unique,
    /// All tries of an item, the first included.
    pub attempts: u32,
    /// The delay before the first retry. It doubles with each, up to `backoff_max`.
    pub backoff: Span,
    /// The longest delay before a retry.
    pub backoff_max: Span,
    /// How long a lock lasts, unless the bot asks otherwise.
    pub lease: Span,
    /// What becomes of an item whose lease runs out.
    pub on_expiry: OnExpiry,
    /// How long renewals can keep one lock alive before the item goes to review.
    pub max_hold: Span,
    /// How long completed items are kept. For ever if absent.
    pub keep_completed: Option<Span>,
    /// How long dropped and cancelled items are kept. For ever if absent.
    pub keep_failed: Option<Span>,
    /// Whether `keep_failed` covers items in the state `failed` too, which nobody has dealt with.
    pub keep_failed_covers_unresolved: bool,
    /// Stops the queue when this many items have failed with kind `system` and are unresolved.
    pub stop_on_failures: Option<u32>,
    /// Stops the queue when this many locks have been lost since it was last reopened.
    pub stop_on_lost_locks: Option<u32>,
    /// Stops the queue after this many system failures in a row, retried or not.
    pub stop_on_streak: Option<u32>,
    /// How long a stopped queue waits to let one item through. It reopens if that is completed.
    pub reopen_after: Option<Span>,
    /// In order. A name alone stands for a step with no settings of its own. While the queue has
    /// unfinished items, steps can be added at the end, but not renamed, moved or removed.
    #[serde(deserialize_with = "crate::steps::listed")]
    pub steps: Vec<Step>,
    /// If false, a lost lock, a system failure or an unlock sends the item to review.
    pub repeatable: bool,
    /// The users, or mail addresses, that are mailed when a bot asks for approval.
    pub approvers: Vec<String>,
    /// How long an approval waits for its answer. For ever if absent.
    pub approval_timeout: Option<Span>,
    pub on_approval_timeout: OnApprovalTimeout,
    /// This share of the items that bots complete goes to review, at random.
    pub sample: Option<Share>,
    /// How many items can be locked at once.
    pub max_locked: Option<u32>,
    /// How many items can be handed out per span of time.
    pub max_rate: Option<Rate>,
    /// A JSON Schema that new and changed data must fit. It cannot refer to files or URLs.
    pub schema: Option<Value>,
    /// The saved view that the console opens the queue with.
    pub default_view: Option<String>,
    /// Fields of the data that the console shows as columns.
    pub columns: Vec<String>,
    pub failure_alerts: FailureAlerts,
    /// How long a digest gathers failures, from the first.
    pub digest_interval: Span,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            description: String::new(),
            labels: Vec::new(),
            priority: Priority::Normal,
            unique: Unique::UnlessFailed,
            attempts: 3,
            backoff: Span::seconds(10),
            backoff_max: Span::hours(1),
            lease: Span::minutes(30),
            on_expiry: OnExpiry::Retry,
            max_hold: Span::hours(24),
            keep_completed: None,
            keep_failed: None,
            keep_failed_covers_unresolved: false,
            stop_on_failures: None,
            stop_on_lost_locks: None,
            stop_on_streak: None,
            reopen_after: None,
            steps: Vec::new(),
            repeatable: true,
            approvers: Vec::new(),
            approval_timeout: None,
            on_approval_timeout: OnApprovalTimeout::Fail,
            sample: None,
            max_locked: None,
            max_rate: None,
            schema: None,
            default_view: None,
            columns: Vec::new(),
            failure_alerts: FailureAlerts::Digest,
            digest_interval: Span::hours(1),
        }
    }
}

impl Settings {
    /// These settings with `patch` laid over them, if the result is sound.
    pub fn patched(&self, patch: &SettingsPatch) -> Result<Self, Refusal> {
        let mut fields = self.to_patch();
        for (name, value) in patch {
            // An unknown name stays in, to be refused.
            if !(value.is_null() && fields.remove(name).is_some()) {
                fields.insert(name.clone(), value.clone());
            }
        }
        let settings: Self = serde_path_to_error::deserialize(Value::Object(fields))
            .map_err(|error| Refusal::invalid(format!("setting {error}")))?;
        settings.check()?;
        Ok(settings)
    }

    /// How long an item stays in `state` before it is deleted, if it ever is.
    #[inline]
    pub fn keep(&self, state: State) -> Option<Span> {
        match state {
            State::Completed => self.keep_completed,
            State::Dropped | State::Cancelled => self.keep_failed,
            State::Failed => self.keep_failed.filter(|_| self.keep_failed_covers_unresolved),
            State::Pending | State::Deferred | State::Locked | State::Review => None,
        }
    }

    pub fn shortest_keep(&self) -> Option<Span> {
        self.keep_completed.into_iter().chain(self.keep_failed).min()
    }

    /// The count that trips this stop, if it is on.
    pub fn threshold(&self, cause: StopCause) -> Option<u64> {
        let threshold = match cause {
            StopCause::StopOnFailures => self.stop_on_failures,
            StopCause::StopOnLostLocks => self.stop_on_lost_locks,
            StopCause::StopOnStreak => self.stop_on_streak,
        };
        threshold.map(u64::from)
    }

    /// Every setting, by name.
    pub fn to_patch(&self) -> SettingsPatch {
        match serde_json::to_value(self) {
            Ok(Value::Object(fields)) => fields,
            _ => unreachable!("a struct of plain fields is a JSON object"),
        }
    }

    fn check(&self) -> Result<(), Refusal> {
        let description = self.description.len();
        Refusal::check_limit("the description's size in bytes", description, limits::TEXT_BYTES)?;
        Refusal::check_limit("the lease", self.lease, limits::LEASE)?;
        Refusal::check_limit("backoff_max", self.backoff_max, Span::days(365))?;
        let positive = [
            ("attempts", self.attempts.into()),
            ("lease", self.lease.0),
            ("max_hold", self.max_hold.0),
            ("digest_interval", self.digest_interval.0),
        ];
        if let Some((name, _)) = positive.iter().find(|(_, value)| *value == 0) {
            return Err(Refusal::invalid(format!("setting {name}: must be above zero")));
        }
        let thresholds = StopCause::ALL.iter().map(|&cause| (cause.into(), self.threshold(cause)));
        let mut optional = thresholds.chain([
            ("reopen_after", self.reopen_after.map(|it| it.0)),
            ("approval_timeout", self.approval_timeout.map(|it| it.0)),
            ("max_locked", self.max_locked.map(u64::from)),
        ]);
        if let Some((name, _)) = optional.find(|(_, value)| *value == Some(0)) {
            let message = format!("setting {name}: must be above zero; null turns it off");
            return Err(Refusal::invalid(message));
        }
        Refusal::check_limit(
            "reopen_after",
            self.reopen_after.unwrap_or_default(),
            Span::days(365),
        )?;
        Refusal::check_limit("the number of labels", self.labels.len(), limits::LABELS_PER_QUEUE)?;
        for label in &self.labels {
            check_label(label).map_err(|why| why.at(format_args!("setting labels")))?;
        }
        Refusal::check_limit("the number of columns", self.columns.len(), limits::COLUMNS)?;
        for name in self.columns.iter().chain(&self.default_view) {
            let what = "the size in bytes of a column's or view's name";
            Refusal::check_limit(what, name.len(), limits::NAME_BYTES)?;
        }
        if self.backoff > self.backoff_max {
            return Err(Refusal::invalid(format!(
                "backoff ({}) is above backoff_max ({}); raise backoff_max too",
                self.backoff, self.backoff_max
            )));
        }
        self.check_flow()
    }

    fn check_flow(&self) -> Result<(), Refusal> {
        Refusal::check_limit("the number of steps", self.steps.len(), limits::STEPS)?;
        for (index, step) in self.steps.iter().enumerate() {
            let checked = step.check(&self.steps[..index]);
            checked.map_err(|why| why.at(format_args!("setting steps[{index}]")))?;
        }
        Refusal::check_limit("the number of approvers", self.approvers.len(), limits::APPROVERS)?;
        for approver in &self.approvers {
            let checked = crate::check_word("user name or address", approver);
            checked.map_err(|why| why.at("setting approvers"))?;
        }
        let per = self.max_rate.map_or(Span::ZERO, |rate| rate.per);
        Refusal::check_limit("the span of max_rate", per, Span::days(365))?;
        let schema = self.schema.as_ref().map_or(0, |schema| schema.to_string().len());
        Refusal::check_limit("the schema's size in bytes", schema, limits::SCHEMA_BYTES)
    }
}
