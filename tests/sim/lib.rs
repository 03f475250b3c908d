//! The simulator, which runs whole brokers on a simulated clock, disk and network.
