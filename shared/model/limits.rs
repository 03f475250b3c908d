//! The limits that users can meet. `docs/reference.md` lists them.

use std::time::Duration;

use crate::units::{KIB, MIB};

pub const LEVELS: usize = 64;
pub const MAX_DELAY: Duration = Duration::from_secs(36_500 * 86_400);

/// Topics that are paused or throttled, or still draining after that.
pub const BRAKED_TOPICS: u8 = 128;
/// Pending messages under one key that are listed, cancelled or moved in one step.
pub const MESSAGES_PER_KEY: usize = 50_000;

pub const TOPIC_NAME: usize = 127;
pub const GROUP_NAME: usize = 255;
pub const CLIENT_ID: usize = 1024;
pub const TOPICS: usize = 20_000;
pub const QUEUES: usize = 250_000;
pub const QUEUES_PER_TOPIC: u16 = 1024;
/// Pairs of a consumer group and a queue that have a stored offset.
pub const CONSUMER_OFFSETS: usize = 500_000;
/// What all groups' stints take in a snapshot. Beyond it, the oldest are forgotten.
pub const OFFSET_HISTORY_BYTES: usize = 4 * MIB as usize;
pub const GROUPS_PER_HEARTBEAT: usize = 4096;
/// Of all consumers together, with their subscriptions. Producers have as much again.
pub const MEMBERSHIP_BYTES: usize = 128 * MIB as usize;
pub const GROUPS: usize = 20_000;
pub const TAGS_PER_FILTER: usize = 256;
/// Pairs of a group and a topic whose filter the store keeps. Any others are known from the next heartbeat on.
pub const STORED_TAG_FILTERS: usize = 8192;
pub const STORED_SQL_FILTERS: usize = 1024;
pub const SQL_FILTER: usize = 16 * KIB as usize;
pub const SQL_DEPTH: usize = 64;
pub const MESSAGES_PER_BATCH: usize = 10_000;
pub const OPEN_TRANSACTIONS: usize = 100_000;
/// Requests that were passed on to a client and await its answer.
pub const RELAYED_REQUESTS: usize = 16_384;
pub const MESSAGES_PER_QUERY: usize = 64;
pub const QUERIED_KEY: usize = 1024;
pub const QUEUES_PER_REPORT: usize = 50_000;

/// Java clients drop the connection on a larger frame, so replies stay below it as well.
pub const FRAME: usize = 16 * MIB as usize;
/// A frame up to this size is read and refused with the cause. A larger one is taken for garbage.
pub const SKIPPED_FRAME: usize = 64 * MIB as usize;
pub const FRAME_HEADER: usize = 512 * KIB as usize;
pub const FIELDS: usize = 256;
/// Of any request but a send, and a client's answer that is passed on.
pub const REQUEST_BODY: usize = 2 * MIB as usize;
/// The highest `maxMessageSize`: one such body and its properties fit in a pull reply.
pub const BODY: usize = 15 * MIB as usize;
/// A record's properties have a signed 16-bit length, and delivery adds some of its own.
pub const PROPERTIES: usize = i16::MAX as usize - 1024;

pub const MESSAGES_PER_PULL: usize = 128;
pub const BYTES_PER_PULL: usize = 256 * KIB as usize;
pub const ENTRIES_EXAMINED_PER_PULL: u64 = 4096;
pub const MAX_HOLD: Duration = Duration::from_secs(60);
pub const WAITING_REQUESTS: usize = 262_144;
pub const WAITING_REQUESTS_PER_CONNECTION: usize = 16_384;

/// A connection with this much unsent is neither read nor served until it catches up.
pub const UNSENT_PER_CONNECTION: usize = 4 * MIB as usize;
pub const CONNECTION_IDLE: Duration = Duration::from_secs(120);

pub const CONFIG_FILE: u64 = MIB;
