//! What a merge is asked to do.

use serde::Serialize;

use crate::table::Codec;

/// Times are in milliseconds.
#[derive(Clone, Serialize)]
pub struct Settings {
    pub target_size: u64,
    /// Segments that are younger are left alone.
    pub buffer: i64,
    pub bucket: i64,
    /// None keeps that of the segments.
    pub codec: Option<Codec>,
    pub compact_keys_after: Option<i64>,
}
