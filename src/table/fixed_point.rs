//! A BIG_DECIMAL with one scale for its whole column, which other readers can take for a number.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use serde::{Deserialize, Serialize};

use super::value::Value;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct FixedPoint {
    pub precision: u8,
    pub scale: u8,
}

impl FixedPoint {
    /// The most that DuckDB, Spark and Trino take.
    pub const MOST_DIGITS: u8 = 38;

    /// As Parquet's DECIMAL stores it. None if that would lose a digit.
    pub fn encode(self, value: &Value) -> Option<Vec<u8>> {
        let number = value.decimal()?;
        let scaled = number.with_scale(self.scale.into());
        (scaled == number && scaled.digits() <= self.precision.into())
            .then(|| scaled.into_bigint_and_scale().0.to_signed_bytes_be())
    }

    pub fn decode(self, bytes: &[u8]) -> Value {
        Value::Decimal(
            BigDecimal::new(BigInt::from_signed_bytes_be(bytes), self.scale.into())
                .normalized()
                .to_plain_string(),
        )
    }
}
