//! The bodies of the holder's calls, and the actions that they stand for.

use botq_protocol::json::{self, Raw};
use botq_protocol::{
    Action, Attachments, Completion, CompletionKind, End, Failure, FailureKind, File, FollowUp,
    Priority, Refusal, Report, Signal, Span, Token, When,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::add;
use super::lock::LockBody;

/// The body of one of the holder's calls.
pub trait Verb: DeserializeOwned + 'static {
    /// The action, and the lock that is to follow it.
    fn split(self) -> Result<(Action, Option<Box<LockBody>>), Refusal>;
}

/// Each verb's fields and its action. Shared fields are added here, since a flattened struct can
/// neither keep raw JSON nor name an unknown field.
macro_rules! verbs {
    (
        ending {
            $($key:ident: $verb:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* } => $end:expr;)*
        }
        keeping { $($others:tt)* }
    ) => {
        verbs! {
            $($key: $verb {
                $($(#[$meta])* $field: $type,)*
                /// Children to add, exactly once.
                follow_ups: Option<Vec<FollowUpBody>>,
                reports: Option<Vec<Report>>,
                signals: Option<Vec<Signal>>,
                files: Option<Vec<FileBody>>
            } => $end.with(
                each("follow_ups", follow_ups, FollowUpBody::read)?,
                attachments(reports, signals, files)?,
            );)*
            $($others)*
        }
    };
    ($($key:ident: $verb:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* } => $action:expr;)*) => {
        $(
            #[derive(Deserialize, JsonSchema)]
            #[serde(deny_unknown_fields, expecting = "an object")]
            pub struct $verb {
                $($(#[$meta])* $field: $type,)*
                /// A lock to make in the same round trip.
                next: Option<Box<LockBody>>,
            }

            impl Verb for $verb {
                fn split(self) -> Result<(Action, Option<Box<LockBody>>), Refusal> {
                    let Self { $($field,)* next } = self;
                    Ok(($action, next))
                }
            }
        )*

        /// One call of many: a token, and a verb with its body.
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "an object with a token")]
        pub struct Entry {
            token: Token,
            $($key: Option<Box<$verb>>,)*
        }

        impl Entry {
            pub fn into_call(self) -> Result<(Token, Action), Refusal> {
                let mut given = [$(self.$key.map(|verb| Verb::split(*verb))),*].into_iter().flatten();
                match (given.next().transpose()?, given.next()) {
                    (Some((action, None)), None) => Ok((self.token, action)),
                    (Some(_), None) => Err(Refusal::invalid("`next` goes beside `items`")),
                    _ => Err(Refusal::invalid(format!(
                        "give exactly one of {}",
                        [$(stringify!($key).trim_start_matches("r#")),*].join(", ")
                    ))),
                }
            }
        }
    };
}

verbs! {
    ending {
        complete: Complete {
            kind: Option<CompletionKind>,
            #[serde(default, deserialize_with = "json::present")]
            result: Option<Raw>,
            result_base64: Option<String>,
            result_code: Option<String>
        } => End::Complete(completion(kind, result, result_base64, result_code)?);

        finish: Finish {
            kind: Option<CompletionKind>,
            #[serde(default, deserialize_with = "json::present")]
            result: Option<Raw>,
            result_base64: Option<String>,
            result_code: Option<String>
        } => End::Finish(completion(kind, result, result_base64, result_code)?);

        fail: Fail { kind: Option<FailureKind>, reason: Option<String> } => End::Fail(Failure {
            kind: kind.unwrap_or_default(),
            reason: reason.unwrap_or_default(),
        });

        defer: Defer { until: When } => End::Defer(until);

        release: Release {} => End::Release;

        ask_approval: AskApproval {
            reason: Option<String>
        } => End::AskApproval(reason.unwrap_or_default());

        manual: Manual { reason: String } => End::Manual(reason);

        r#return: Return {
            until: When,
            reason: Option<String>,
            /// The successor's, in place of the item's.
            #[serde(default, deserialize_with = "json::present")]
            data: Option<Raw>,
            data_base64: Option<String>
        } => End::Return(botq_protocol::Return {
            until,
            reason,
            data: json::extract("data", data.as_deref(), data_base64.as_deref())?,
        });
    }

    keeping {
        start: Start {} => Action::Start;

        extend: Extend { lease: Option<Span> } => Action::Extend(lease);

        update: Update {
            status: Option<String>,
            #[serde(default, deserialize_with = "json::present")]
            data: Option<Raw>,
            data_base64: Option<String>,
            tags: Option<Vec<String>>,
            priority: Option<Priority>
        } => Action::Update(Box::new(botq_protocol::Update {
            status,
            data: json::extract("data", data.as_deref(), data_base64.as_deref())?,
            tags,
            priority,
        }));

        attach: Attach {
            reports: Option<Vec<Report>>,
            signals: Option<Vec<Signal>>,
            files: Option<Vec<FileBody>>
        } => Action::Attach(Box::new(attachments(reports, signals, files)?));
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = r#"a follow-up such as {"item": {"data": ...}}"#)]
#[schemars(rename = "FollowUp")]
struct FollowUpBody {
    /// The parent's own if absent.
    queue: Option<String>,
    #[schemars(with = "add::Item<'static>")]
    item: Raw,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a file with a name and data_base64")]
#[schemars(rename = "NewFile")]
struct FileBody {
    name: String,
    data_base64: String,
}

impl FollowUpBody {
    fn read(self) -> Result<FollowUp, Refusal> {
        let item = add::new_item(json::parse(self.item.get().as_bytes())?)?;
        Ok(FollowUp { queue: self.queue, item })
    }
}

impl FileBody {
    fn read(self) -> Result<File, Refusal> {
        let data = json::extract("data", None, Some(&self.data_base64))?;
        Ok(File { name: self.name, data: data.unwrap_or_default() })
    }
}

fn completion(
    kind: Option<CompletionKind>,
    result: Option<Raw>,
    base64: Option<String>,
    code: Option<String>,
) -> Result<Completion, Refusal> {
    let result = json::extract("result", result.as_deref(), base64.as_deref())?;
    Ok(Completion { kind: kind.unwrap_or_default(), result, code })
}

fn attachments(
    reports: Option<Vec<Report>>,
    signals: Option<Vec<Signal>>,
    files: Option<Vec<FileBody>>,
) -> Result<Attachments, Refusal> {
    let files = each("files", files, FileBody::read)?;
    Ok(Attachments {
        reports: reports.unwrap_or_default(),
        signals: signals.unwrap_or_default(),
        files,
    })
}

/// Reads a list, naming the entry at fault.
fn each<B, T>(
    name: &str,
    bodies: Option<Vec<B>>,
    read: fn(B) -> Result<T, Refusal>,
) -> Result<Vec<T>, Refusal> {
    let placed =
        |(position, body)| read(body).map_err(|why| why.at(format_args!("{name}[{position}]")));
    bodies.into_iter().flatten().enumerate().map(placed).collect()
}
