use std::fs::File;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::home::read_text;
use crate::wait::{PATIENCE, eventually_some, eventually_within};

/// A running command. Dropping it kills it, and prints the end of its stderr if the test failed.
pub struct Process {
    child: Child,
    description: String,
    /// Output goes to files, which never fill up as pipes do.
    output: TempDir,
}

/// What a command left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let output = TempDir::with_prefix("botq-output-").expect("a temporary folder");
        let file = |name| File::create(output.path().join(name)).expect("an output file");
        let arguments: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
        let description = format!("`botq {}`", arguments.join(" "));
        let child = command.stdout(file("stdout")).stderr(file("stderr")).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, description, output }
    }

    /// Runs `command` to its end.
    pub async fn run(command: &mut Command) -> Finished {
        Self::spawn(command).wait().await
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has written so far.
    pub fn stdout(&self) -> String {
        read_text(&self.output.path().join("stdout"))
    }

    /// All that it has written so far.
    pub fn stderr(&self) -> String {
        read_text(&self.output.path().join("stderr"))
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child's status")
    }

    /// The first line on stdout, or `None` if it exits without one.
    pub async fn first_line(&mut self) -> Option<String> {
        let what = format!("{} prints a line", self.description);
        eventually_some(&what, async || {
            let exited = !self.is_running();
            let line = self.stdout().split_once('\n').map(|(line, _)| line.to_string());
            (exited || line.is_some()).then_some(line)
        })
        .await
    }

    pub async fn wait(&mut self) -> Finished {
        self.wait_within(PATIENCE).await
    }

    pub async fn wait_within(&mut self, patience: Duration) -> Finished {
        let what = format!("{} exits", self.description);
        let status = eventually_within(patience, &what, async || self.status()).await;
        Finished { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// `kill -9`. It is gone when this returns.
    pub fn kill(&mut self) {
        // Both fail only if it has exited already.
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Sends SIGTERM, without waiting.
    #[cfg(unix)]
    pub fn terminate(&mut self) {
        use rustix::process::{Pid, Signal, kill_process};
        // Once its exit is collected, the id may be somebody else's.
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), Signal::TERM).expect("a signal to a child");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let stderr = self.stderr();
            let lines: Vec<_> = stderr.lines().collect();
            let end = lines[lines.len().saturating_sub(60)..].join("\n");
            eprintln!("--- stderr of {}\n{end}", self.description);
        }
    }
}

impl Finished {
    /// Asserts exit code 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "{self:#?}");
        self
    }

    /// Asserts the exit code, and that stderr holds `message`.
    #[track_caller]
    pub fn failed(self, code: i32, message: &str) -> Self {
        let as_expected = self.status.code() == Some(code) && self.stderr.contains(message);
        assert!(as_expected, "expected exit code {code} and {message:?}: {self:#?}");
        self
    }

    /// The object on each line of stdout.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let objects = self.stdout.lines().map(serde_json::from_str).collect::<Result<_, _>>();
        objects.unwrap_or_else(|error| panic!("not JSON lines ({error}): {self:#?}"))
    }

    /// The one object on stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        let mut objects = self.json_lines();
        assert_eq!(objects.len(), 1, "{self:#?}");
        objects.remove(0)
    }
}
