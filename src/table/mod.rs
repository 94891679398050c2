//! What a Table means: Pinot's schema and config, payload decoding, expressions, and the typed columns they give.

mod blanking;
mod convert;
mod date_pattern;
pub mod decode;
mod definition;
mod derive;
mod element;
mod envelope;
pub mod equality;
pub mod expr;
mod fixed_point;
pub mod moment;
mod name;
mod order;
mod path;
pub mod pinot;
mod record;
pub mod redact;
mod row;
mod source;
pub mod texts;
mod time;
mod value;

pub use convert::DataType;
pub use definition::{Codec, Column, Definition, Encoding};
pub use derive::{Derivation, FILTERED_COLUMN, Projection};
pub use element::{Element, Focus, list_name};
pub use envelope::{ENVELOPE_COLUMNS, envelope_only};
pub use fixed_point::FixedPoint;
pub use name::check_name_depth;
pub use path::Located;
pub use record::{Header, Record, RecordRef};
pub use row::Row;
pub use source::ColumnSource;
pub use time::{TimeColumn, TimeFormat};
pub use value::{Fault, Meaning, Value};
