//! The two places in which adapters run.

mod local;
pub mod pod;
mod results;

pub use local::LocalRun;
pub use results::ResourceResult;
