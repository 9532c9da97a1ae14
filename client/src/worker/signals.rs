use std::io;

use futures_util::stream::{self, BoxStream, StreamExt};

/// Yields each time that the system asks this process to stop.
pub(super) fn stops() -> io::Result<BoxStream<'static, ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);

    let interrupts = stream::poll_fn(move |context| interrupt.poll_recv(context));
    let terminations = stream::poll_fn(move |context| terminate.poll_recv(context));
    Ok(stream::select(interrupts, terminations).boxed())
}
