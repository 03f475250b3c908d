//! From a request that is not gRPC to the HTTP API and back, within the connection's memory and time.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use duemq_model::metrics::Counter;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Version};

use super::connection::{Connection, OpenCall, Transfer};
use super::grpc::{CALL_BYTES, HttpResponse};
use crate::http::{Api, Problem, ProblemCode};
use crate::limits;
use crate::memory::Reservation;

/// A response's body, which counts against its connection until the socket has taken it.
struct Unsent {
    data: Bytes,
    _memory: Reservation,
    _transfer: Transfer,
    _open: OpenCall,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

pub async fn respond(
    api: Arc<Api>,
    connection: Arc<Connection>,
    has_tls: bool,
    request: hyper::Request<Incoming>,
) -> HttpResponse {
    let open = connection.begin_call();
    let reporter = &api.gateway.reporter;
    reporter.metrics.add(Counter::GatewayCalls, 1);
    let (head, body) = request.into_parts();
    let (method, uri) = (head.method.clone(), head.uri.clone());
    let is_send = method == Method::PUT || (method == Method::POST && uri.path().ends_with("/messages"));
    let max_len = if is_send { limits::SEND_REQUEST } else { limits::OTHER_REQUEST };

    // The body is read before anything is refused, so that the connection can serve the next request.
    let response = match read_body(&connection, body, max_len).await {
        Ok((body, _memory)) => api.answer(&connection, has_tls, hyper::Request::from_parts(head, body)).await,
        Err(problem) => refuse_unread(&head, problem),
    };
    if let Some(problem) = response.extensions().get::<Problem>() {
        reporter.metrics.add(Counter::GatewayRefusals, 1);
        if problem.is_gateways_own {
            reporter.metrics.add(Counter::RefusedSends, is_send.into());
            let path = uri.path();
            let path = &path[..path.floor_char_boundary(limits::SYSTEM_TEXT)];
            let text =
                format_args!("refused {method} {path:?} from {}: {:?}", connection.peer, problem.detail);
            reporter.warn("refused calls", text);
        }
    }

    let (head, body) = response.into_parts();
    let data = body.collect().await.expect("the API's responses are in memory").to_bytes();
    let unsent = Unsent {
        _memory: connection.memory.count(data.len()),
        _transfer: connection.begin_transfer(),
        _open: open,
        data,
    };
    hyper::Response::from_parts(head, tonic::body::Body::new(Full::new(Bytes::from_owner(unsent))))
}

/// Reads a whole body. The reservations are for that, and for the call's own needs.
async fn read_body(
    connection: &Arc<Connection>,
    mut body: Incoming,
    max_len: usize,
) -> Result<(Bytes, Vec<Reservation>), Problem> {
    let _transfer = connection.begin_transfer();
    let mut memory = vec![connection.memory.reserve(CALL_BYTES + limits::HTTP1_HEAD)?];
    let mut data = Vec::new();
    let mut make_room = |data: &mut Vec<u8>, more: usize| {
        let needed = data.len().saturating_add(more);
        if needed > max_len {
            let detail = format!("the body of this request has up to {max_len} bytes");
            return Err(Problem::new(ProblemCode::TooLarge, detail));
        }
        if needed > data.capacity() {
            let capacity = needed.max(2 * data.capacity()).min(max_len);
            memory.truncate(1);
            memory.push(connection.memory.reserve(capacity)?);
            data.reserve_exact(capacity - data.len());
        }
        Ok(())
    };
    make_room(&mut data, body.size_hint().lower() as usize)?;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Problem::invalid(format!("the body cannot be read: {error}")))?;
        if let Some(piece) = frame.data_ref() {
            make_room(&mut data, piece.len())?;
            data.extend_from_slice(piece);
        }
    }
    Ok((data.into(), memory))
}

/// Over HTTP/1.1, the rest of the body stands between this request and the next.
fn refuse_unread(head: &Parts, problem: Problem) -> Response {
    let mut response = problem.into_response();
    if head.version != Version::HTTP_2 {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
