//! Client for the botq work-queue broker.
