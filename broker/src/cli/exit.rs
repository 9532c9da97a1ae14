//! Exit codes, and how an error reaches the user.

use std::process::ExitCode;

use botq_client::Error as ClientError;
use botq_engine::Fault;
use botq_protocol::{Code, Refusal};
use botq_store::OpenError;

use super::output::{Output, ReaderGone, note};
use super::text;

/// Scripts rely on these numbers, which docs/cli.md lists.
#[derive(Debug, Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Failed = 1,
    /// The code that clap uses too.
    Usage = 2,
    Invalid = 3,
    NotFound = 4,
    Conflict = 5,
    Denied = 6,
    Unreachable = 7,
    Storage = 8,
    CannotRun = 9,
}

/// An error that knows its exit code.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Explained {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Into<String>) -> Explained {
        Explained { exit: self, message: message.into() }
    }

    fn of(error: &anyhow::Error) -> Self {
        if let Some(explained) = error.downcast_ref::<Explained>() {
            return explained.exit;
        }
        if let Some(unopened) = error.downcast_ref::<OpenError>() {
            return unopened.into();
        }
        if error.is::<Fault>() {
            return Self::Storage;
        }
        match (refusal_code(error), error.downcast_ref()) {
            (Some(code), _) => code.into(),
            (_, Some(ClientError::Config(_))) => Self::Usage,
            (_, Some(ClientError::Unreachable(_) | ClientError::Unanswered(_))) => {
                Self::Unreachable
            }
            (_, Some(ClientError::Halted(_))) => Self::Conflict,
            _ => Self::Failed,
        }
    }
}

impl From<Code> for Exit {
    fn from(code: Code) -> Self {
        match code {
            Code::Malformed | Code::UnsupportedVersion | Code::ResendTooOld => Self::Failed,
            Code::Invalid | Code::LimitExceeded => Self::Invalid,
            Code::UnknownQueue | Code::NotFound => Self::NotFound,
            Code::Conflict | Code::WrongState | Code::LockLost => Self::Conflict,
            Code::Unauthenticated | Code::Forbidden | Code::TooManyAttempts => Self::Denied,
            Code::Unavailable | Code::NotLeader | Code::NoMajority => Self::Unreachable,
            Code::DiskFull | Code::StorageFault => Self::Storage,
        }
    }
}

impl From<&OpenError> for Exit {
    fn from(error: &OpenError) -> Self {
        match error {
            OpenError::Io(cause) if cause.kind() == std::io::ErrorKind::NotFound => Self::NotFound,
            OpenError::Io(_) | OpenError::InUse(_) => Self::Failed,
            OpenError::Newer { .. } | OpenError::Unfit(_) => Self::Invalid,
            OpenError::Damaged(_) | OpenError::Fault(_) => Self::Storage,
        }
    }
}

fn refusal_code(error: &anyhow::Error) -> Option<Code> {
    let direct = error.downcast_ref::<Refusal>().map(|refusal| refusal.code);
    direct.or_else(|| error.downcast_ref::<ClientError>()?.code())
}

/// Tells the user of `error`, and picks the exit code.
pub fn report(error: &anyhow::Error, output: Output) -> ExitCode {
    if error.is::<ReaderGone>() {
        return ExitCode::SUCCESS;
    }
    let (exit, message) = (Exit::of(error), format!("{error:#}"));
    if output.json {
        let object = match refusal_code(error) {
            Some(code) => serde_json::json!({"code": code, "message": message}),
            None => serde_json::json!({"code": exit, "message": message}),
        };
        note(text::json_line(&object).unwrap_or(message).trim_end());
    } else {
        note(format!("error: {message}"));
    }
    ExitCode::from(exit as u8)
}
