//! The values of `Status::code`.

pub const OK: i32 = 20_000;
/// The entries of the reply have different statuses.
pub const MIXED_RESULTS: i32 = 30_000;
pub const BAD_REQUEST: i32 = 40_000;
pub const BAD_ENDPOINTS: i32 = 40_001;
pub const BAD_TOPIC: i32 = 40_002;
pub const BAD_GROUP: i32 = 40_003;
pub const BAD_TAG: i32 = 40_004;
pub const BAD_KEY: i32 = 40_005;
pub const BAD_MESSAGE_GROUP: i32 = 40_006;
pub const BAD_PROPERTY: i32 = 40_007;
pub const BAD_TRANSACTION_ID: i32 = 40_008;
pub const BAD_MESSAGE_ID: i32 = 40_009;
pub const BAD_FILTER: i32 = 40_010;
pub const BAD_INVISIBLE_TIME: i32 = 40_011;
pub const BAD_DELIVERY_TIME: i32 = 40_012;
/// A push consumer repeats an acknowledgement until it gets this or `OK`.
pub const BAD_HANDLE: i32 = 40_013;
pub const WRONG_MESSAGE_TYPE: i32 = 40_014;
pub const UNKNOWN_CLIENT_TYPE: i32 = 40_015;
pub const CORRUPT_BODY: i32 = 40_016;
pub const NO_CLIENT_ID: i32 = 40_017;
pub const BAD_POLLING_TIME: i32 = 40_018;
pub const UNAUTHORIZED: i32 = 40_100;
pub const FORBIDDEN: i32 = 40_300;
pub const NOT_FOUND: i32 = 40_400;
/// A receive has found nothing. Some SDKs take it for a success whatever the call.
pub const NO_MESSAGE: i32 = 40_401;
pub const TOPIC_NOT_FOUND: i32 = 40_402;
pub const GROUP_NOT_FOUND: i32 = 40_403;
pub const BODY_TOO_LARGE: i32 = 41_301;
pub const BODY_EMPTY: i32 = 41_302;
/// A producer waits a moment before it tries again.
pub const TOO_MANY_REQUESTS: i32 = 42_900;
pub const PROPERTIES_TOO_LARGE: i32 = 43_101;
pub const INTERNAL_ERROR: i32 = 50_001;
pub const NOT_IMPLEMENTED: i32 = 50_100;
pub const TIMEOUT: i32 = 50_400;
pub const UNSUPPORTED: i32 = 50_500;
