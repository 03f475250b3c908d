//! Connections and their limits. Responses are made on other threads, because they may wait for the disk.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use duemq_diagnosis::localized::localized;
use duemq_host::process::Watchdog;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use crate::failure::failure_response;
use crate::response::{HttpResponse, error_response};
use crate::routes;
use crate::state::ConsoleState;

const CONNECTIONS_MAX: usize = 128;
const HEAD_BYTES_MAX: usize = 16 << 10;
const BODY_BYTES_MAX: usize = 4 << 10;
/// How long a client has for a request's head, and again for its body.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(120);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_secs(1);

static CONNECTION_PERMITS: Semaphore = Semaphore::const_new(CONNECTIONS_MAX);

// How many requests of each kind are worked on at once. No kind can hold up another.
static PULSE_PERMITS: Semaphore = Semaphore::const_new(2);
static OVERVIEW_PERMITS: Semaphore = Semaphore::const_new(2);
static LIST_PERMITS: Semaphore = Semaphore::const_new(3);
/// A change keeps its permit for as long as it waits for a frozen ingest.
static CHANGE_PERMITS: Semaphore = Semaphore::const_new(8);
/// For `/metrics`, `/healthz` and the page's files.
static MONITORING_PERMITS: Semaphore = Semaphore::const_new(2);

/// Serves `listener` for good, and meanwhile beats for the watchdog and samples the history.
pub fn serve(listener: std::net::TcpListener, console: Arc<ConsoleState>, watchdog: &Watchdog) -> Result<()> {
    listener.set_nonblocking(true)?;
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    executor.block_on(async {
        tokio::spawn(accept(TcpListener::from_std(listener)?, console.clone()));
        loop {
            watchdog.beat();
            console.history().sample_if_due(&console.runtime);
            sleep(Watchdog::INTERVAL).await;
        }
    })
}

async fn accept(listener: TcpListener, console: Arc<ConsoleState>) {
    while let Ok(permit) = CONNECTION_PERMITS.acquire().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                tokio::spawn(serve_connection(stream, console.clone(), permit));
            }
            Err(error) => {
                log::warn!("cannot accept a connection: {error}");
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            }
        }
    }
}

async fn serve_connection(stream: TcpStream, console: Arc<ConsoleState>, _permit: SemaphorePermit<'static>) {
    let service = service_fn(|request| handle(request, console.clone()));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .max_buf_size(HEAD_BYTES_MAX)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service);
    // A client that is too slow, or goes away, concerns nobody else.
    let _ = timeout(CONNECTION_TIMEOUT, connection).await;
}

async fn handle(
    request: hyper::Request<Incoming>,
    console: Arc<ConsoleState>,
) -> Result<HttpResponse, Infallible> {
    let (head, body) = request.into_parts();
    let Ok(Ok(body)) = timeout(REQUEST_TIMEOUT, Limited::new(body, BODY_BYTES_MAX).collect()).await else {
        return Ok(error_response(
            StatusCode::PAYLOAD_TOO_LARGE,
            &localized!(
                "a body has up to 4 KiB, and comes within 5 s",
                "请求体最大 4 KiB，且须在 5 秒内发完。"
            ),
        ));
    };
    let permits = match head.uri.path().strip_prefix(routes::API_PREFIX) {
        None => &MONITORING_PERMITS,
        Some(_) if head.method == Method::POST => &CHANGE_PERMITS,
        Some("pulse") => &PULSE_PERMITS,
        Some("overview") => &OVERVIEW_PERMITS,
        Some(_) => &LIST_PERMITS,
    };
    let permit = permits.acquire().await;
    let work = tokio::task::spawn_blocking(move || {
        // The work holds the permit, as it goes on even if its connection ends.
        let _permit = permit;
        routes::route(&console, &hyper::Request::from_parts(head, body.to_bytes()))
    });
    Ok(work.await.unwrap_or_else(|error| failure_response(StatusCode::INTERNAL_SERVER_ERROR, &error.into())))
}
