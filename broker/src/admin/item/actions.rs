//! Each action's own flags.

use std::path::PathBuf;

use anyhow::Result;
use botq_protocol::admin::*;
use botq_protocol::json::Raw;
use botq_protocol::{Priority, When, json};

use super::act::Target;
use super::add::{checked_json, read_data};
use crate::admin::{Admin, name_and_value};

macro_rules! verbs {
    ($($(#[$meta:meta])* $verb:ident { $($(#[$flag:meta])* $field:ident: $type:ty,)* } => $action:expr;)*) => {$(
        #[derive(clap::Args)]
        $(#[$meta])*
        pub struct $verb {
            $($(#[$flag])* $field: $type,)*
            #[command(flatten)]
            target: Target,
        }

        impl $verb {
            pub async fn run(self, admin: &Admin) -> Result<()> {
                let Self { target, $($field),* } = self;
                target.act(admin, Verb::$verb, $action).await
            }
        }
    )*};
}

fn raw(text: Option<String>) -> Result<Option<Raw>> {
    Ok(text.map(serde_json::value::RawValue::from_string).transpose()?)
}

/// The fields `data` and `data_base64`.
fn new_data(text: Option<String>, file: Option<PathBuf>) -> Result<(Option<Raw>, Option<String>)> {
    match file {
        Some(path) => Ok(json::embed(&read_data(&path)?)),
        None => Ok((raw(text)?, None)),
    }
}

/// Frees `--reason` for the reason that the action gives.
fn as_last_reason(filter: clap::Arg) -> clap::Arg {
    filter.long("last-reason")
}

verbs! {
    Unlock {} => UnlockItems::default();

    #[command(mut_arg("reason", as_last_reason))]
    Abort {
        /// Why the items fail
        #[arg(long = "reason", value_name = "TEXT")]
        why: Option<String>,
    } => AbortItems { reason: why, ..Default::default() };

    #[command(mut_arg("reason", as_last_reason))]
    Fail {
        /// Why the items fail
        #[arg(long = "reason", value_name = "TEXT")]
        why: String,
    } => FailItems { reason: Some(why), ..Default::default() };

    Defer {
        /// A time (2027-03-09T14:30:00Z) or a span (2h); 0s makes the items pending
        #[arg(long, value_name = "WHEN")]
        until: When,
    } => DeferItems { until: Some(until), ..Default::default() };

    Cancel {} => CancelItems::default();

    Retry {
        /// The step to go on at; `first` forgets earlier results and any approval [default: failed]
        #[arg(long, value_name = "failed|first")]
        from: Option<RetryFrom>,
        /// Take this report from the items, and from the statistics. Can be repeated
        #[arg(long = "reset-report", value_name = "NAME")]
        reset_reports: Vec<String>,
    } => RetryItems { from, reset_reports, ..Default::default() };

    Approve {
        /// Skip an item whose data no longer has this SHA-256, because it was edited since you saw it
        #[arg(long, value_name = "HEX")]
        data_sha256: Option<String>,
    } => ApproveItems { data_sha256, ..Default::default() };

    #[command(mut_arg("reason", as_last_reason))]
    Reject {
        /// Why the items are dropped
        #[arg(long = "reason", value_name = "TEXT")]
        why: Option<String>,
    } => RejectItems { reason: why, ..Default::default() };

    #[command(mut_arg("reason", as_last_reason))]
    Verdict {
        /// `right` completes the items, and `wrong` fails them
        #[arg(long, value_name = "right|wrong")]
        verdict: SampleVerdict,
        /// What is wrong
        #[arg(long = "reason", value_name = "TEXT")]
        why: Option<String>,
    } => JudgeItems { verdict: Some(verdict), reason: why, ..Default::default() };

    #[command(mut_arg("reason", as_last_reason))]
    Manual {
        /// What a person is to do
        #[arg(long = "reason", value_name = "TEXT")]
        why: Option<String>,
    } => HandOverItems { reason: why, ..Default::default() };

    Pass {
        /// The step's result
        #[arg(long, value_name = "JSON", value_parser = checked_json, allow_negative_numbers = true)]
        result: Option<String>,
    } => PassItems { result: raw(result)?, ..Default::default() };

    Reprocess {
        /// Another key, for one item; '' leaves the key out
        #[arg(long, value_name = "KEY")]
        set_key: Option<String>,
        /// Other data
        #[arg(long, alias = "data", value_name = "JSON", value_parser = checked_json, allow_negative_numbers = true)]
        set_data: Option<String>,
        /// A file with other data, which can be any bytes; - is stdin
        #[arg(long, alias = "data-file", value_name = "FILE", conflicts_with = "set_data")]
        set_data_file: Option<PathBuf>,
        /// Replaces all headers. Can be repeated
        #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
        set_header: Option<Vec<(String, String)>>,
    } => {
        let (data, data_base64) = new_data(set_data, set_data_file)?;
        ReprocessItems { key: set_key, data, data_base64, headers: set_header, ..Default::default() }
    };

    Resolve {
        /// The items' result
        #[arg(long, value_name = "JSON", value_parser = checked_json, allow_negative_numbers = true)]
        result: Option<String>,
    } => ResolveItems { result: raw(result)?, ..Default::default() };

    Drop {} => DropItems::default();

    Edit {
        /// A new key for one item; '' takes the key away
        #[arg(long, value_name = "KEY")]
        set_key: Option<String>,
        /// A new status; '' takes the status away
        #[arg(long, value_name = "TEXT")]
        set_status: Option<String>,
        /// From highest to lowest
        #[arg(long, value_name = "PRIORITY")]
        set_priority: Option<Priority>,
        /// Replaces all tags. Can be repeated; '' alone leaves none
        #[arg(long, value_name = "TAG")]
        set_tag: Option<Vec<String>>,
        /// The label that a bot must hold; '' takes the label away
        #[arg(long, value_name = "LABEL")]
        set_label: Option<String>,
        /// New data. The original is kept
        #[arg(long, alias = "data", value_name = "JSON", value_parser = checked_json, allow_negative_numbers = true)]
        set_data: Option<String>,
        /// A file with the new data, which can be any bytes; - is stdin
        #[arg(long, alias = "data-file", value_name = "FILE", conflicts_with = "set_data")]
        set_data_file: Option<PathBuf>,
        /// A new result
        #[arg(long, alias = "result", value_name = "JSON", value_parser = checked_json, allow_negative_numbers = true)]
        set_result: Option<String>,
        /// How many more tries the items get, whatever the queue allows
        #[arg(long, alias = "attempts-left", value_name = "COUNT")]
        set_attempts_left: Option<u32>,
    } => {
        let (data, data_base64) = new_data(set_data, set_data_file)?;
        EditItems {
            key: set_key,
            status: set_status,
            priority: set_priority,
            tags: set_tag.map(|tags| if tags == [""] { Vec::new() } else { tags }),
            label: set_label,
            data,
            data_base64,
            result: raw(set_result)?,
            attempts_left: set_attempts_left,
            ..Default::default()
        }
    };

    Delete {} => DeleteItems::default();

    Erase {
        /// Only this field of the data, such as customer.email. Can be repeated
        #[arg(long = "field", value_name = "NAME")]
        fields: Option<Vec<String>>,
    } => EraseItems { fields, ..Default::default() };
}
