//! Ctrl-C, for the commands that have work to see out.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

/// A token that is cancelled at Ctrl-C, or at SIGTERM.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    #[cfg(unix)]
    for kind in [tokio::signal::unix::SignalKind::terminate(), tokio::signal::unix::SignalKind::interrupt()] {
        let mut signal = tokio::signal::unix::signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            if signal.recv().await.is_some() {
                stop.cancel();
            }
        });
    }
    #[cfg(windows)]
    {
        let mut signal = tokio::signal::windows::ctrl_c()?;
        let stop = stop.clone();
        tokio::spawn(async move {
            if signal.recv().await.is_some() {
                stop.cancel();
            }
        });
    }
    Ok(stop)
}
