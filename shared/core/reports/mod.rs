//! What admin tools and `duemq why` ask about topics, groups and the broker. Nothing here changes anything.

pub mod diagnostics;
mod due_times;
pub mod groups;
pub mod inquiries;
mod rows;
pub mod topics;

pub use due_times::DueTimes;
pub use groups::GroupOffsetsQuery;
pub use rows::Report;
pub use topics::TopicOffsetsQuery;
