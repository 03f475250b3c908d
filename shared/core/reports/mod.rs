//! What admin tools and `duemq why` ask about topics, groups and the broker. Nothing here changes anything.

pub mod diagnostics;
pub mod groups;
pub mod inquiries;
mod rows;
pub mod topics;

pub use groups::GroupOffsetsQuery;
pub use rows::Report;
pub use topics::TopicOffsetsQuery;
