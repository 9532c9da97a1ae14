//! The state machines of a queue.
