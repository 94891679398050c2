//! Cron schedules, in Quartz's dialect (6 or 7 fields) and the classic one (5 fields).

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::error::{At, Result, invalid};

const MONTHS: [&str; 12] = [
    "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC",
];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const LAST_YEAR: i16 = 2199;

type Values = BTreeSet<i16>;

#[derive(Clone, Debug)]
pub struct Schedule {
    seconds: Values,
    minutes: Values,
    hours: Values,
    /// A day is chosen if any of these chooses it. With none, every day is.
    days: Vec<Days>,
    months: Values,
    years: Values,
    zone: TimeZone,
}

/// Weekdays here count from 0 for Sunday.
#[derive(Clone, Debug)]
enum Days {
    OfMonth(Values),
    BeforeLast(i16),
    /// The working day nearest to this day, or to the last, within the month.
    NearestWorkday(Option<i16>),
    OfWeek(Values),
    LastWeekday(i16),
    NthWeekday(i16, i16),
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Quartz,
    Classic,
}

struct Field {
    name: &'static str,
    least: i16,
    most: i16,
    names: &'static [&'static str],
}

impl Field {
    const fn new(name: &'static str, least: i16, most: i16) -> Field {
        Field {
            name,
            least,
            most,
            names: &[],
        }
    }

    fn value(&self, text: &str) -> Result<i16> {
        let named = self
            .names
            .iter()
            .position(|name| *name == text)
            .map(|index| index as i16 + self.least);
        let value = named
            .or(text.parse().ok())
            .filter(|value| (self.least..=self.most).contains(value));
        value.ok_or_else(|| {
            invalid!(
                "`{text}` is not a {} from {} to {}",
                self.name,
                self.least,
                self.most
            )
        })
    }

    fn values(&self, text: &str) -> Result<Values> {
        let mut values = Values::new();
        for item in text.split(',') {
            let (range, step) = item
                .split_once('/')
                .map_or((item, None), |(range, step)| (range, Some(step)));
            let (first, last) = match (range, range.split_once('-')) {
                ("*", _) => (self.least, self.most),
                ("", _) if step.is_some() => (self.least, self.most),
                (_, Some((first, last))) => (self.value(first)?, self.value(last)?),
                _ if step.is_some() => (self.value(range)?, self.most),
                _ => (self.value(range)?, self.value(range)?),
            };
            let step = step
                .map_or(Ok(1), |step| Field::new("step", 1, self.most).value(step))
                .at(self.name)?;
            let span = self.most - self.least + 1;
            // A range such as 22-2 wraps around.
            let steps = (0..=(last - first).rem_euclid(span)).step_by(step as usize);
            values.extend(steps.map(|ahead| self.least + (first - self.least + ahead) % span));
        }
        Ok(values)
    }
}

impl Schedule {
    pub fn parse(text: &str, zone: Option<&str>) -> Result<Schedule> {
        let zone = match zone {
            Some(name) => TimeZone::get(name)
                .map_err(|_| invalid!("`{name}` is not an IANA time zone, such as `Europe/Paris`")),
            None => Ok(TimeZone::UTC),
        };
        let schedule = Schedule::parse_fields(&text.to_ascii_uppercase(), zone.at("timeZone")?);
        let schedule = schedule.at(format_args!("schedule `{text}`"))?;
        match schedule.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(schedule),
            None => Err(invalid!("schedule `{text}`: no date matches it")),
        }
    }

    fn parse_fields(text: &str, zone: TimeZone) -> Result<Schedule> {
        let text = match text.trim() {
            "@HOURLY" => "0 * * * *",
            "@DAILY" | "@MIDNIGHT" => "0 0 * * *",
            "@WEEKLY" => "0 0 * * 0",
            "@MONTHLY" => "0 0 1 * *",
            "@YEARLY" | "@ANNUALLY" => "0 0 1 1 *",
            fields => fields,
        };
        let fields: Vec<&str> = text.split_whitespace().collect();
        let dialect = if fields.len() > 5 {
            Dialect::Quartz
        } else {
            Dialect::Classic
        };
        let [second, minute, hour, day, month, weekday, year] = match fields[..] {
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday, "*"],
            [second, minute, hour, day, month, weekday] => {
                [second, minute, hour, day, month, weekday, "*"]
            }
            [second, minute, hour, day, month, weekday, year] => {
                [second, minute, hour, day, month, weekday, year]
            }
            _ => {
                return Err(invalid!(
                    "write 6 or 7 Quartz fields, such as `0 */5 * * * ?`, or 5 classic ones"
                ));
            }
        };
        let restricts = |field: &&str| !matches!(*field, "*" | "?");
        let of_month = Some(day).filter(restricts).map(days_of_month);
        let of_week = Some(weekday)
            .filter(restricts)
            .map(|text| days_of_week(text, dialect));
        let days = of_month
            .into_iter()
            .chain(of_week)
            .collect::<Result<Vec<_>>>()?;
        if dialect == Dialect::Quartz && days.len() == 2 {
            return Err(invalid!(
                "Quartz takes a day of the month or a day of the week; write `?` for the other"
            ));
        }
        Ok(Schedule {
            seconds: Field::new("second", 0, 59).values(second)?,
            minutes: Field::new("minute", 0, 59).values(minute)?,
            hours: Field::new("hour", 0, 23).values(hour)?,
            days,
            months: Field {
                names: &MONTHS,
                ..Field::new("month", 1, 12)
            }
            .values(month)?,
            years: Field::new("year", 1970, LAST_YEAR).values(year)?,
            zone,
        })
    }

    /// The first time after `after`. A local time that daylight saving skips runs an hour later, and one that it
    /// repeats runs once, unless the schedule runs in every hour.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let today = self.zone.to_datetime(after).date();
        let dates = today
            .series(jiff::Span::new().days(1))
            .take_while(|date| date.year() <= LAST_YEAR);
        dates
            .filter(|date| self.chooses(*date))
            .find_map(|date| self.first_on(date, after))
    }

    fn first_on(&self, date: Date, after: Timestamp) -> Option<Timestamp> {
        let minutes = self
            .hours
            .iter()
            .flat_map(|hour| self.minutes.iter().map(move |minute| (*hour, *minute)));
        let starts = minutes.flat_map(|(hour, minute)| {
            let local = self
                .zone
                .to_ambiguous_timestamp(date.at(hour as i8, minute as i8, 0, 0));
            [
                local.compatible().ok(),
                local.later().ok().filter(|_| self.hours.len() == 24),
            ]
        });
        let first_in_minute = |start: Timestamp| {
            let times = self
                .seconds
                .iter()
                .map(|second| start.as_second() + i64::from(*second));
            times
                .filter_map(|time| Timestamp::from_second(time).ok())
                .find(|time| *time > after)
        };
        starts
            .flatten()
            .filter(|start| start.as_second() + 60 > after.as_second())
            .filter_map(first_in_minute)
            .min()
    }

    fn chooses(&self, date: Date) -> bool {
        self.years.contains(&date.year())
            && self.months.contains(&date.month().into())
            && (self.days.is_empty() || self.days.iter().any(|days| days.choose(date)))
    }
}

fn days_of_month(text: &str) -> Result<Days> {
    let field = Field::new("day of the month", 1, 31);
    Ok(
        match (text, text.strip_prefix("L-"), text.strip_suffix('W')) {
            ("L", ..) => Days::BeforeLast(0),
            ("LW", ..) => Days::NearestWorkday(None),
            (_, Some(before), _) => Days::BeforeLast(field.value(before)?),
            (.., Some(day)) => Days::NearestWorkday(Some(field.value(day)?)),
            _ => Days::OfMonth(field.values(text)?),
        },
    )
}

fn days_of_week(text: &str, dialect: Dialect) -> Result<Days> {
    let numbered = match dialect {
        Dialect::Quartz => Field::new("day of the week (1 is Sunday)", 1, 7),
        Dialect::Classic => Field::new("day of the week (0 is Sunday)", 0, 7),
    };
    let field = Field {
        names: &WEEKDAYS,
        ..numbered
    };
    let from_sunday = |value: i16| (value - field.least) % 7;
    Ok(match (text, text.split_once('#'), text.strip_suffix('L')) {
        ("L", ..) => Days::OfWeek([6].into()),
        (_, Some((day, nth)), _) => Days::NthWeekday(
            from_sunday(field.value(day)?),
            Field::new("week of the month", 1, 5).value(nth)?,
        ),
        (.., Some(day)) => Days::LastWeekday(from_sunday(field.value(day)?)),
        _ => Days::OfWeek(field.values(text)?.into_iter().map(from_sunday).collect()),
    })
}

impl Days {
    fn choose(&self, date: Date) -> bool {
        let (day, last) = (i16::from(date.day()), i16::from(date.days_in_month()));
        let weekday = i16::from(date.weekday().to_sunday_zero_offset());
        match *self {
            Days::OfMonth(ref days) => days.contains(&day),
            Days::BeforeLast(before) => day == last - before,
            Days::NearestWorkday(target) => {
                let target = target.unwrap_or(last);
                let nearest = match (weekday + target - day).rem_euclid(7) {
                    6 if target == 1 => 3,
                    6 => target - 1,
                    0 if target == last => target - 2,
                    0 => target + 1,
                    _ => target,
                };
                target <= last && day == nearest
            }
            Days::OfWeek(ref weekdays) => weekdays.contains(&weekday),
            Days::LastWeekday(wanted) => weekday == wanted && day + 7 > last,
            Days::NthWeekday(wanted, nth) => weekday == wanted && (day + 6) / 7 == nth,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(text: &str, zone: Option<&str>, after: &str) -> String {
        Schedule::parse(text, zone)
            .unwrap()
            .next_after(after.parse().unwrap())
            .unwrap()
            .to_string()
    }

    #[test]
    fn finds_the_next_time() {
        // 2026-08-01 is a Saturday.
        let cases = [
            ("0 */5 * * * ?", "2026-08-01T00:05:00Z"),
            ("*/2 * * * * ?", "2026-08-01T00:00:02Z"),
            ("0 0 3 ? * 1", "2026-08-02T03:00:00Z"),
            ("0 3 * * 1", "2026-08-03T03:00:00Z"),
            ("0 3 * * 7", "2026-08-02T03:00:00Z"),
            ("0 3 15 * mon", "2026-08-03T03:00:00Z"),
            ("0 0 0 L * ?", "2026-08-31T00:00:00Z"),
            ("0 0 0 L-3 * ?", "2026-08-28T00:00:00Z"),
            ("0 0 0 LW 10 ?", "2026-10-30T00:00:00Z"),
            ("0 0 0 1W * ?", "2026-08-03T00:00:00Z"),
            ("0 0 0 15W * ?", "2026-08-14T00:00:00Z"),
            ("0 0 0 ? * 6L", "2026-08-28T00:00:00Z"),
            ("0 0 0 ? * L", "2026-08-08T00:00:00Z"),
            ("0 0 0 ? * fri#3", "2026-08-21T00:00:00Z"),
            ("0 5/15 22-2 * * ?", "2026-08-01T00:05:00Z"),
            ("0 0 0 1 NOV-FEB ? 2027", "2027-01-01T00:00:00Z"),
            ("@daily", "2026-08-02T00:00:00Z"),
        ];
        for (text, expected) in cases {
            assert_eq!(next(text, None, "2026-08-01T00:00:00Z"), expected, "{text}");
        }
    }

    #[test]
    fn daylight_saving_neither_loses_nor_repeats_a_daily_run() {
        let paris = Some("Europe/Paris");
        assert_eq!(
            next("0 30 2 * * ?", paris, "2026-03-28T12:00:00Z"),
            "2026-03-29T01:30:00Z"
        );
        assert_eq!(
            next("0 30 2 * * ?", paris, "2026-10-25T00:30:00Z"),
            "2026-10-26T01:30:00Z"
        );
        assert_eq!(
            next("0 30 * * * ?", paris, "2026-10-25T00:30:00Z"),
            "2026-10-25T01:30:00Z"
        );
    }

    #[test]
    fn refuses_what_cannot_run() {
        for text in [
            "",
            "* * *",
            "0 0 25 * * ?",
            "0 0 0 1 * 2",
            "0 0 0 ? * 0",
            "0 0 0 30 2 ?",
            "0 */0 * * * ?",
            "0 , * * *",
        ] {
            assert!(Schedule::parse(text, None).is_err(), "{text}");
        }
        assert!(
            Schedule::parse("0 0 * * *", Some("Mars/Olympus"))
                .unwrap_err()
                .message
                .starts_with("timeZone")
        );
    }

    #[test]
    fn fuzz() {
        let good = [
            "0 */5 * * * ?",
            "30 2 1,15 * MON-FRI",
            "0 0 3 L-2 JAN-JUN ? 2030-2040/2",
            "0 0 0 15W * ?",
            "0 0 0 ? * 6#3",
            "0 0 0 ? * 2L",
        ];
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        crate::support::fuzz::text(&good, 5_000, |text| {
            let schedule = Schedule::parse(text, Some("Europe/Paris"));
            schedule
                .inspect(|schedule| assert!(schedule.next_after(now).is_none_or(|next| next > now)))
                .is_ok()
        });
    }
}
