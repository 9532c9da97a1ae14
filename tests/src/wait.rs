use std::time::Duration;

use tokio::time::{sleep, timeout};

/// How long to wait for what should happen at once, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until `check` says yes, as in `eventually("the lease ends", async || ...)`.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || check().await.then_some(())).await;
}

/// Asks until `check` has a value.
pub async fn eventually_some<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    eventually_within(PATIENCE, what, check).await
}

/// Like [`eventually_some`], for what takes real work.
pub async fn eventually_within<T>(
    patience: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Option<T>,
) -> T {
    let poll = async {
        let mut pause = Duration::from_millis(2);
        loop {
            if let Some(value) = check().await {
                return value;
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(25));
        }
    };
    let outcome = timeout(patience, poll).await;
    outcome.unwrap_or_else(|_| panic!("still not so after {patience:?}: {what}"))
}
