//! Requests to stop: ctrl-c, and what a service manager sends.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows;

#[cfg(unix)]
pub struct StopSignals(Signal, Signal);

#[cfg(windows)]
pub struct StopSignals(windows::CtrlC, windows::CtrlBreak);

impl StopSignals {
    /// From this call on, a signal waits for [`Self::next`] instead of ending the process.
    pub fn listen() -> std::io::Result<Self> {
        #[cfg(unix)]
        let signals = Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let signals = Self(windows::ctrl_c()?, windows::ctrl_break()?);
        Ok(signals)
    }

    /// Cancel safe.
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
