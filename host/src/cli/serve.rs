//! `feedloom serve`.

use std::io::IsTerminal;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};
use tracing_subscriber::EnvFilter;

use crate::config::{LogFormat, Settings};
use crate::node::Node;

const LISTEN_BACKLOG: u32 = 4_096;

pub fn run(settings: Settings) -> Result<()> {
    serve(settings, |address| {
        println!("Feedloom is listening on http://{address}");
        Ok(())
    })
}

/// Runs a node until SIGINT or SIGTERM. `ready` is called, on a thread of its own, once the node
/// answers requests; its failure stops the node.
pub fn serve(
    settings: Settings,
    ready: impl FnOnce(SocketAddr) -> Result<()> + Send + 'static,
) -> Result<()> {
    start_logging(settings.log_format);
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let (stop, address) = (stop_signal()?, settings.listen);
        let listener = listen(address)
            .with_context(|| format!("cannot listen on {address}; try another --listen"))?;
        let node = Node::start(settings).await?;
        let (address, mut outcome) = (listener.local_addr()?, Ok(()));
        let ready = async { tokio::task::spawn_blocking(move || ready(address)).await? };
        let stop = async {
            tokio::select! {
                () = stop => {}
                Err(cause) = ready => outcome = Err(cause),
            }
        };
        node.serve(listener, stop).await.and(outcome)
    });
    // Everything that matters is on disk, and a plugin may still be compiling.
    runtime.shutdown_background();
    outcome
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_env("FEEDLOOM_LOG")
        .unwrap_or_else(|_| EnvFilter::new("warn,feedloom=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().init(),
    }
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
