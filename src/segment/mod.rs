//! A segment: one Parquet object that holds an offset range of one partition. See `docs/segment-format.md`.
//!
//! The unit of work is the encoded column chunk, so that a rewrite can copy the ones that it does not change.

mod chunk;
mod chunk_info;
mod codec;
mod copies;
mod cutter;
mod derived;
mod footer;
mod group;
mod hybrid;
mod index;
mod layout;
mod leaf;
mod numbers;
mod page_reader;
mod page_writer;
mod reader;
mod recipe;
mod summarize;
mod summary;
mod terms;
mod writer;

pub use cutter::{ClosedSegment, CutTrigger, Cutter};
pub use derived::{Derived, RowCounts};
pub use group::Group;
pub use layout::{ENVELOPE_LEAVES, Layout, envelope_leaves, has_payloads};
pub use reader::SegmentReader;
pub use recipe::Recipe;
pub use summarize::{Summarized, last_offset, summarize};
pub use summary::{Bounds, SegmentSummary};
pub use writer::{BuiltSegment, SegmentWriter};
