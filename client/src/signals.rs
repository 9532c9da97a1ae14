//! Requests to stop: ctrl-c, what a service manager sends, and the closing of the terminal.

use std::io::{IsTerminal, stderr, stdin, stdout};

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows;

#[cfg(unix)]
type Signals = (Signal, Signal, Signal);
#[cfg(windows)]
type Signals = (windows::CtrlC, windows::CtrlBreak, windows::CtrlClose);

/// What the worker loop and the `botq` command stop for.
pub struct StopSignals {
    signals: Signals,
    /// Without one, as under `nohup`, a hang-up is no reason to stop.
    has_terminal: bool,
}

impl StopSignals {
    /// From this call on, a signal waits for [`Self::next`] instead of ending the process.
    pub fn listen() -> std::io::Result<Self> {
        #[cfg(unix)]
        let signals = (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        );
        #[cfg(windows)]
        let signals = (windows::ctrl_c()?, windows::ctrl_break()?, windows::ctrl_close()?);
        let has_terminal =
            stdin().is_terminal() || stdout().is_terminal() || stderr().is_terminal();
        Ok(Self { signals, has_terminal })
    }

    /// Cancel safe.
    pub async fn next(&mut self) {
        let (interrupt, terminate, hang_up) = &mut self.signals;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            // A closing terminal can hang up twice, which must not read as a second request to stop.
            _ = hang_up.recv(), if self.has_terminal => self.has_terminal = false,
        }
    }
}
