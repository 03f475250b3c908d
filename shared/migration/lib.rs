//! Moving messages in from RocketMQ and out to another broker.
