//! The messages of the service `apache.rocketmq.v2.MessagingService`, as far as duemq uses them.
//!
//! Only the numbers and the types of the fields count on the wire. So an enum is an `i32` here, with its
//! values in a module of constants, and a `oneof` is a set of optional fields.

mod calls;
pub mod code;
mod time;
mod types;

pub use calls::*;
pub use time::{Span, Timestamp};
pub use types::*;

/// What the path of every call starts with. The method's name follows.
pub const SERVICE_PATH: &str = "/apache.rocketmq.v2.MessagingService/";

/// The values of `Settings::client_type`.
pub mod client_type {
    pub const PRODUCER: i32 = 1;
    pub const PUSH_CONSUMER: i32 = 2;
    pub const SIMPLE_CONSUMER: i32 = 3;
}

/// The value of `MessageQueue::permission` for a queue that is open to all.
pub const READ_WRITE: i32 = 4;

/// The values of `FilterExpression::language`.
pub mod filter_language {
    pub const TAG: i32 = 1;
    pub const SQL: i32 = 2;
}

/// The values of `SystemProperties::body_encoding`.
pub mod encoding {
    pub const IDENTITY: i32 = 1;
    pub const GZIP: i32 = 2;
}

/// The values of `EndTransactionRequest::resolution`. Zero means that the producer does not know yet.
pub mod resolution {
    pub const COMMIT: i32 = 1;
    pub const ROLLBACK: i32 = 2;
}

/// The one value of `Digest::algorithm` that all SDKs write in the same way.
pub const MD5: i32 = 2;
