//! One HTTP/2 connection that makes the calls of RocketMQ's gRPC service.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use duemq_gateway::proto::SERVICE_PATH;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use hyper::HeaderMap;
use hyper::http::uri::{Authority, Scheme, Uri};
use prost::Message;
use rustls::ClientConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_rustls::TlsConnector;

const PREFIX_LEN: usize = 5;
/// How much of one call's replies the server may send before they are read, and how much of all calls'.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 5 << 20;

/// A call that has failed outside its reply: with one of gRPC's own codes, or with its connection.
#[derive(Debug, PartialEq, Eq)]
pub struct CallError {
    /// `None` if the stream or the connection has broken.
    pub grpc_code: Option<u32>,
    pub cause: String,
}

impl From<h2::Error> for CallError {
    fn from(error: h2::Error) -> CallError {
        CallError { grpc_code: None, cause: format!("{error:?}") }
    }
}

#[derive(Clone)]
pub struct Channel {
    sender: SendRequest<Bytes>,
    /// What every call has, such as the client's id.
    pub headers: HeaderMap,
    authority: Authority,
}

/// The replies of one call. Dropping this cancels the call.
pub struct Replies {
    body: RecvStream,
    unread: BytesMut,
    failure: Option<CallError>,
}

/// A message with gRPC's prefix.
pub fn framed(message: &impl Message) -> Bytes {
    let mut bytes = Vec::with_capacity(PREFIX_LEN + message.encoded_len());
    bytes.put_u8(0);
    bytes.put_u32(message.encoded_len() as u32);
    message.encode(&mut bytes).unwrap();
    bytes.into()
}

impl Channel {
    pub async fn connect(address: SocketAddr, tls: Option<Arc<ClientConfig>>) -> io::Result<Channel> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let sender = match tls {
            Some(config) => {
                handshake(TlsConnector::from(config).connect(address.ip().into(), socket).await?).await?
            }
            None => handshake(socket).await?,
        };
        let authority = address.to_string().parse().unwrap();
        let mut channel = Channel { sender, headers: HeaderMap::new(), authority };
        channel.set_header("content-type", "application/grpc");
        channel.set_header("te", "trailers");
        channel.set_header("x-mq-client-id", &format!("tests@{:x}", fastrand::u64(..)));
        Ok(channel)
    }

    pub fn set_header(&mut self, name: &'static str, value: &str) {
        self.headers.insert(name, value.parse().unwrap());
    }

    /// Makes a call whose request is these bytes, prefix and all.
    pub async fn begin(&self, method: &str, request: Bytes) -> Result<Replies, CallError> {
        let (response, mut body) = self.open(method).await?;
        body.send_data(request, true)?;
        Replies::of(response).await
    }

    /// Makes a call whose request is whatever comes from `requests`, and ends with that.
    pub async fn begin_stream(
        &self,
        method: &str,
        mut requests: mpsc::UnboundedReceiver<Bytes>,
    ) -> Result<Replies, CallError> {
        let (response, mut body) = self.open(method).await?;
        tokio::spawn(async move {
            while let Some(bytes) = requests.recv().await {
                body.send_data(bytes, false)?;
            }
            body.send_data(Bytes::new(), true)
        });
        Replies::of(response).await
    }

    async fn open(&self, method: &str) -> Result<(ResponseFuture, SendStream<Bytes>), CallError> {
        let uri = Uri::builder().scheme(Scheme::HTTP).authority(self.authority.clone());
        let uri = uri.path_and_query([SERVICE_PATH, method].concat()).build().unwrap();
        let mut request = hyper::Request::post(uri).body(()).unwrap();
        *request.headers_mut() = self.headers.clone();
        Ok(self.sender.clone().ready().await?.send_request(request, false)?)
    }

    /// Makes a call, and gathers all its replies.
    pub async fn call_for_all<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<Vec<R>, CallError> {
        let mut replies = self.begin(method, framed(request)).await?;
        let mut all = Vec::new();
        while let Some(reply) = replies.next().await? {
            all.push(reply);
        }
        Ok(all)
    }

    /// Makes a call that has one reply.
    pub async fn call<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<R, CallError> {
        let mut replies = self.call_for_all(method, request).await?;
        assert_eq!(replies.len(), 1);
        Ok(replies.remove(0))
    }
}

impl Replies {
    async fn of(response: ResponseFuture) -> Result<Replies, CallError> {
        let (head, body) = response.await?.into_parts();
        Ok(Replies { body, unread: BytesMut::new(), failure: failure_in(&head.headers) })
    }

    /// `None` when the call has ended well.
    pub async fn next<R: Message + Default>(&mut self) -> Result<Option<R>, CallError> {
        loop {
            let len = self.unread.get(1..PREFIX_LEN).map(|mut prefix| prefix.get_u32() as usize);
            if let Some(len) = len.filter(|len| PREFIX_LEN + len <= self.unread.len()) {
                self.unread.advance(PREFIX_LEN);
                return Ok(Some(R::decode(self.unread.split_to(len).freeze()).unwrap()));
            }
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            let Some(data) = self.body.data().await.transpose()? else {
                return self.body.trailers().await?.as_ref().and_then(failure_in).map_or(Ok(None), Err);
            };
            self.body.flow_control().release_capacity(data.len())?;
            self.unread.extend_from_slice(&data);
        }
    }
}

fn failure_in(headers: &HeaderMap) -> Option<CallError> {
    let text = |name| Some(headers.get(name)?.to_str().unwrap());
    let code = text("grpc-status").filter(|&code| code != "0")?;
    let cause = text("grpc-message").unwrap_or_default().replace("%20", " ");
    Some(CallError { grpc_code: Some(code.parse().unwrap()), cause })
}

async fn handshake(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<SendRequest<Bytes>> {
    let mut builder = h2::client::Builder::new();
    builder.initial_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
    let (sender, connection) = builder.handshake(socket).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender)
}
