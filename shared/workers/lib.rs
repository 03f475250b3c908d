//! The dispatcher, the scheduler, delivery and the shipper, each as a step function.

pub mod shipper;
