//! Joda's date patterns, and the time zones that go with them.

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

use super::value::Fault;
use crate::error::Result;

/// Two digits that give one of these are as likely a birth a century earlier.
const EITHER_CENTURY: std::ops::Range<i16> = 2040..2069;

/// An IANA name, or an offset such as `+02:00` or `GMT+0200`.
pub fn time_zone(name: &str) -> Result<TimeZone, Fault> {
    let name = name.trim();
    let fixed = || {
        let offset = name
            .trim_start_matches("GMT")
            .trim_start_matches("UTC")
            .replace(':', "");
        strtime::parse("%z", offset)
            .ok()?
            .offset()
            .map(Offset::to_time_zone)
    };
    TimeZone::get(name).ok().or_else(fixed).ok_or(Fault)
}

/// A Joda pattern, translated to strftime.
pub struct DatePattern(String);

impl DatePattern {
    pub fn new(joda: &str) -> Result<DatePattern, Fault> {
        let mut format = String::new();
        let mut letters = joda.chars().peekable();
        let mut quoted = false;
        while let Some(letter) = letters.next() {
            match letter {
                '\'' if letters.next_if_eq(&'\'').is_some() => format.push('\''),
                '\'' => quoted = !quoted,
                '%' => format.push_str("%%"),
                _ if quoted || !letter.is_ascii_alphabetic() => format.push(letter),
                _ => {
                    let count = 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
                    format.push_str(&DatePattern::directive(letter, count)?);
                }
            }
        }
        Ok(DatePattern(format))
    }

    fn directive(letter: char, count: usize) -> Result<String, Fault> {
        let number = |code: char| {
            if count == 1 {
                format!("%-{code}")
            } else {
                format!("%{code}")
            }
        };
        Ok(match (letter, count) {
            ('y' | 'Y' | 'u', 2) => "%y".into(),
            ('y' | 'Y' | 'u', _) => "%Y".into(),
            ('M', 1 | 2) => number('m'),
            ('M', 3) => "%b".into(),
            ('M', _) => "%B".into(),
            ('d', _) => number('d'),
            ('D', _) => number('j'),
            ('E', 1..=3) => "%a".into(),
            ('E', _) => "%A".into(),
            ('a', _) => "%p".into(),
            ('H', _) => number('H'),
            ('h', _) => number('I'),
            ('m', _) => number('M'),
            ('s', _) => number('S'),
            ('S', 1..=9) => format!("%{count}f"),
            ('Z', 1) | ('X', 1 | 2) => "%z".into(),
            ('Z', 2) | ('X', 3) => "%:z".into(),
            ('Z', _) => "%Q".into(),
            _ => return Err(Fault),
        })
    }

    pub fn parse(&self, text: &str, zone: TimeZone) -> Result<i64, Fault> {
        // Joda reads `Z`, `+0100` and `+01:00` alike.
        let plain = self.0.replace("%:z", "%z");
        let text = match text.strip_suffix('Z') {
            Some(rest) if plain.ends_with("%z") => &format!("{rest}+0000"),
            _ => text,
        };
        let read = |format: &str| {
            strtime::parse(format, text)
                .or_else(|_| strtime::parse(format.replace("%z", "%:z"), text))
        };
        let mut fields: BrokenDownTime = read(&plain).map_err(|_| Fault)?;
        // A spreadsheet saves 2026 as 26, which is not the year 26.
        if fields.year().is_some_and(|year| year < 100)
            && let Ok(short) = read(&plain.replace("%Y", "%y"))
        {
            fields = Some(short)
                .filter(|short| {
                    !short
                        .year()
                        .is_some_and(|year| EITHER_CENTURY.contains(&year))
                })
                .ok_or(Fault)?;
        }
        let partial = || {
            civil::Date::new(
                fields.year().unwrap_or(1970),
                fields.month().unwrap_or(1),
                fields.day().unwrap_or(1),
            )
        };
        let local = fields
            .to_date()
            .or_else(|_| partial())
            .map_err(|_| Fault)?
            .to_datetime(fields.to_time().map_err(|_| Fault)?);
        let zone = match (fields.offset(), fields.iana_time_zone()) {
            (Some(offset), _) => offset.to_time_zone(),
            (None, Some(name)) => time_zone(name)?,
            (None, None) => zone,
        };
        zone.to_timestamp(local)
            .map(Timestamp::as_millisecond)
            .map_err(|_| Fault)
    }

    pub fn format(&self, millis: i64, zone: TimeZone) -> Result<String, Fault> {
        let time = Timestamp::from_millisecond(millis).map_err(|_| Fault)?;
        strtime::format(&self.0, &time.to_zoned(zone)).map_err(|_| Fault)
    }
}
