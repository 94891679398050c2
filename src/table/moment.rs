//! Dates and times as people and programs write them.

use jiff::SignedDuration;
use jiff::civil::{Date, Time};

pub const MICROSECOND: i128 = 1000;
pub const MILLISECOND: i128 = 1000 * MICROSECOND;
pub const SECOND: i128 = 1000 * MILLISECOND;
pub const MINUTE: i128 = 60 * SECOND;
pub const HOUR: i128 = 60 * MINUTE;
pub const DAY: i128 = 24 * HOUR;

/// Outside these, only a date in full ISO form is taken for one. Ids such as `1001-1-2` look like dates too.
const LIKELY_YEARS: std::ops::Range<i128> = 1850..2150;

const EPOCH: Date = Date::constant(1970, 1, 1);
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// In nanoseconds. A date is its midnight, and a time with no zone is in UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Since 1970, by the clock on the wall.
    pub wall: i128,
    pub offset: i128,
}

impl Moment {
    pub fn instant(self) -> i128 {
        self.wall - self.offset
    }

    /// What the text can mean: `03/04/1990` has two readings, and most text has none.
    pub fn readings(text: &str) -> Vec<Moment> {
        read(text).unwrap_or_default()
    }

    /// The instant, if the text has just one reading.
    pub fn only(text: &str) -> Option<i128> {
        match Moment::readings(text)[..] {
            [moment] => Some(moment.instant()),
            _ => None,
        }
    }
}

/// Whether it has a year among three parts or more, as `17 mai 1990` and `17MAY1990` do.
pub fn looks_like_date(text: &str) -> bool {
    let is_year = |digits: &str| {
        digits.len() == 4 && number(digits).is_some_and(|year| LIKELY_YEARS.contains(&year))
    };
    let words = || {
        text.split(|letter: char| !letter.is_alphabetic())
            .filter(|word| !word.is_empty())
    };
    let numbers = || {
        text.split(|letter: char| !letter.is_ascii_digit())
            .filter(|digits| !digits.is_empty())
    };
    text.len() <= 64
        && numbers().any(is_year)
        && !text.contains('@')
        && words().count() + numbers().count() >= 3
}

pub fn days_since_epoch(year: i16, month: i8, day: i8) -> Option<i64> {
    Some(
        Date::new(year, month, day)
            .ok()?
            .duration_since(EPOCH)
            .as_hours()
            / 24,
    )
}

pub fn date_text(days: i64) -> Option<String> {
    let since = SignedDuration::from_secs(days.checked_mul(86_400)?);
    EPOCH.checked_add(since).ok().map(|date| date.to_string())
}

pub fn instant_text(nanos: i128) -> Option<String> {
    let days = nanos.div_euclid(DAY).try_into().ok()?;
    Some(format!(
        "{}T{}Z",
        date_text(days)?,
        time_text(nanos.rem_euclid(DAY))?
    ))
}

pub fn time_text(nanos: i128) -> Option<String> {
    let since = SignedDuration::from_nanos(nanos.try_into().ok()?);
    Time::midnight()
        .checked_add(since)
        .ok()
        .map(|time| time.to_string())
}

/// Nanoseconds since midnight, for `9:30`, `09:30:00.5` or `9:30 PM`.
pub fn time_of_day(text: &str) -> Option<i128> {
    let (nanos, rest) = clock(text)?;
    (zone_offset(rest)? == 0).then_some(nanos)
}

fn read(text: &str) -> Option<Vec<Moment>> {
    let could_be = |byte: u8| byte.is_ascii_alphanumeric() || b" -/.,:+[]_".contains(&byte);
    if !(6..=64).contains(&text.len()) || !text.bytes().all(could_be) {
        return None;
    }
    let Some(colon) = text.find(':') else {
        return Some(
            dates(text)?
                .map(|wall| Moment { wall, offset: 0 })
                .collect(),
        );
    };
    let date = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    let (time, rest) = clock(&text[date.len()..])?;
    // Java's `Date` prints the year last.
    let (zone, year) = rest
        .rsplit_once(' ')
        .filter(|(_, year)| year.len() == 4 && number(year).is_some())
        .unwrap_or((rest, ""));
    let offset = zone_offset(zone)?;
    let date = format!("{} {year}", date.trim_end_matches(['T', 't']));
    Some(
        dates(&date)?
            .map(|midnight| Moment {
                wall: midnight + time,
                offset,
            })
            .collect(),
    )
}

fn number(digits: &str) -> Option<i128> {
    (digits.len() <= 9 && digits.bytes().all(|digit| digit.is_ascii_digit()))
        .then(|| digits.parse().ok())?
}

fn position_in(names: &[&str], word: &str) -> Option<usize> {
    let starts = |name: &&str| {
        name.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names.iter().position(starts).filter(|_| word.len() >= 3)
}

/// Each midnight that the text can mean.
fn dates(text: &str) -> Option<impl Iterator<Item = i128> + use<>> {
    let mut parts = text
        .split([' ', '-', '/', '.', ','])
        .filter(|part| !part.is_empty() && position_in(&WEEKDAYS, part).is_none());
    let [a, b, c] = [parts.next()?, parts.next()?, parts.next()?];
    let is_month_name = |part| position_in(&MONTHS, part).is_some();
    let orders = match () {
        () if parts.next().is_some() => return None,
        () if a.len() == 4 && !is_month_name(a) => vec![[a, b, c]],
        // A version number looks like a date with dots and a short year.
        () if c.len() != 4
            && (c.len() != 2 || text.contains('.') && (a.len(), b.len()) != (2, 2)) =>
        {
            return None;
        }
        () if is_month_name(a) => vec![[c, a, b]],
        () if is_month_name(b) || text.contains('.') => vec![[c, b, a]],
        () => vec![[c, b, a], [c, a, b]],
    };
    let mut days = std::collections::BTreeSet::new();
    for [year, month, day] in orders {
        let is_iso = a == year && (month.len(), day.len()) == (2, 2) && text.contains('-');
        let is_likely = year.len() == 2 || is_iso || LIKELY_YEARS.contains(&number(year)?);
        if !is_likely || day.len() > 2 || (month.len() > 2 && !is_month_name(month)) {
            return None;
        }
        let month = position_in(&MONTHS, month)
            .map_or_else(|| number(month), |position| Some(position as i128 + 1))?;
        let centuries: &[i128] = if year.len() == 2 { &[1900, 2000] } else { &[0] };
        for century in centuries {
            days.extend(days_since_epoch(
                (century + number(year)?) as i16,
                month.try_into().ok()?,
                number(day)?.try_into().ok()?,
            ));
        }
    }
    Some(days.into_iter().map(|days| i128::from(days) * DAY))
}

/// The time that the text starts with, and what follows it.
fn clock(text: &str) -> Option<(i128, &str)> {
    let end = text.find(|letter: char| !letter.is_ascii_digit() && !":.,".contains(letter));
    let (time, rest) = text.split_at(end.unwrap_or(text.len()));
    let (time, fraction) = time.split_once(['.', ',']).unwrap_or((time, "0"));
    let (hour, time) = time.split_once(':')?;
    let (minute, second) = time.split_once(':').unwrap_or((time, "00"));
    if hour.len() > 2 || minute.len() != 2 || second.len() != 2 {
        return None;
    }
    let (hour, minute, second) = (number(hour)?, number(minute)?, number(second)?);
    let fraction = number(fraction)? * 10_i128.pow(9 - fraction.len() as u32);
    let rest = rest.trim_start();
    let (hour, rest) = match rest.get(..2).map(str::to_ascii_uppercase).as_deref() {
        Some("AM") => (hour % 12, &rest[2..]),
        Some("PM") => (hour % 12 + 12, &rest[2..]),
        _ => (hour, rest),
    };
    (hour < 24 && minute < 60 && second < 60).then_some((
        hour * HOUR + minute * MINUTE + second * SECOND + fraction,
        rest,
    ))
}

fn zone_offset(text: &str) -> Option<i128> {
    // Java's `ZonedDateTime` names the zone after its offset.
    let text = text
        .split('[')
        .next()?
        .trim()
        .trim_start_matches("UTC")
        .trim_start_matches("GMT")
        .trim_end_matches(" UTC");
    if matches!(text, "" | "Z" | "z") {
        return Some(0);
    }
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    let (hours, minutes) = match digits.len() {
        1 | 2 => (&digits[..], "0"),
        4 => digits.split_at_checked(2)?,
        _ => return None,
    };
    let offset = number(hours)? * HOUR + number(minutes)? * MINUTE;
    Some(if text.starts_with('-') {
        -offset
    } else {
        offset
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_spelling_of_one_date() {
        for text in [
            "1990-05-17",
            "1990/5/17",
            "17.05.1990",
            "17/05/1990",
            "5/17/1990",
            "17-May-1990",
            "May 17, 1990",
            "Thursday, 17 May 1990",
            "1990-05-17 00:00:00",
            "1990-05-17T02:00+02:00[Europe/Paris]",
            "1990-05-17 00:00:00.000+00",
            "5/17/1990 12:00 AM",
            "Thu May 17 00:00:00 UTC 1990",
            "1990-05-16 19:00:00 -0500",
        ] {
            assert_eq!(Moment::only(text), Some(7441 * DAY), "{text}");
        }
    }

    #[test]
    fn counts_the_readings() {
        let cases = [
            ("03/04/1990", 2),
            ("04/04/1990", 1),
            ("17/05/90", 2),
            ("1.2.10", 0),
            ("1990-02-30", 0),
            ("555-12-3456", 0),
            ("ORD-2024-001", 0),
            ("1001-1-2", 0),
            ("2024-03-0007", 0),
            ("9999-12-31", 1),
        ];
        for (text, count) in cases {
            assert_eq!(Moment::readings(text).len(), count, "{text}");
        }
    }

    #[test]
    fn fuzz() {
        let good = [
            "Thu May 17 00:00:00 UTC 1990",
            "1990-05-17T02:00:01.5+02:00[Europe/Paris]",
            "5/17/90 9:30 PM",
            "09:30:00,5",
        ];
        crate::support::fuzz::text(&good, 20_000, |text| {
            time_of_day(text).is_some() | !Moment::readings(text).is_empty()
        });
    }
}
