//! SQL's ordering of two single values.

use std::cmp::Ordering;

use super::moment::{MILLISECOND, Moment, looks_like_date, time_of_day};
use super::value::{Meaning, Value};

impl Value {
    /// None if they cannot be compared.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            (Value::Logical(a), _) => match (&a.meaning, other.plain()) {
                (Meaning::Date(_), Value::Int(_)) if other.nanos().is_none() => {
                    a.plain.compare(other)
                }
                (Meaning::Date(_) | Meaning::Instant(_), _) => {
                    Some(self.nanos()?.cmp(&other.as_instant()?))
                }
                (Meaning::Time(nanos), Value::Text(text)) => Some(nanos.cmp(&time_of_day(text)?)),
                (Meaning::Symbol(number), Value::Int(other)) => Some(number.cmp(other)),
                _ => a.plain.compare(other),
            },
            (_, Value::Logical(_)) | (Value::Text(_), Value::Bytes(_) | Value::Bool(_)) => {
                other.compare(self).map(Ordering::reverse)
            }
            (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
            (Value::Bytes(a), Value::Text(b)) => Some(a[..].cmp(b.as_bytes())),
            (Value::Bool(a), Value::Text(b)) => Some(a.cmp(&b.to_ascii_lowercase().parse().ok()?)),
            _ => self
                .compare_numbers(other)
                .or_else(|| Some(self.as_instant()?.cmp(&other.as_instant()?))),
        }
    }

    /// Like [`Value::compare`], but two texts that are times are ordered as times, whatever their zones.
    pub fn order(&self, other: &Value) -> Option<Ordering> {
        let (Value::Text(a), Value::Text(b)) = (self, other) else {
            return self.compare(other);
        };
        match (Moment::only(a), Moment::only(b)) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            (None, Some(b)) => self.as_instant().map(|a| a.cmp(&b)),
            // The order of their letters says nothing of times that are spelled differently.
            (Some(_), None) if looks_like_date(b) => None,
            (None, None) if !Moment::readings(b).is_empty() && looks_like_date(b) => None,
            _ => Some(a.cmp(b)),
        }
    }

    fn compare_numbers(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Float(_), _) | (_, Value::Float(_)) => {
                self.float().ok()?.partial_cmp(&other.float().ok()?)
            }
            _ => Some(self.decimal()?.cmp(&other.decimal()?)),
        }
    }

    /// In nanoseconds. A number is taken for milliseconds, unless its size says days, seconds or a finer unit.
    fn as_instant(&self) -> Option<i128> {
        let written = || match self.plain() {
            Value::Text(text) => Moment::only(text.trim()),
            _ => None,
        };
        let counted = || {
            let millis = self.integer().ok()?;
            let is_plausible =
                millis <= 0 || (100_000_000_000..1_000_000_000_000_000).contains(&millis);
            is_plausible.then(|| i128::from(millis) * MILLISECOND)
        };
        self.nanos().or_else(written).or_else(counted)
    }
}
