//! A segment: one Parquet object that holds an offset range of one partition. See `docs/segment-format.md`.
//!
//! The unit of work is the encoded column chunk, so that a rewrite can copy the ones that it does not change.

mod chunk;
mod cutter;
mod footer;
mod group;
mod index;
mod layout;
mod leaf;
mod reader;
mod recipe;
mod writer;

pub use cutter::{Cut, Cutter, Urgency};
pub use group::Group;
pub use index::Index;
pub use layout::{ENVELOPE_LEAVES, Layout, StoredColumn, envelope_leaves};
pub use reader::SegmentReader;
pub use recipe::{Derived, Recipe, RowCounts};
pub use writer::{Built, SegmentWriter, Summary};
