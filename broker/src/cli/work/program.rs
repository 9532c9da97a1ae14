//! One run of the user's program.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use botq_protocol::{Completion, Failure, FailureKind, json, limits};
use bytes::Bytes;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// `EX_DATAERR` of sysexits.h.
const BUSINESS_FAILURE: i32 = 65;
/// Fits a reason even if every byte grows into a three-byte replacement character.
const STDERR_BYTES: usize = limits::TEXT_BYTES / 4;
/// How long output is awaited after the exit. Something left running may hold the pipes for ever.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// Dropping it before it has exited kills it, and the processes it started.
pub struct Program {
    child: Box<dyn ChildWrapper>,
    exited: bool,
}

pub struct Finished {
    pub verdict: Result<Completion, Failure>,
    /// Its end, if it was long.
    pub stderr: String,
}

/// In a group of its own a program can be ended whole, and its starter's ctrl-c does not reach it.
pub fn spawn_group(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    command.spawn()
}

impl Program {
    pub fn start(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Self { child: spawn_group(command)?, exited: false })
    }

    /// Feeds it `data`, and waits for its verdict.
    pub async fn finish(mut self, data: &[u8]) -> Finished {
        let (mut stdout, mut stderr) = (Tail::new(limits::DATA_BYTES), Tail::new(STDERR_BYTES));
        let status = self.exchange(data, &mut stdout, &mut stderr).await;
        let stderr = stderr.text();
        let verdict = match status {
            Ok(status) if status.success() => completion(stdout),
            Ok(status) => Err(failure(status, stderr.clone())),
            Err(error) => Err(system_failure(format!("lost touch with the program: {error}"))),
        };
        Finished { verdict, stderr }
    }

    /// Serves all three pipes at once, since the program may block on any of them.
    async fn exchange(
        &mut self,
        data: &[u8],
        stdout: &mut Tail,
        stderr: &mut Tail,
    ) -> io::Result<ExitStatus> {
        let pipes =
            (self.child.stdin().take(), self.child.stdout().take(), self.child.stderr().take());
        let (Some(mut input), Some(output), Some(errors)) = pipes else {
            unreachable!("all three were piped at the start");
        };
        let feed = async move {
            // A program is free to leave its input unread.
            _ = input.write_all(data).await;
            drop(input);
            std::future::pending::<std::convert::Infallible>().await
        };
        let read = async { tokio::try_join!(stdout.fill(output), stderr.fill(errors)) };
        tokio::pin!(feed, read);
        let mut all_read = false;
        let status = loop {
            tokio::select! {
                never = &mut feed => match never {},
                outcome = &mut read, if !all_read => all_read = outcome.map(|_| true)?,
                // The inner child is the program alone, without the rest of its group.
                status = self.child.inner_mut().wait() => break status?,
            }
        };
        self.exited = true;
        if !all_read && let Ok(outcome) = tokio::time::timeout(LAST_OUTPUT, read).await {
            outcome?;
        }
        Ok(status)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.exited {
            // This fails only if the whole group has gone already.
            _ = self.child.start_kill();
        }
    }
}

/// The last `limit` bytes of a stream.
struct Tail {
    buffer: Vec<u8>,
    limit: usize,
    total: u64,
}

impl Tail {
    fn new(limit: usize) -> Self {
        Self { buffer: Vec::new(), limit, total: 0 }
    }

    /// Cancel safe: what was read stays.
    async fn fill(&mut self, mut stream: impl AsyncRead + Unpin) -> io::Result<()> {
        loop {
            if self.buffer.len() >= 2 * self.limit {
                self.buffer.drain(..self.buffer.len() - self.limit);
            }
            self.buffer.reserve(4096);
            match stream.read_buf(&mut self.buffer).await? {
                0 => return Ok(()),
                count => self.total += count as u64,
            }
        }
    }

    fn bytes(&self) -> &[u8] {
        &self.buffer[self.buffer.len().saturating_sub(self.limit)..]
    }

    fn text(&self) -> String {
        let text = String::from_utf8_lossy(self.bytes());
        match self.is_whole() {
            true => text.trim().to_string(),
            false => {
                format!("…{}", text.trim_start_matches(char::REPLACEMENT_CHARACTER).trim_end())
            }
        }
    }

    fn is_whole(&self) -> bool {
        self.total <= self.limit as u64
    }
}

fn completion(stdout: Tail) -> Result<Completion, Failure> {
    if !stdout.is_whole() {
        // A retry would repeat work that succeeded, only to end the same way.
        let reason = format!(
            "the program exited with 0 but wrote {} bytes to stdout, above the limit of {} for a \
             result; have it write large output to a file",
            stdout.total, stdout.limit
        );
        return Err(Failure { kind: FailureKind::Business, reason });
    }
    // With the line break that programs print after it, JSON could only be shown as base64.
    let output = Bytes::from(stdout.buffer);
    let trimmed = output.trim_ascii();
    let padded_json = trimmed.len() < output.len() && json::embed(trimmed).0.is_some();
    let result = if padded_json { output.slice_ref(trimmed) } else { output };
    Ok(Completion { result: (!result.is_empty()).then_some(result), ..Completion::default() })
}

fn failure(status: ExitStatus, text: String) -> Failure {
    let reason = match status.code() {
        _ if text.is_empty() => format!("the program ended with {status}"),
        Some(_) => text,
        None => format!("{text}\nthe program ended with {status}"),
    };
    match status.code() {
        Some(BUSINESS_FAILURE) => Failure { kind: FailureKind::Business, reason },
        _ => system_failure(reason),
    }
}

pub fn system_failure(reason: String) -> Failure {
    Failure { kind: FailureKind::System, reason }
}
