//! What a Table means: Pinot's schema and config, payload decoding, expressions, and the typed columns they give.

mod convert;
mod date_pattern;
pub mod decode;
mod definition;
mod derive;
pub mod expr;
pub mod pinot;
mod row;
mod time;
mod value;

pub use convert::DataType;
pub use definition::{Codec, Column, Definition, Encoding, TooLong};
pub use derive::{Cell, Derivation, FILTERED_COLUMN, Projection};
pub use row::{ENVELOPE_COLUMNS, Row, envelope_only};
pub use time::{TimeColumn, TimeFormat};
pub use value::{Fault, Value};
