//! What the broker has besides messages: topics and their routes, groups' settings, the
//! level table and the settings.

mod deletion;
pub mod group_configs;
pub mod level_table;
pub mod ordered_topics;
pub mod routes;
pub mod settings;
pub mod topics;

pub use deletion::{TopicDrain, delete_route, delete_topic};
