//! Connections and their limits. Answers are made on other threads, because they may wait for the disk.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use duemq_host::process::Watchdog;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::{Console, routes};

const CONNECTIONS: usize = 128;
const LARGEST_HEAD: usize = 16 << 10;
const LARGEST_BODY: usize = 4 << 10;
const TIME_TO_ASK: Duration = Duration::from_secs(5);
const LONGEST_CONNECTION: Duration = Duration::from_secs(120);

/// Requests that may be worked on at once. The page has its own, so that it cannot hold up the monitoring.
static FOR_THE_PAGE: Semaphore = Semaphore::const_new(3);
static FOR_THE_REST: Semaphore = Semaphore::const_new(2);

pub fn serve(listener: std::net::TcpListener, console: Arc<Console>, pulse: &Watchdog) -> Result<()> {
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tokio::spawn(accept(TcpListener::from_std(listener)?, console.clone()));
        loop {
            pulse.beat();
            console.history.lock().expect("a panic ends the process").sample(&console.runtime);
            sleep(Watchdog::INTERVAL).await;
        }
    })
}

async fn accept(listener: TcpListener, console: Arc<Console>) {
    static SEATS: Semaphore = Semaphore::const_new(CONNECTIONS);
    while let Ok(seat) = SEATS.acquire().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let console = console.clone();
                tokio::spawn(async move {
                    drop((timeout(LONGEST_CONNECTION, converse(stream, console)).await, seat))
                });
            }
            Err(error) => {
                log::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, console: Arc<Console>) -> hyper::Result<()> {
    let service = service_fn(|request| answer(request, console.clone()));
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(TIME_TO_ASK)
        .max_buf_size(LARGEST_HEAD)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service)
        .await
}

async fn answer(
    request: Request<Incoming>,
    console: Arc<Console>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let Ok(Ok(body)) = timeout(TIME_TO_ASK, Limited::new(body, LARGEST_BODY).collect()).await else {
        return Ok(routes::failure(
            StatusCode::PAYLOAD_TOO_LARGE,
            "a body has up to 4 KiB, and comes within 5 s",
        ));
    };
    let turn =
        if head.uri.path().starts_with(routes::API) { &FOR_THE_PAGE } else { &FOR_THE_REST }.acquire().await;
    let work = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        routes::answer(&console, &Request::from_parts(head, body.to_bytes()))
    });
    Ok(work
        .await
        .unwrap_or_else(|error| routes::failure(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string())))
}
