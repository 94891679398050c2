//! Takes the values at a path out of a payload. Each becomes null where its schema allows, and else empty.

mod avro;
mod json;
mod json_shape;
mod protobuf;

pub use avro::edit_avro;
pub use json::{edit_document, edit_json};
pub use json_shape::Shape;
pub use protobuf::edit_protobuf;
