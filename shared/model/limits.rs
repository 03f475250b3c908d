//! The limits that users can meet. `docs/limits.md` lists them.

use std::time::Duration;

use crate::units::{KIB, MIB};

/// Levels in the table.
pub const LEVELS: usize = 64;
/// The longest delay of a level or a timer: a hundred years.
pub const MAX_DELAY: Duration = Duration::from_secs(36_500 * 86_400);

/// Topics that are paused or throttled, or still draining after that.
pub const BRAKED_TOPICS: u8 = 128;
/// Pending messages under one key that are listed, cancelled or moved in one step.
pub const MESSAGES_PER_KEY: usize = 50_000;

/// Bytes in a topic's name.
pub const TOPIC_NAME: usize = 127;
/// Bytes in a group's name.
pub const GROUP_NAME: usize = 255;
/// Bytes in a client's id.
pub const CLIENT_ID: usize = 1024;
/// Topics on one broker.
pub const TOPICS: usize = 20_000;
/// The highest quota of messages or bytes.
pub const QUOTA: u64 = 1 << 50;
/// Queues of all topics together.
pub const QUEUES: usize = 250_000;
/// Queues of one topic.
pub const QUEUES_PER_TOPIC: u16 = 1024;
/// Pairs of a consumer group and a queue that have a stored offset.
pub const CONSUMER_OFFSETS: usize = 500_000;
/// Bytes that the offset history of all groups takes in a snapshot. Beyond this, the oldest is forgotten.
pub const OFFSET_HISTORY_BYTES: usize = 4 * MIB as usize;
/// Groups that one heartbeat names.
pub const GROUPS_PER_HEARTBEAT: usize = 4096;
/// Memory for all consumers together, with their subscriptions. Producers have as much again.
pub const MEMBERSHIP_BYTES: usize = 128 * MIB as usize;
/// Consumer groups on one broker.
pub const GROUPS: usize = 20_000;
/// Tags in one subscription.
pub const TAGS_PER_FILTER: usize = 256;
/// Pairs of a group and a topic whose tag filter the store keeps. Any others are known from the next
/// heartbeat on.
pub const STORED_TAG_FILTERS: usize = 8192;
/// Pairs of a group and a topic whose SQL filter the store keeps.
pub const STORED_SQL_FILTERS: usize = 1024;
/// Bytes in an SQL filter.
pub const SQL_FILTER: usize = 16 * KIB as usize;
/// Levels of nesting in an SQL filter.
pub const SQL_DEPTH: usize = 64;
/// Messages in one batch send.
pub const MESSAGES_PER_BATCH: usize = 10_000;
/// Transactions that are neither committed nor rolled back.
pub const OPEN_TRANSACTIONS: usize = 100_000;
/// Requests that were passed on to a client and await its response.
pub const RELAYED_REQUESTS: usize = 16_384;
/// How long ingest waits for its gateway to take a request to other brokers. Clients give a send 3 s.
pub const HAND_OVER_TIME: Duration = Duration::from_millis(2500);
/// Messages that one query by key returns.
pub const MESSAGES_PER_QUERY: usize = 64;
/// A cancel that stops retries ends the leases of so many of its key's latest messages.
pub const LEASES_STOPPED_PER_KEY: usize = 256;
/// Bytes in a send-once key, and in the key that a transaction cancels, replaces or moves.
pub const KEPT_KEY: usize = 256;
/// Bytes in the key of a query.
pub const QUERIED_KEY: usize = 1024;
/// Topics or groups that one request of an admin tool sets.
pub const CONFIGS_PER_REQUEST: usize = 1024;
/// Pairs of a group and a topic whose rates are kept for admin tools.
pub const METERED_SUBSCRIPTIONS: usize = 65_536;
/// Queues that one admin report lists.
pub const QUEUES_PER_REPORT: usize = 50_000;

/// Bytes in a frame. Java clients drop the connection on a larger one, so responses stay below this too.
pub const FRAME: usize = 16 * MIB as usize;
/// A frame up to this size is read and refused with the cause. A larger one is taken for garbage.
pub const SKIPPED_FRAME: usize = 64 * MIB as usize;
/// Bytes in a frame's header.
pub const FRAME_HEADER: usize = 512 * KIB as usize;
/// Fields in a frame's header.
pub const FIELDS: usize = 256;
/// Bytes in the body of any request but a send, and of a client's response that is passed on.
pub const REQUEST_BODY: usize = 2 * MIB as usize;
/// The highest `maxMessageSize`: one such body and its properties fit in a pull's response.
pub const BODY: usize = 15 * MIB as usize;
/// Bytes in a message's properties. Their length is a signed 16-bit number, and delivery adds some of its
/// own.
pub const PROPERTIES: usize = i16::MAX as usize - 1024;

/// Messages that one pull returns.
pub const MESSAGES_PER_PULL: usize = 128;
/// Bytes after which a pull takes no further message.
pub const BYTES_PER_PULL: usize = 256 * KIB as usize;
/// Index entries that one filtered pull looks at.
pub const ENTRIES_EXAMINED_PER_PULL: u64 = 4096;
/// How long a pull may wait for a message.
pub const MAX_HOLD: Duration = Duration::from_secs(60);
/// Requests that wait for something, on all connections together.
pub const WAITING_REQUESTS: usize = 262_144;
/// Requests that wait for something, on one connection.
pub const WAITING_REQUESTS_PER_CONNECTION: usize = 16_384;

/// Messages that one receive leases.
pub const MESSAGES_PER_RECEIVE: usize = 128;
/// Leases of all groups that are not settled, with the messages that wait for an earlier one of their key.
pub const OPEN_LEASES: usize = 1 << 20;
/// The same for one group in one queue.
pub const OPEN_LEASES_PER_QUEUE: usize = 1 << 18;
/// A group may have this many in each queue even beyond `OPEN_LEASES`, so that no other group can stop it.
pub const GUARANTEED_LEASES_PER_QUEUE: usize = 4;
/// Consumers with open leases whose names are kept.
pub const LEASE_HOLDERS: usize = 16_384;
/// Bytes that are kept of such a name.
pub const LEASE_HOLDER_NAME: usize = 128;
/// Different filters and queues with which one group's receives wait on one topic.
pub const SUBSCRIPTIONS_PER_GROUP_AND_TOPIC: usize = 2048;
/// Pairs of a group and a topic that are set to POP.
pub const POP_MODES: usize = 65_536;
/// Leases that one request acknowledges, extends or gives up.
pub const HANDLES_PER_REQUEST: usize = 1024;
/// The longest that a lease is given or extended for at a time.
pub const MAX_LEASE: Duration = Duration::from_secs(12 * 3600);

/// A connection with this much unsent is neither read nor served until it catches up.
pub const UNSENT_PER_CONNECTION: usize = 4 * MIB as usize;
/// A connection that is silent for this long is closed.
pub const CONNECTION_IDLE: Duration = Duration::from_secs(120);

/// Addresses that a broker has had, and whose message ids it still knows.
pub const ID_ADDRESSES: usize = 1024;

/// Bytes in a file that an operator writes.
pub const CONFIG_FILE: u64 = MIB;
