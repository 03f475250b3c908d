//! The gateway's own limits. `docs/grpc.md` and `docs/http.md` list them.

use std::time::Duration;

use duemq_model::limits as broker;
use duemq_model::units::KIB;

/// Calls that are under way on one connection. A client queues any more.
pub const CALLS_PER_CONNECTION: u32 = 1024;
/// Bytes in the headers of a call.
pub const HEADERS: u32 = 8 * KIB as u32;
/// Bytes in a send. The rest of a frame is for the gateway's own header.
pub const SEND_REQUEST: usize = broker::FRAME - 512 * KIB as usize;
/// Bytes in any other request, and in one command of a telemetry stream.
pub const OTHER_REQUEST: usize = 256 * KIB as usize;
/// Addresses in the endpoints that a client names.
pub const ADDRESSES: usize = 16;
/// Bytes in the host of such an address.
pub const HOST: usize = 255;
/// Topics that one producer is asked about the transactions of.
pub const TOPICS_PER_PRODUCER: usize = 1024;
/// Leases that are renewed for push consumers, all together.
pub const RENEWED_LEASES: usize = 100_000;
/// A push consumer's lease is renewed for this long at most.
pub const RENEWAL: Duration = Duration::from_secs(3 * 3600);

/// Bytes in the request line and the headers of HTTP/1.1.
pub const HTTP1_HEAD: usize = 16 * KIB as usize;
/// Messages in one send over HTTP.
pub const MESSAGES_PER_POST: usize = 1000;
/// Keys of one such message.
pub const KEYS: usize = 128;
/// Bytes in an idempotency key. The broker's limit has room for a batch's number after it.
pub const IDEMPOTENCY_KEY: usize = 250;
const _: () = assert!(IDEMPOTENCY_KEY + 1 + MESSAGES_PER_POST.ilog10() as usize <= broker::KEPT_KEY);
/// Pending messages on one page of a listing.
pub const TIMERS_PER_PAGE: usize = 1000;
/// How long one page or one count may take.
pub const LISTING_TIME: Duration = Duration::from_secs(25);

// RocketMQ's proxy has the same four.
/// Properties of one message.
pub const USER_PROPERTIES: usize = 128;
/// Bytes in those, with the tag and the keys.
pub const PROPERTY_BYTES: usize = 16 * KIB as usize;
/// Bytes in a message group.
pub const MESSAGE_GROUP: usize = 63;
/// How long a transaction may put off its first check.
pub const FIRST_CHECK: Duration = Duration::from_secs(3600);

/// Bytes in a message's id, in its host and in its trace context.
pub const SYSTEM_TEXT: usize = 1024;
/// Bytes of a message that are not its body, as it is sent.
pub const MESSAGE_WITHOUT_BODY: usize = 64 * KIB as usize;
const _: () = assert!(2 * PROPERTY_BYTES < MESSAGE_WITHOUT_BODY);
const _: () = assert!(PROPERTY_BYTES + 8 * SYSTEM_TEXT < broker::PROPERTIES);
