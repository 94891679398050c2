//! Pinot's time formats.

use jiff::tz::Offset;
use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};

use super::date_pattern::{DatePattern, time_zone};
use super::moment::{MILLISECOND, Moment};
use super::value::{Fault, Value};
use crate::error::{Result, invalid};

/// The column that gives a segment its time range.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TimeColumn {
    pub name: String,
    pub format: TimeFormat,
    /// The stored text of the column's default, which stands for "no time".
    pub default: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TimeFormat {
    /// A count of steps of this many nanoseconds.
    Epoch(i64),
    Timestamp,
    Pattern {
        pattern: String,
        zone: String,
    },
}

pub fn unit_nanos(unit: &str) -> Option<i64> {
    Some(
        match unit.trim().to_ascii_uppercase().trim_end_matches('S') {
            "NANOSECOND" => 1,
            "MICROSECOND" => 1_000,
            "MILLISECOND" => 1_000_000,
            "SECOND" => 1_000_000_000,
            "MINUTE" => 60_000_000_000,
            "HOUR" => 3_600_000_000_000,
            "DAY" => 86_400_000_000_000,
            _ => return None,
        },
    )
}

impl TimeFormat {
    /// Reads both spellings: `1:SECONDS:EPOCH` and `EPOCH|SECONDS|1`.
    pub fn parse(text: &str) -> Result<TimeFormat> {
        let epoch = |size: &str, unit| {
            let size = size.trim().parse::<i64>().ok().filter(|size| *size > 0)?;
            unit_nanos(unit)?.checked_mul(size).map(TimeFormat::Epoch)
        };
        let pattern = |pattern: &str, zone: &str| {
            let valid = DatePattern::new(pattern.trim()).is_ok() && time_zone(zone).is_ok();
            valid.then(|| TimeFormat::Pattern {
                pattern: pattern.trim().into(),
                zone: zone.trim().into(),
            })
        };
        let colons = text.starts_with(|first: char| first.is_ascii_digit());
        let parts: Vec<&str> = if colons {
            text.splitn(4, ':').collect()
        } else {
            text.splitn(3, '|').collect()
        };
        let format = match parts[..] {
            [size, unit, "EPOCH"] | ["EPOCH", unit, size] => epoch(size, unit),
            ["EPOCH", unit] => epoch("1", unit),
            ["EPOCH"] => epoch("1", "MILLISECONDS"),
            ["TIMESTAMP" | "SIMPLE_DATE_FORMAT"] | [_, _, "TIMESTAMP" | "SIMPLE_DATE_FORMAT"] => {
                Some(TimeFormat::Timestamp)
            }
            [_, _, "SIMPLE_DATE_FORMAT", rest] => match rest.split_once("tz(") {
                Some((text, zone)) => pattern(text, zone.trim().trim_end_matches(')')),
                None => pattern(rest, "UTC"),
            },
            ["SIMPLE_DATE_FORMAT", text] => pattern(text, "UTC"),
            ["SIMPLE_DATE_FORMAT", text, zone] => pattern(text, zone),
            _ => None,
        };
        format.ok_or_else(|| {
            invalid!("`{text}` is not a time format, such as `1:MILLISECONDS:EPOCH` or `SIMPLE_DATE_FORMAT|yyyy-MM-dd`")
        })
    }

    pub fn to_millis(&self, value: &Value) -> Result<i64, Fault> {
        match (self, value) {
            (TimeFormat::Epoch(step), _) => {
                i64::try_from(i128::from(value.integer()?) * i128::from(*step) / 1_000_000)
                    .map_err(|_| Fault)
            }
            (TimeFormat::Timestamp, Value::Text(text)) => parse_timestamp(text),
            (TimeFormat::Timestamp, _) => value.integer(),
            (TimeFormat::Pattern { pattern, zone }, _) => {
                DatePattern::new(pattern)?.parse(&value.clone().into_text(), time_zone(zone)?)
            }
        }
    }

    pub fn value_at(&self, millis: i64) -> Result<Value, Fault> {
        Ok(match self {
            TimeFormat::Epoch(step) => Value::Int(
                i64::try_from(i128::from(millis) * 1_000_000 / i128::from(*step))
                    .map_err(|_| Fault)?,
            ),
            TimeFormat::Timestamp => Value::Int(millis),
            TimeFormat::Pattern { pattern, zone } => {
                Value::Text(DatePattern::new(pattern)?.format(millis, time_zone(zone)?)?)
            }
        })
    }
}

/// Reads epoch milliseconds, ISO 8601, `yyyy-MM-dd HH:mm:ss[.f]` or a date. With no zone, it is UTC.
pub fn parse_timestamp(text: &str) -> Result<i64, Fault> {
    let unpadded = || civil::DateTime::strptime("%Y-%m-%d %H:%M:%S%.f", text).ok();
    let civil = || {
        text.parse()
            .ok()
            .or_else(unpadded)
            .and_then(|time| Offset::UTC.to_timestamp(time).ok())
    };
    let written = || {
        text.parse::<Timestamp>()
            .ok()
            .or_else(civil)
            .map(Timestamp::as_millisecond)
    };
    let spelled_out = || i64::try_from(Moment::only(text)?.div_euclid(MILLISECOND)).ok();
    text.parse()
        .ok()
        .or_else(written)
        .or_else(spelled_out)
        .ok_or(Fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_give_the_same_instant() {
        let cases = [
            ("1:DAYS:EPOCH", "20454"),
            ("EPOCH|MINUTES|5", "5890752"),
            ("EPOCH", "1767225600000"),
            ("1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd", "20260101"),
            (
                "1:HOURS:SIMPLE_DATE_FORMAT:yyyy-MM-dd HH:mm tz(Europe/Paris)",
                "2026-01-01 01:00",
            ),
            (
                "SIMPLE_DATE_FORMAT|yyyy-MM-dd'T'HH:mm:ss.SSSZ",
                "2026-01-01T00:00:00.000Z",
            ),
            (
                "SIMPLE_DATE_FORMAT|yyyy-MM-dd'T'HH:mmZ",
                "2026-01-01T02:00+02:00",
            ),
            ("SIMPLE_DATE_FORMAT|yyyyMM|GMT+0000", "202601"),
            (
                "SIMPLE_DATE_FORMAT|d MMM yyyy h:mm a",
                "1 Jan 2026 12:00 AM",
            ),
            ("TIMESTAMP", "2026-01-01 00:00:00"),
        ];
        for (format, value) in cases {
            assert_eq!(
                TimeFormat::parse(format).unwrap().to_millis(&value.into()),
                Ok(1_767_225_600_000),
                "{format}"
            );
        }
        for format in [
            "",
            "1:FORTNIGHTS:EPOCH",
            "0:DAYS:EPOCH",
            "SIMPLE_DATE_FORMAT|yyyy|Nowhere",
        ] {
            assert!(TimeFormat::parse(format).is_err(), "{format}");
        }
    }
}
