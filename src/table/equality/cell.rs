//! One cell against one value: the plain, slow comparison that every index must agree with.

use super::speller::{Side, spell};
use super::text;
use super::token::{Demand, Likeness, Reading, Standing, Token};
use crate::table::moment::{Moment, looks_like_date, time_of_day};
use crate::table::value::Value;

/// A value that is looked for.
#[derive(Clone, Debug)]
pub struct Cell {
    pub(super) value: Value,
    pub(super) side: Side,
}

impl Cell {
    /// `="7"` and `'7` are how a spreadsheet keeps digits as text, and so say that none is missing.
    pub fn written(written: &str) -> Cell {
        let trimmed = text::trim(written);
        match text::guarded(trimmed) {
            Some(inner) => Cell::exact(inner.into()),
            None => Cell::typed(trimmed.into()),
        }
    }

    pub fn typed(value: Value) -> Cell {
        Cell {
            value,
            side: Side::Cell,
        }
    }

    pub fn exact(value: Value) -> Cell {
        Cell {
            value,
            side: Side::ExactCell,
        }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn likeness(&self, value: &Value, reading: Reading) -> Likeness {
        let mut own: Vec<(Token, Standing)> = Vec::new();
        spell(&self.value, self.side, reading, &mut |token, standing| {
            own.push((token.into_owned(), standing))
        });
        let mut best = Likeness::Different;
        let demand = spell(value, Side::Record, reading, &mut |token, standing| {
            for (_, own_standing) in own.iter().filter(|(own, _)| *own == token) {
                best = best.max(standing.meet(*own_standing));
            }
        });
        match best {
            _ if !self.meets(demand) => best.max(Likeness::Doubtful),
            Likeness::Near if self.side == Side::ExactCell => Likeness::Different,
            _ => best,
        }
    }

    pub(super) fn meets(&self, demand: Demand) -> bool {
        match (demand, &self.value) {
            (Demand::Nothing, _) | (Demand::Bytes, Value::Bytes(_)) => true,
            (Demand::KnownDate, Value::Text(written)) => {
                !looks_like_date(written)
                    || text::uuid(written).is_some()
                    || !Moment::readings(written).is_empty()
            }
            (Demand::Time, Value::Text(written)) => {
                text::is_whole(written)
                    || time_of_day(written).is_some()
                    || !Moment::readings(written).is_empty()
            }
            (Demand::KnownTruth, Value::Text(written)) => {
                !written.chars().all(char::is_alphabetic)
                    || text::truth(written)
                        .or(text::short_truth(written))
                        .is_some()
            }
            (Demand::NotATime, Value::Text(written)) => Moment::readings(written).is_empty(),
            (Demand::KnownDate | Demand::NotATime | Demand::Time | Demand::KnownTruth, _) => true,
            (Demand::Bytes, Value::Text(written)) => text::could_be_bytes(written),
            (Demand::Bytes | Demand::Impossible, _) => false,
        }
    }
}
