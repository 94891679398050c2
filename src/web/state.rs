//! What every route can reach.

use std::sync::Arc;

use axum::http::StatusCode;

use super::history::History;
use super::reply::Refusal;
use crate::error::Result;
use crate::operator::Operator;

pub struct Web {
    pub operator: Arc<Operator>,
    /// Has no credentials of its own, so that a request made for a caller can only ever have the caller's rights.
    pub anonymous: kube::Client,
    pub history: History,
}

impl Web {
    pub fn check_ready(&self) -> Result<(), Refusal> {
        let loading = || {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the operator is still reading the resources",
            )
        };
        self.operator
            .cache
            .is_ready()
            .then_some(())
            .ok_or_else(loading)
    }
}
