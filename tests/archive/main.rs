//! Tests of the layers together, on a directory and on a store that injects faults. Kafka and S3 are in `e2e/`.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod commits;
mod faulty;
mod fixtures;
mod refresh;
mod segments;
