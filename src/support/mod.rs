//! Small helpers that know nothing of Kafka, archives or Kubernetes.

pub mod clock;
pub mod cores;
#[cfg(test)]
pub mod fuzz;
pub mod http;
pub mod metrics;

pub mod schedule;
pub mod signing;
pub mod text;
pub mod units;
