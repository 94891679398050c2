//! The terms of equality. Each side is spelled out as tokens, and the two are as alike as the best token they share.

use std::borrow::Cow;

use crate::table::convert::DataType;

#[derive(Clone, Debug, Hash, PartialEq)]
pub enum Token<'a> {
    Whole(i64),
    /// Any other number, in plain notation with no trailing zeros.
    Number(String),
    /// The bits of a double that stands for several whole numbers.
    Rounded(u64),
    Text(Cow<'a, str>),
    Bytes(Vec<u8>),
    Truth(bool),
    /// Nanoseconds since 1970.
    Instant(i128),
    /// Nanoseconds since midnight.
    TimeOfDay(i128),
}

impl Token<'_> {
    pub fn into_owned(self) -> Token<'static> {
        match self {
            Token::Text(text) => Token::Text(text.into_owned().into()),
            Token::Whole(number) => Token::Whole(number),
            Token::Number(digits) => Token::Number(digits),
            Token::Rounded(bits) => Token::Rounded(bits),
            Token::Bytes(bytes) => Token::Bytes(bytes),
            Token::Truth(truth) => Token::Truth(truth),
            Token::Instant(nanos) => Token::Instant(nanos),
            Token::TimeOfDay(nanos) => Token::TimeOfDay(nanos),
        }
    }
}

/// How a value stands to one of its tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Is,
    /// Producers write it so, as they write a date as a count of days. Two values that are only written alike differ.
    WrittenAs,
    /// It becomes this by losing something, such as leading zeros or a fraction of a second.
    Near,
    /// This is one of several readings.
    MayBe,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Likeness {
    Different,
    /// Different as written, but the same if one side has lost something on its way.
    Near,
    Doubtful,
    Same,
}

impl Standing {
    pub fn meet(self, other: Standing) -> Likeness {
        use Standing::{Is, MayBe, Near, WrittenAs};
        match (self, other) {
            (Is, Is | WrittenAs) | (WrittenAs, Is) => Likeness::Same,
            (Is, Near) | (Near, Is) => Likeness::Near,
            // Two dates that each read two ways are most likely written the same way round.
            (MayBe, MayBe) => Likeness::Near,
            (WrittenAs, WrittenAs) | (Near, _) | (_, Near) => Likeness::Different,
            (MayBe, _) | (_, MayBe) => Likeness::Doubtful,
        }
    }
}

/// What a value asks of a cell, before sharing no token with it shows that the two differ.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Demand {
    Nothing,
    /// That it is not a date in a spelling that is unknown here.
    KnownDate,
    /// That it is no time. The value may be one, in a spelling that is unknown here.
    NotATime,
    /// That it is a time or a number.
    Time,
    /// That it is not a word which may mean true or false in some language.
    KnownTruth,
    /// That it spells bytes. Otherwise the value may be the cell in some encoding.
    Bytes,
    /// No cell can meet it.
    Impossible,
}

/// What a column's type says of the text in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    AsWritten,
    /// As written, and under Unicode case folding too.
    AnyCase,
    Number,
    Truth,
    Bytes,
}

impl Reading {
    pub fn of(column: Option<DataType>) -> Reading {
        match column {
            Some(DataType::Boolean) => Reading::Truth,
            Some(DataType::Bytes) => Reading::Bytes,
            Some(data_type) if data_type.is_numeric() => Reading::Number,
            _ => Reading::AsWritten,
        }
    }
}
