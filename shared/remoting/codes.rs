//! The numbers that name requests and results.

/// In the response to a send that repeats a send-once key, the field with the first message's id.
pub const REPEAT_OF: &str = "repeatOf";

/// The codes of requests. Those that RocketMQ has too have its numbers.
pub mod request {
    pub const SEND: i32 = 10;
    pub const PULL: i32 = 11;
    pub const QUERY: i32 = 12;
    pub const READ_OFFSET: i32 = 14;
    pub const COMMIT_OFFSET: i32 = 15;
    pub const UPDATE_TOPIC: i32 = 17;
    pub const UPDATE_TOPICS: i32 = 18;
    pub const ALL_TOPICS: i32 = 21;
    pub const UPDATE_CONFIG: i32 = 25;
    pub const READ_CONFIG: i32 = 26;
    pub const RUNTIME: i32 = 28;
    pub const SEARCH_OFFSET: i32 = 29;
    pub const MAX_OFFSET: i32 = 30;
    pub const MIN_OFFSET: i32 = 31;
    pub const EARLIEST_TIME: i32 = 32;
    pub const VIEW: i32 = 33;
    pub const HEARTBEAT: i32 = 34;
    pub const UNREGISTER: i32 = 35;
    pub const SEND_BACK: i32 = 36;
    pub const END_TRANSACTION: i32 = 37;
    pub const MEMBERS: i32 = 38;
    /// From the broker to a client.
    pub const CHECK_TRANSACTION: i32 = 39;
    /// From the broker to a client.
    pub const REBALANCE: i32 = 40;
    pub const LOCK: i32 = 41;
    pub const UNLOCK: i32 = 42;
    /// Asked of RocketMQ only.
    pub const ALL_OFFSETS: i32 = 43;
    /// Asked of RocketMQ only.
    pub const DELAY_OFFSETS: i32 = 45;
    pub const CHECK_FILTER: i32 = 46;
    pub const PUT_NAME_SETTING: i32 = 100;
    pub const READ_NAME_SETTING: i32 = 101;
    pub const DELETE_NAME_SETTING: i32 = 102;
    pub const REGISTER: i32 = 103;
    pub const DEREGISTER: i32 = 104;
    pub const ROUTE: i32 = 105;
    pub const CLUSTER: i32 = 106;
    pub const UPDATE_GROUP: i32 = 200;
    pub const ALL_GROUPS: i32 = 201;
    pub const TOPIC_OFFSETS: i32 = 202;
    pub const CONSUMER_CONNECTIONS: i32 = 203;
    pub const PRODUCER_CONNECTIONS: i32 = 204;
    pub const WIPE_WRITE_PERMISSION: i32 = 205;
    pub const TOPIC_LIST: i32 = 206;
    pub const DELETE_GROUP: i32 = 207;
    pub const GROUP_OFFSETS: i32 = 208;
    pub const DELETE_TOPIC: i32 = 215;
    pub const DELETE_ROUTE: i32 = 216;
    pub const NAME_SETTINGS: i32 = 219;
    /// From the broker to a client.
    pub const MOVE_TO_OFFSETS: i32 = 220;
    pub const RESET_OFFSETS: i32 = 222;
    pub const CLUSTER_TOPICS: i32 = 224;
    pub const UPDATE_GROUPS: i32 = 225;
    pub const GROUPS_OF_TOPIC: i32 = 300;
    pub const SYSTEM_TOPICS_OF_CLUSTER: i32 = 304;
    pub const SYSTEM_TOPICS_OF_BROKER: i32 = 305;
    pub const CLEAN_EXPIRED_INDEXES: i32 = 306;
    pub const CONSUMER_STATUS: i32 = 307;
    pub const CONSUME_DIRECTLY: i32 = 309;
    pub const SEND_SHORT: i32 = 310;
    pub const RATES: i32 = 315;
    pub const CLEAN_UNUSED_INDEXES: i32 = 316;
    pub const BROKER_OFFSETS: i32 = 317;
    pub const SEND_BATCH: i32 = 320;
    pub const SEND_REPLY: i32 = 324;
    pub const SEND_REPLY_SHORT: i32 = 325;
    /// From the broker to a client.
    pub const PUSH_REPLY: i32 = 326;
    pub const ADD_WRITE_PERMISSION: i32 = 327;
    pub const ALL_PRODUCERS: i32 = 328;
    pub const REMOVE_EXPIRED: i32 = 329;
    pub const TOPIC_CONFIG: i32 = 351;
    pub const GROUP_CONFIG: i32 = 352;
    pub const LITE_PULL: i32 = 361;
    pub const RECALL: i32 = 370;
    pub const ASSIGNMENT: i32 = 400;
    pub const SET_CONSUMPTION_MODE: i32 = 401;
    pub const POP: i32 = 200_050;
    pub const ACKNOWLEDGE: i32 = 200_051;
    pub const PEEK: i32 = 200_052;
    pub const CHANGE_INVISIBILITY: i32 = 200_053;
    pub const NOTIFICATION: i32 = 200_054;
    pub const POLL_COUNT: i32 = 200_055;
    pub const ACKNOWLEDGE_BATCH: i32 = 200_151;

    // duemq's own, far from the numbers that RocketMQ uses.
    pub const LEVELS: i32 = 28_001;
    pub const ACCEPT_CLOCK: i32 = 28_002;
    pub const LANE_RANGES: i32 = 28_003;
    pub const SCAN: i32 = 28_004;
    pub const DESCRIBE: i32 = 28_005;
    pub const ACT: i32 = 28_006;
    pub const BRAKE: i32 = 28_007;
    pub const DEAD_LETTERS: i32 = 28_008;
    pub const TOPICS: i32 = 28_009;
    pub const GROUPS: i32 = 28_010;
    pub const REFUSALS: i32 = 28_011;
    pub const GROUP_DIAGNOSTICS: i32 = 28_012;
    pub const UPGRADE_STORE: i32 = 28_013;
    pub const FORGET_OFFSETS: i32 = 28_014;
    pub const IMPORT: i32 = 28_015;
    pub const CLAIM: i32 = 28_016;
    pub const INQUIRE: i32 = 28_017;
    /// From a follower: the rest of the connection is that of the client that it names.
    pub const FORWARDED: i32 = 28_018;
    pub const HOLDS: i32 = 28_019;
    pub const END_HOLDS: i32 = 28_020;
    pub const SET_TOPIC: i32 = 28_021;
    /// The body is a `ReceiveRequest`.
    pub const RECEIVE: i32 = 28_100;
    /// The body is a `SettleRequest`.
    pub const SETTLE: i32 = 28_101;

    // What a gateway asks. `crate::gateway` describes them.
    pub const GATEWAY: i32 = 28_150;
    pub const CHECK_ACCESS: i32 = 28_151;
    pub const END_TRANSACTION_BY_ID: i32 = 28_152;

    // Between ingest and its own gateway. `crate::hand_over` describes them.
    pub const TAKE_HAND_OVERS: i32 = 28_153;
    pub const HAND_OVER: i32 = 28_154;
    pub const END_HAND_OVER: i32 = 28_155;

    /// Whether the code is one of the three for sending messages.
    pub fn is_send(code: i32) -> bool {
        matches!(code, SEND | SEND_SHORT | SEND_BATCH)
    }
}

/// The codes of responses.
pub mod result {
    pub const SUCCESS: i32 = 0;
    pub const ERROR: i32 = 1;
    pub const BUSY: i32 = 2;
    pub const NOT_SUPPORTED: i32 = 3;
    pub const ILLEGAL_MESSAGE: i32 = 13;
    pub const UNAVAILABLE: i32 = 14;
    pub const NO_PERMISSION: i32 = 16;
    pub const NO_SUCH_TOPIC: i32 = 17;
    pub const NOTHING_NEW: i32 = 19;
    pub const PULL_AGAIN: i32 = 20;
    pub const OFFSET_MOVED: i32 = 21;
    pub const NOT_FOUND: i32 = 22;
    pub const BAD_SUBSCRIPTION: i32 = 23;
    pub const NO_SUBSCRIPTION: i32 = 24;
    pub const OUTDATED_SUBSCRIPTION: i32 = 25;
    pub const NO_SUCH_GROUP: i32 = 26;
    /// For a send that meets a limit of the whole broker. It is RocketMQ's `NO_BUYER_ID`, which no
    /// broker gives otherwise, and on which the Java producer tries another broker.
    pub const BROKER_FULL: i32 = 204;
    pub const CONSUMER_OFFLINE: i32 = 206;
    pub const CONSUMER_TIMED_OUT: i32 = 207;
    /// RocketMQ's `NO_MESSAGE`.
    pub const NO_SUCH_LEASE: i32 = 208;
    pub const POLL_TIMED_OUT: i32 = 210;
    /// For a send that meets a quota of its topic. It is RocketMQ's `FLOW_CONTROL`, which no producer retries.
    pub const OVER_QUOTA: i32 = 215;
    pub const ILLEGAL_OPERATION: i32 = 604;
    /// duemq's own: the request is beyond a stated limit, and nothing was changed.
    pub const OVER_LIMIT: i32 = 28_100;

    // Only a gateway gets these, in place of codes that do not tell them apart.
    pub const UNIDENTIFIED: i32 = 28_150;
    pub const BODY_TOO_LARGE: i32 = 28_151;
    pub const PROPERTIES_TOO_LARGE: i32 = 28_152;
    pub const BAD_DELAY: i32 = 28_153;
    pub const BAD_PROPERTY: i32 = 28_154;
}

/// Bits of a pull's `sysFlag`.
pub mod pull_flag {
    pub const COMMIT: i32 = 1;
    pub const HOLD: i32 = 2;
    pub const SUBSCRIPTION: i32 = 4;
}

/// Bits of a message's `sysFlag`.
pub mod message_flag {
    pub const COMPRESSED: i32 = 0x1;
    pub const MULTI_TAGS: i32 = 0x2;
    pub const TRANSACTION: i32 = 0xC;
    pub const TRANSACTION_COMMITTED: i32 = 0x8;
    pub const TRANSACTION_PREPARED: i32 = 0x4;
    pub const TRANSACTION_ROLLED_BACK: i32 = 0xC;
    pub const BORN_HOST_V6: i32 = 0x10;
    pub const STORE_HOST_V6: i32 = 0x20;
    pub const COMPRESSION: i32 = 0x700;
    /// The bits that the broker stores. The broker sets the others itself.
    pub const OF_THE_SENDER: i32 = COMPRESSED | MULTI_TAGS | COMPRESSION;
    pub const LZ4: i32 = 0x100;
    pub const ZSTD: i32 = 0x200;
}
