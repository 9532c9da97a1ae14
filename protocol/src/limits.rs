//! Past any of these the broker refuses; it never cuts or changes a value silently.

use crate::Span;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// An item's data, and likewise its result and each of its files.
pub const DATA_BYTES: usize = 8 * MIB;
/// A request or a reply, without its header.
pub const FRAME_BYTES: usize = 32 * MIB;
/// A request before sign-in.
pub const HELLO_BYTES: usize = 4 * KIB;
pub const ITEMS_PER_CALL: usize = 10_000;
/// A key, and likewise the name of a group.
pub const KEY_BYTES: usize = KIB;
pub const TAG_BYTES: usize = 256;
pub const TAGS_PER_ITEM: usize = 64;
/// The names and values of an item's headers, together.
pub const HEADERS_BYTES: usize = 64 * KIB;
pub const HEADERS_PER_ITEM: usize = 256;
/// A status, reason, comment, description or tag filter.
pub const TEXT_BYTES: usize = 16 * KIB;
/// The name of a queue or bot, a label, or a result code.
pub const NAME_BYTES: usize = 128;
/// An imported file, as sent and as unpacked.
pub const FILE_BYTES: u64 = 1 << 30;
pub const FILE_ROWS: u64 = 50_000_000;
/// Each part of an upload or download but the last.
pub const PART_BYTES: usize = 512 * KIB;
/// In one queue.
pub const BATCHES: usize = 100_000;
/// A queue's imports that have made no batch yet, or never will.
pub const STAGED_IMPORTS: usize = 1000;
pub const STEPS: usize = 32;
/// The results of all the steps that an item has behind it, which are handed out with it.
pub const EARLIER_RESULTS_BYTES: usize = 8 * MIB;
pub const APPROVERS: usize = 64;
pub const SCHEMA_BYTES: usize = 64 * KIB;
/// In one outcome.
pub const FOLLOW_UPS: usize = 1000;
/// An item's reports, signals and files, over all of its attempts.
pub const ATTACHMENTS: usize = 1000;
/// The different names among an item's reports.
pub const REPORTS: usize = 64;
pub const LEASE: Span = Span::days(7);
pub const WAIT: Span = Span::minutes(10);
/// How long after its first sending a request can be sent again.
pub const RESEND_AGE: Span = Span::hours(24);
pub const VIEWS: usize = 1000;
/// A view's filters, as JSON.
pub const VIEW_BYTES: usize = 64 * KIB;
pub const MONITORS: usize = 1000;
pub const SOURCES: usize = 1000;
pub const SOURCE_FILTER_BYTES: usize = 4 * KIB;
/// How many of a source's passed-over records can be listed. All are counted.
pub const PASSED_OVER: u64 = 10_000;
pub const QUEUES: usize = 100_000;
pub const LABELS_PER_QUEUE: usize = 64;
/// The fields of the data that a queue's list shows in the console.
pub const COLUMNS: usize = 32;
pub const QUEUES_PER_LOCK: usize = 100;
pub const CONNECTIONS: usize = 20_000;
/// Unanswered requests on one connection. The broker reads no further until one is answered.
pub const REQUESTS_IN_FLIGHT: usize = 4096;
/// Locks that wait on one connection, beside its other requests.
pub const WAITING_LOCKS: usize = 16_384;
/// Users, and likewise tokens.
pub const ACCOUNTS: usize = 100_000;
/// Of one user or token, and likewise a token's labels and rights.
pub const GRANTS: usize = 256;
pub const PASSWORD_BYTES: usize = KIB;
/// Past this, those that have been silent longest are forgotten.
pub const BOTS: usize = 50_000;
pub const CALENDARS: usize = 1000;
/// In one calendar.
pub const SHIFTS: usize = 100;
/// Days and ranges of days, in one calendar.
pub const HOLIDAYS: usize = 1000;
/// Requested or running.
pub const RUNS_UNDER_WAY: usize = 10_000;
pub const RUNS_PER_REQUEST: u32 = 1000;
pub const RUN_LOG_BYTES: u64 = 16 * MIB as u64;
pub const RUN_FILES: usize = 100;
/// All files of one run together.
pub const RUN_FILES_BYTES: u64 = 256 * MIB as u64;
pub const NODES: usize = 5000;
pub const NODE_LABELS: usize = 32;
/// The bots and containers in one agent's file.
pub const NODE_NAMES: usize = 200;
/// Relaunches and container commands that wait for one node.
pub const NODE_REQUESTS: usize = 100;
pub const RULES: usize = 1000;
/// A rule, as JSON.
pub const RULE_BYTES: usize = 64 * KIB;
pub const ACTIONS_PER_RULE: usize = 16;
/// Rules in a row, each acting on an event that the one before caused.
pub const CHAIN_DEPTH: u8 = 8;
/// A rule's actions that wait for one receiver.
pub const WAITING_ACTIONS: usize = 1_000_000;
