//! The bodies of a call, wrapped so that their memory and their time count against the connection.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use tonic::Status;
use tonic::codec::HEADER_SIZE;

use super::connection::{Connection, OpenCall, Transfer};
use crate::lock;
use crate::memory::Reservation;
use crate::proto::code;
use crate::refusal::Refusal;
use crate::service::{Gateway, Method};

/// What one call holds. It lives until the call has ended and the socket has taken all of its reply.
pub struct CallResources {
    pub gateway: Arc<Gateway>,
    pub connection: Arc<Connection>,
    pub method: Method,
    /// The call's buffers: for its request, and then for its reply.
    pub buffers: Mutex<Option<Reservation>>,
    /// The request while it is awaited, and then the reply while the client reads it.
    pub transfer: Mutex<Option<Transfer>>,
    pub _overhead: Reservation,
    pub _open: OpenCall,
}

/// A request's body. It reserves the memory for each message before tonic allocates that.
pub struct RequestBody {
    body: Incoming,
    call: Arc<CallResources>,
    /// As much of the next message's prefix as has come: a flag, and a length.
    prefix: Vec<u8>,
    /// What is still to come of the present message.
    missing: usize,
}

impl RequestBody {
    pub fn new(body: Incoming, call: Arc<CallResources>) -> RequestBody {
        RequestBody { body, call, prefix: Vec::new(), missing: 0 }
    }

    fn follow(&mut self, mut data: &[u8]) -> Result<(), Refusal> {
        while !data.is_empty() {
            if self.missing > 0 {
                let len = self.missing.min(data.len());
                self.missing -= len;
                data = &data[len..];
                continue;
            }
            let (start, rest) = data.split_at(data.len().min(HEADER_SIZE - self.prefix.len()));
            self.prefix.extend_from_slice(start);
            data = rest;
            if let [_is_compressed, a, b, c, d] = self.prefix[..] {
                self.prefix.clear();
                self.missing = u32::from_be_bytes([a, b, c, d]) as usize;
                self.make_room(self.missing)?;
            }
        }
        Ok(())
    }

    /// A stream's buffer keeps its largest size, and so does the reservation.
    fn make_room(&self, len: usize) -> Result<(), Refusal> {
        let max = self.call.method.max_request_len();
        if len > max {
            let cause = format!("the request has {len} bytes, and the limit for this call is {max}");
            return Err(Refusal::new(code::BODY_TOO_LARGE, cause));
        }
        let mut buffers = lock(&self.call.buffers);
        if buffers.as_ref().is_none_or(|reserved| reserved.bytes() < len) {
            *buffers = Some(self.call.connection.memory.reserve(len)?);
        }
        Ok(())
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = match ready!(Pin::new(&mut self.body).poll_frame(context)) {
            Some(Ok(frame)) => frame,
            Some(Err(error)) => return Poll::Ready(Some(Err(Status::cancelled(error.to_string())))),
            None => return Poll::Ready(None),
        };
        if let Err(refusal) = self.follow(frame.data_ref().map_or(&[], |data| data)) {
            let CallResources { gateway, connection, method, .. } = &*self.call;
            gateway.note_refusal(connection, *method, &refusal);
            return Poll::Ready(Some(Err(refusal.grpc_status())));
        }
        Poll::Ready(Some(Ok(frame)))
    }
}

/// A piece of a reply that HTTP/2 has not written yet.
struct Unsent {
    data: Bytes,
    _call: Arc<CallResources>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

/// A reply's body, each piece of which keeps the call's resources until it is written.
pub fn reply_body(body: tonic::body::Body, call: Arc<CallResources>) -> tonic::body::Body {
    // tonic ends a call that has failed with the headers alone.
    if body.is_end_stream() {
        return body;
    }
    let keep_call = move |frame: Frame<Bytes>| {
        frame.map_data(|data| Bytes::from_owner(Unsent { data, _call: call.clone() }))
    };
    tonic::body::Body::new(body.map_frame(keep_call))
}
