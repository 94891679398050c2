//! Tests on a directory, and on a store that injects faults. Kafka and S3 are in `e2e/`.

mod commits;
mod markers;
mod segments;
