//! Reads the connections in turn and cuts what arrives into requests.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use duemq_host::config::TlsMode;
use duemq_model::units::KIB;
use duemq_model::{limits, properties};
use duemq_remoting::bodies::is_cpp;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Extent, Kind};
use duemq_remoting::{Frame, Malformed, Refusal};
use rustc_hash::FxHashSet;

use super::is_send;
use crate::broker::Broker;
use crate::net::{Caller, ClientId, SHORT_RATION};

const READ_SIZE: usize = 256 * KIB as usize;
/// A round ends after this much. Then no release waits for long, and the first senders have their answers while the rest are read.
const BYTES_PER_ROUND: usize = 32 * KIB as usize;

/// The same for requests that are short and take long, and for handshakes.
const TIME_PER_ROUND: Duration = Duration::from_micros(500);
/// The sends of one read get this much more, as they are cheaper together. Only unusual ones use it up.
const OVERTIME_FOR_SENDS: Duration = Duration::from_millis(2);

pub struct Readers {
    /// The connections with something to read or handle, in the order of their turns. Those that have
    /// made a request before are in the first line, so that a crowd of strangers does not keep them waiting.
    turns: [VecDeque<ClientId>; 2],
    queued: FxHashSet<ClientId>,
    /// Those whose next request is a send, while the dirty budget has no room.
    awaiting_room: FxHashSet<ClientId>,
    /// Those that have not read their answers, or have a long request under way.
    congested: FxHashSet<ClientId>,
    scratch: Vec<u8>,
}

/// Why no more requests were taken from a connection.
#[derive(PartialEq)]
enum Pause {
    Incomplete,
    NoRoom,
    Congested,
    TimeIsUp,
}

impl Default for Readers {
    fn default() -> Readers {
        let (turns, queued, awaiting_room, congested) = Default::default();
        Readers { turns, queued, awaiting_room, congested, scratch: vec![0; READ_SIZE] }
    }
}

impl Readers {
    pub fn add(&mut self, id: ClientId, is_known: bool) {
        if !self.awaiting_room.contains(&id) && !self.congested.contains(&id) && self.queued.insert(id) {
            self.turns[usize::from(!is_known)].push_back(id);
        }
    }

    pub fn has_work(&self, broker: &Broker) -> bool {
        !self.queued.is_empty()
            || (!self.awaiting_room.is_empty() && broker.has_room_for_sends())
            || self.congested.iter().any(|&id| !broker.clients.holds_back_requests(id))
    }

    pub fn serve(&mut self, broker: &mut Broker) {
        let mut resumed: Vec<_> =
            self.congested.extract_if(|&id| !broker.clients.holds_back_requests(id)).collect();
        if broker.has_room_for_sends() {
            resumed.extend(self.awaiting_room.drain());
            // Nobody is always last in line.
            fastrand::shuffle(&mut resumed);
        }
        resumed.into_iter().for_each(|id| self.add(id, true));
        (0..self.turns.len()).for_each(|line| self.serve_line(broker, line));
    }

    fn serve_line(&mut self, broker: &mut Broker, line: usize) {
        let (mut bytes, until) = (0, Instant::now() + TIME_PER_ROUND);
        for _ in 0..self.turns[line].len() {
            let Some(id) =
                self.turns[line].pop_front_if(|_| bytes < BYTES_PER_ROUND && Instant::now() < until)
            else {
                break;
            };
            self.queued.remove(&id);
            match self.serve_one(broker, id, until) {
                Ok(Some(read)) => bytes += read,
                Ok(None) => broker.clients.close(id),
                Err(malformed) => {
                    if let Some(connection) = broker.clients.get(id) {
                        let text =
                            format_args!("closed the connection from {}: {malformed}", connection.peer);
                        broker.complaints.warn("malformed frames", text);
                    }
                    broker.clients.close(id);
                }
            }
        }
    }

    /// Returns how much it read, or `None` if the connection has ended.
    fn serve_one(
        &mut self,
        broker: &mut Broker,
        id: ClientId,
        until: Instant,
    ) -> Result<Option<usize>, Malformed> {
        let Some(connection) = broker.clients.get(id) else { return Ok(None) };
        let mut unread = std::mem::take(&mut connection.unread);
        let is_whole = |extent: Extent| extent.end <= unread.len();
        let mut fresh = &[][..];
        if connection.readable && !Extent::of(&unread)?.is_some_and(is_whole) {
            let read = match connection.read(&mut self.scratch) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    return Err(Malformed(format!("TLS failed: {error}")));
                }
                Err(_) => return Ok(None),
                Ok(read) => read,
            };
            let skipped = read.min(connection.to_skip);
            connection.to_skip -= skipped;
            fresh = &self.scratch[skipped..read];
        }
        let now = Instant::now();
        connection.last_heard = now;
        // A due time counts from no earlier than the moment its message arrived.
        broker.read_clock();
        let len = unread.len() + fresh.len();
        let (used, pause) = if unread.is_empty() {
            let (used, pause) = take_requests(broker, id, fresh, until)?;
            unread.extend_from_slice(&fresh[used..]);
            (used, pause)
        } else {
            unread.extend_from_slice(fresh);
            let (used, pause) = take_requests(broker, id, &unread, until)?;
            unread.drain(..used);
            (used, pause)
        };
        let Some(connection) = broker.clients.get(id) else { return Ok(None) };
        if connection.to_skip > 0 {
            unread = Vec::new();
        }
        let is_unfinished =
            !unread.is_empty() || connection.to_skip > 0 || connection.transport.is_handshaking();
        connection.unfinished_since = (pause == Pause::Incomplete && is_unfinished)
            .then(|| connection.unfinished_since.filter(|_| used == 0).unwrap_or(now));
        connection.unread = unread;
        match pause {
            Pause::NoRoom => drop(self.awaiting_room.insert(id)),
            Pause::Congested => drop(self.congested.insert(id)),
            Pause::Incomplete if !connection.readable => {}
            Pause::Incomplete | Pause::TimeIsUp => self.add(id, connection.is_known),
        }
        broker.clients.recount(id);
        // TLS has things of its own to say.
        broker.clients.mark_writable(id);
        Ok(Some(len.min(READ_SIZE)))
    }
}

/// Handles the whole frames at the start of `input`, and says how many bytes they were.
fn take_requests(
    broker: &mut Broker,
    id: ClientId,
    input: &[u8],
    until: Instant,
) -> Result<(usize, Pause), Malformed> {
    let mut used = 0;
    loop {
        let rest = &input[used..];
        // Such a frame is refused as soon as its header is there, and the rest of it is never kept.
        let is_too_large = |extent: &Extent| {
            extent.end > limits::FRAME
                || (extent.end > rest.len().max(SHORT_RATION) && broker.clients.is_short_of_memory())
        };
        let has_enough =
            |extent: &Extent| rest.len() >= if is_too_large(extent) { extent.header_end } else { extent.end };
        let Some(extent) = Extent::of(rest)?.filter(has_enough) else { return Ok((used, Pause::Incomplete)) };
        if broker.clients.holds_back_requests(id) {
            return Ok((used, Pause::Congested));
        }
        let frame = Frame::decode(rest, extent)?;
        let (caller, is_send) = (Caller::of(id, &frame), is_send(frame.code));
        let Some(connection) = broker.clients.get(id) else { return Ok((used, Pause::Incomplete)) };
        (connection.encoding, connection.to_skip) = (frame.encoding, extent.end.saturating_sub(rest.len()));
        connection.is_cpp = is_cpp(&frame.language);
        let (size, most) = (extent.end - extent.header_end, broker.config.max_body);
        let refusal = if extent.end > limits::FRAME {
            Some((
                result::ILLEGAL_MESSAGE,
                format!("a body of {size} bytes is larger than a frame holds, and maxMessageSize is {most}"),
            ))
        } else if connection.to_skip > 0 {
            Some((
                result::BUSY,
                format!(
                    "the broker is near maxBufferedBytes, and has no room now for a body of {size} bytes"
                ),
            ))
        } else if broker.config.security.tls.mode == TlsMode::Enforcing && !connection.transport.is_tls() {
            Some((
                result::NO_PERMISSION,
                "the broker takes requests over TLS only (tls.server.mode=enforcing)".into(),
            ))
        } else if connection.is_surplus {
            Some((result::BUSY, broker.clients.crowded()))
        } else if frame.has_invalid_text && frame.kind != Kind::Reply {
            Some((if is_send { result::ILLEGAL_MESSAGE } else { result::ERROR }, invalid_text(&frame)))
        } else {
            broker.refusal_for_replicas(frame.code).map(|cause| (result::UNAVAILABLE, cause))
        };
        if let Some((code, cause)) = refusal {
            broker.refuse_frame(caller, &frame, &Refusal::new(code, cause));
        } else if (is_send || matches!(frame.code, request::SEND_BACK | request::IMPORT))
            && !broker.has_room_for_sends()
        {
            return Ok((used, Pause::NoRoom));
        } else if frame.kind == Kind::Reply {
            broker.relay_answer(id, &frame);
        } else {
            broker.handle(caller, &frame);
        }
        used += extent.end.min(rest.len());
        let overtime =
            if is_send && frame.code != request::SEND_BATCH { OVERTIME_FOR_SENDS } else { Duration::ZERO };
        if used < input.len() && Instant::now() >= until + overtime {
            return Ok((used, Pause::TimeIsUp));
        }
    }
}

/// Names the field, or the message's property, whose text is not UTF-8.
fn invalid_text(frame: &Frame) -> String {
    let is_invalid = |(name, value): &(&str, &str)| {
        name.contains(char::REPLACEMENT_CHARACTER) || value.contains(char::REPLACEMENT_CHARACTER)
    };
    let place = match frame.fields().find(is_invalid) {
        Some(("i" | "properties", text)) => match properties::pairs(text).find(is_invalid) {
            Some((name, _)) => format!("the message's property {name:?}"),
            None => "a property of the message".into(),
        },
        Some((name, _)) => format!("the field {name:?}"),
        None => "the request's header".into(),
    };
    format!("{place} is not UTF-8: convert keys, tags and other text from GBK or the like before sending")
}
