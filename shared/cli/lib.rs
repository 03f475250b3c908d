//! The `duemq` command.
