//! Runs: single executions of a bot, with their logs and output files.

use crate::Time;

crate::names! {
    pub enum RunState { Requested, Running, Ended, Aborted, Lost }

    #[derive(Default)]
    pub enum RunResult { #[default] Success, Failure }

    #[derive(Default)]
    pub enum LogLevel { Debug, #[default] Info, Warning, Error }
}

super::arguments! {
    /// Asks for runs of a bot. Each waits until the bot may work and a fitting node has room.
    pub struct RequestRuns {
        pub bot: String,
        pub queue: Option<String>,
        /// 1 if absent.
        pub count: Option<u32>,
        /// Only on this node.
        pub node: Option<String>,
        /// Only on a node that has all of these.
        #[serde(default)]
        pub labels: Vec<String>,
    }

    /// Starts a run of the calling bot.
    pub struct StartRun {
        /// The requested run to take up, as an agent gives it in `BOTQ_RUN`. A new one if absent.
        pub run: Option<u64>,
        pub queue: Option<String>,
    }

    /// Says that the caller's run is alive. The reply tells whether it is asked to stop.
    pub struct BeatRun {
        pub run: u64,
    }

    /// Ends the caller's run. Items that it still holds count as lost locks.
    pub struct EndRun {
        pub run: u64,
        /// If absent: `failure` with an error, and `success` without.
        pub result: Option<RunResult>,
        pub error: Option<String>,
    }

    /// Removes the caller's run, which has found nothing to do, with its log and files.
    pub struct DiscardRun {
        pub run: u64,
    }

    /// Asks a run to stop: it gets no further items. One that has not started is aborted.
    pub struct StopRun {
        pub run: u64,
        /// Abort it now: its items count as lost locks, and its node ends the program.
        #[serde(default)]
        pub force: bool,
    }

    pub struct GetRun {
        pub run: u64,
    }

    /// Lists runs, newest first. All given fields must match.
    pub struct ListRuns {
        pub bot: Option<String>,
        pub queue: Option<String>,
        pub node: Option<String>,
        pub state: Option<RunState>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// Adds lines to the log of the caller's run.
    pub struct WriteRunLog {
        pub run: u64,
        pub lines: Vec<NewLogLine>,
    }

    pub struct NewLogLine {
        #[serde(default)]
        pub level: LogLevel,
        pub text: String,
    }

    /// Reads a run's log, oldest first.
    pub struct ReadRunLog {
        pub run: u64,
        /// Start here. The `at` of an attempt leads to that attempt's place.
        pub since: Option<Time>,
        /// The `next` or `end` of an earlier page.
        pub cursor: Option<String>,
    }

    /// Stores an output file of the caller's run, or a part of one. Part 0 replaces any of this name.
    pub struct AttachRunFile {
        pub run: u64,
        pub name: String,
        pub data_base64: String,
        /// Counts from 0.
        #[serde(default)]
        pub part: u32,
        /// Whether further parts follow.
        #[serde(default)]
        pub more: bool,
    }

    pub struct ReadRunFile {
        pub run: u64,
        pub name: String,
        /// Counts from 0.
        #[serde(default)]
        pub part: u32,
    }
}

super::replies! {
    pub struct RunList {
        pub runs: Vec<RunInfo>,
        pub next: Option<String>,
    }

    pub struct RunInfo {
        pub id: u64,
        pub bot: String,
        pub state: RunState,
        /// The one that it was requested or started for, then any others that it has locked from.
        pub queues: Vec<String>,
        /// The node that has taken it, or that it was requested for.
        pub node: Option<String>,
        /// What its node must have.
        pub labels: Vec<String>,
        pub requested: Option<Time>,
        pub requested_by: Option<String>,
        pub started: Option<Time>,
        pub ended: Option<Time>,
        pub stop_asked_by: Option<String>,
        pub result: Option<RunResult>,
        pub error: Option<String>,
        pub counts: RunCounts,
        pub log_lines: u64,
        pub files: Vec<RunFile>,
    }

    /// What came of a run's locks. An item that it tried twice counts twice.
    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct RunCounts {
        pub ok: u64,
        pub warning: u64,
        pub failed: u64,
        /// Locks that it did not end itself.
        pub lost: u64,
        /// Locks that it has now.
        pub held: u64,
    }

    pub struct RunFile {
        pub name: String,
        pub bytes: u64,
        pub parts: u32,
        /// False until its last part has come.
        pub is_whole: bool,
    }

    pub struct RunBeat {
        pub stop: bool,
        /// A run that is silent for this long is lost.
        pub timeout: crate::Span,
    }

    pub struct RunLog {
        pub lines: Vec<LogLine>,
        pub next: Option<String>,
        /// A cursor for the lines that are yet to be written, while the run is under way.
        pub end: Option<String>,
    }

    pub struct LogLine {
        /// Counts from 1.
        pub line: u64,
        pub time: Time,
        pub level: LogLevel,
        pub text: String,
    }

    pub struct RunFilePart {
        pub data_base64: String,
        pub is_last: bool,
    }
}

impl RunState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Requested | Self::Running)
    }
}

impl std::ops::AddAssign for RunCounts {
    fn add_assign(&mut self, other: Self) {
        self.ok += other.ok;
        self.warning += other.warning;
        self.failed += other.failed;
        self.lost += other.lost;
        self.held += other.held;
    }
}
