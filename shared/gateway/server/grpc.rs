//! From an HTTP request to the handler of its call, and back.

use std::sync::{Arc, Mutex};
use std::vec;

use bytes::Bytes;
use duemq_model::metrics::Counter;
use duemq_model::units::KIB;
use futures_util::future::{BoxFuture, Ready, ready};
use futures_util::stream::{self, BoxStream};
use hyper::Version;
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use tonic::server::{Grpc, ServerStreamingService, StreamingService};
use tonic::{Status, Streaming};

use super::TLS_ONLY;
use super::bodies::{CallResources, RequestBody, reply_body};
use super::codec::BytesCodec;
use super::connection::Connection;
use crate::call::Call;
use crate::lock;
use crate::proto::{SERVICE_PATH, code};
use crate::refusal::Refusal;
use crate::service::{Gateway, Method};

/// About what a call takes besides its request and its reply: its task, its headers and its stream.
pub const CALL_BYTES: usize = 8 * KIB as usize;

pub type HttpResponse = hyper::Response<tonic::body::Body>;

/// Only HTTP/2 counts, which a browser never speaks without TLS. So no web page gets round the checks of the
/// HTTP API by calling gRPC.
pub fn is_grpc(request: &hyper::Request<Incoming>) -> bool {
    let has_grpc_type = || {
        request
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
    };
    request.version() == Version::HTTP_2
        && (request.uri().path().starts_with(SERVICE_PATH) || has_grpc_type())
}

/// `lacks_tls` says that the connection has no TLS although the broker enforces it.
pub async fn respond(
    gateway: Arc<Gateway>,
    connection: Arc<Connection>,
    lacks_tls: bool,
    request: hyper::Request<Incoming>,
) -> HttpResponse {
    let open = connection.begin_call();
    gateway.reporter.metrics.add(Counter::GatewayCalls, 1);
    let method = request.uri().path().strip_prefix(SERVICE_PATH).map_or(Method::Unknown, Method::named);
    let admitted = match method {
        Method::Unknown => Err(Refusal::new(
            code::NOT_IMPLEMENTED,
            format!("duemq does not serve {:?}", request.uri().path()),
        )),
        _ => connection
            .memory
            .reserve(CALL_BYTES + request.headers().values().map(|value| value.len()).sum::<usize>()),
    };
    let overhead = match admitted {
        Ok(reservation) => reservation,
        Err(refusal) => {
            gateway.note_refusal(&connection, method, &refusal);
            return refusal.grpc_status().into_http();
        }
    };
    let call = if lacks_tls {
        Err(Refusal::new(code::FORBIDDEN, TLS_ONLY))
    } else {
        Call::read(connection.clone(), request.headers())
    };
    let is_stream = method == Method::Telemetry;
    let resources = Arc::new(CallResources {
        transfer: Mutex::new((!is_stream).then(|| connection.begin_transfer())),
        gateway,
        connection,
        method,
        buffers: Mutex::new(None),
        _overhead: overhead,
        _open: open,
    });
    let request = request.map(|body| RequestBody::new(body, resources.clone()));
    let handler = Handler { resources: resources.clone(), call: Some(call) };
    let mut grpc = Grpc::new(BytesCodec).max_decoding_message_size(method.max_request_len());
    // On the wire, a single reply is a stream of one.
    let response = match is_stream {
        true => grpc.streaming(handler, request).await,
        false => grpc.server_streaming(handler, request).await,
    };
    response.map(|body| reply_body(body, resources))
}

/// Is called once, with the call's request.
struct Handler {
    resources: Arc<CallResources>,
    call: Option<Result<Call, Refusal>>,
}

impl Handler {
    fn take(&mut self) -> (Arc<CallResources>, Result<Call, Refusal>) {
        (self.resources.clone(), self.call.take().expect("tonic calls a handler once"))
    }
}

impl ServerStreamingService<Bytes> for Handler {
    type Response = Bytes;
    type ResponseStream = stream::Iter<vec::IntoIter<Result<Bytes, Status>>>;
    type Future = BoxFuture<'static, Result<tonic::Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: tonic::Request<Bytes>) -> Self::Future {
        let (resources, call) = self.take();
        let request = request.into_inner();
        *lock(&resources.transfer) = None;
        Box::pin(async move {
            let CallResources { gateway, connection, method, .. } = &*resources;
            let replies = gateway.answer(connection, *method, call, request).await;
            *lock(&resources.buffers) = Some(connection.memory.count(replies.iter().map(Bytes::len).sum()));
            *lock(&resources.transfer) = Some(connection.begin_transfer());
            Ok(stream::iter(Vec::from_iter(replies.into_iter().map(Ok))).into())
        })
    }
}

impl StreamingService<Bytes> for Handler {
    type Response = Bytes;
    type ResponseStream = BoxStream<'static, Result<Bytes, Status>>;
    type Future = Ready<Result<tonic::Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: tonic::Request<Streaming<Bytes>>) -> Self::Future {
        let (resources, call) = self.take();
        let CallResources { gateway, connection, method, .. } = &*resources;
        ready(match call {
            Ok(call) => Ok(gateway.open_telemetry(call, request.into_inner()).into()),
            Err(refusal) => {
                gateway.note_refusal(connection, *method, &refusal);
                Err(refusal.grpc_status())
            }
        })
    }
}
