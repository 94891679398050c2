//! Date and time functions. Times are epoch milliseconds.

use jiff::{Timestamp, ToSpan, Unit, Zoned, ZonedRound};

use crate::error::Result;
use crate::table::date_pattern::{DatePattern, time_zone};
use crate::table::expr::function::{Function, LiteralCheck, Outcome, function, text};
use crate::table::time::{TimeFormat, unit_nanos};
use crate::table::value::{Fault, Value};

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

const PATTERN_AND_ZONE: &[LiteralCheck] = &[
    (
        1,
        |pattern| DatePattern::new(pattern).is_ok(),
        "a date pattern such as 'yyyy-MM-dd HH:mm:ss'",
    ),
    (
        2,
        |zone| time_zone(zone).is_ok(),
        "a time zone such as 'Europe/Paris'",
    ),
];
const ZONE: &[LiteralCheck] = &[(
    1,
    |zone| time_zone(zone).is_ok(),
    "a time zone such as 'Europe/Paris'",
)];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "toepochseconds toepochsecondsbucket",
        1..=2,
        to_epoch::<SECOND>,
    ),
    function(
        "toepochminutes toepochminutesbucket",
        1..=2,
        to_epoch::<MINUTE>,
    ),
    function("toepochhours toepochhoursbucket", 1..=2, to_epoch::<HOUR>),
    function("toepochdays toepochdaysbucket", 1..=2, to_epoch::<DAY>),
    function("toepochsecondsrounded", 2..=2, rounded::<SECOND>),
    function("toepochminutesrounded", 2..=2, rounded::<MINUTE>),
    function("toepochhoursrounded", 2..=2, rounded::<HOUR>),
    function("toepochdaysrounded", 2..=2, rounded::<DAY>),
    function("round", 2..=2, rounded::<1>),
    function(
        "fromepochseconds fromepochsecondsbucket",
        1..=2,
        from_epoch::<SECOND>,
    ),
    function(
        "fromepochminutes fromepochminutesbucket",
        1..=2,
        from_epoch::<MINUTE>,
    ),
    function(
        "fromepochhours fromepochhoursbucket",
        1..=2,
        from_epoch::<HOUR>,
    ),
    function(
        "fromepochdays fromepochdaysbucket",
        1..=2,
        from_epoch::<DAY>,
    ),
    function("totimestamp fromtimestamp", 1..=1, from_epoch::<1>),
    function("fromiso8601", 1..=1, |a| {
        TimeFormat::Timestamp.to_millis(&a[0]).map(Value::Int)
    }),
    function("fromdatetime", 2..=4, from_date_time).checking(PATTERN_AND_ZONE),
    function("todatetime", 2..=3, |a| {
        pattern(a).value_at(a[0].integer()?)
    })
    .checking(PATTERN_AND_ZONE),
    function("datetrunc", 2..=5, date_trunc),
    function("datetimeconvert", 4..=4, date_time_convert),
    function("year", 1..=2, |a| part(a, |time| time.year())).checking(ZONE),
    function("quarter", 1..=2, |a| part(a, |time| (time.month() + 2) / 3)).checking(ZONE),
    function("month monthofyear", 1..=2, |a| part(a, |time| time.month())).checking(ZONE),
    function("week weekofyear", 1..=2, |a| {
        part(a, |time| time.date().iso_week_date().week())
    })
    .checking(ZONE),
    function("day dayofmonth", 1..=2, |a| part(a, |time| time.day())).checking(ZONE),
    function("dayofyear doy", 1..=2, |a| {
        part(a, |time| time.day_of_year())
    })
    .checking(ZONE),
    function("dayofweek dow", 1..=2, |a| {
        part(a, |time| time.weekday().to_monday_one_offset())
    })
    .checking(ZONE),
    function("hour", 1..=2, |a| part(a, |time| time.hour())).checking(ZONE),
    function("minute", 1..=2, |a| part(a, |time| time.minute())).checking(ZONE),
    function("second", 1..=2, |a| part(a, |time| time.second())).checking(ZONE),
    function("millisecond", 1..=2, |a| part(a, |time| time.millisecond())).checking(ZONE),
];

fn bucket(arguments: &[Value]) -> Result<i64, Fault> {
    arguments.get(1).map_or(Ok(1), Value::integer)
}

fn to_epoch<const UNIT: i64>(arguments: &[Value]) -> Outcome {
    (arguments[0].integer()? / UNIT)
        .checked_div(bucket(arguments)?)
        .map(Value::Int)
        .ok_or(Fault)
}

fn rounded<const UNIT: i64>(arguments: &[Value]) -> Outcome {
    Ok(Value::Int(
        to_epoch::<UNIT>(arguments)?.integer()? * bucket(arguments)?,
    ))
}

fn from_epoch<const UNIT: i64>(arguments: &[Value]) -> Outcome {
    let units = arguments[0].integer()?.checked_mul(bucket(arguments)?);
    units
        .and_then(|units| units.checked_mul(UNIT))
        .map(Value::Int)
        .ok_or(Fault)
}

fn pattern(arguments: &[Value]) -> TimeFormat {
    TimeFormat::Pattern {
        pattern: text(&arguments[1]),
        zone: arguments.get(2).map_or("UTC".into(), text),
    }
}

fn from_date_time(arguments: &[Value]) -> Outcome {
    pattern(arguments)
        .to_millis(&arguments[0])
        .map(Value::Int)
        .or_else(|fault| arguments.get(3).cloned().ok_or(fault))
}

fn zoned(millis: i64, zone: Option<&Value>) -> Result<Zoned, Fault> {
    let zone = zone.map_or(Ok(jiff::tz::TimeZone::UTC), |zone| time_zone(&text(zone)))?;
    Ok(Timestamp::from_millisecond(millis)
        .map_err(|_| Fault)?
        .to_zoned(zone))
}

fn part<T: Into<i64>>(arguments: &[Value], of: fn(&Zoned) -> T) -> Outcome {
    Ok(Value::Int(
        of(&zoned(arguments[0].integer()?, arguments.get(1))?).into(),
    ))
}

/// `dateTrunc(unit, time[, inputUnit[, zone[, outputUnit]]])`.
fn date_trunc(arguments: &[Value]) -> Outcome {
    let epoch = |unit: &Value| unit_nanos(&text(unit)).map(TimeFormat::Epoch).ok_or(Fault);
    let input = arguments.get(2).map_or(Ok(TimeFormat::Timestamp), epoch)?;
    let output = arguments.get(4).map_or(Ok(input.clone()), epoch)?;
    let time = zoned(input.to_millis(&arguments[1])?, arguments.get(3))?;
    let down_to = |unit| {
        time.round(
            ZonedRound::new()
                .smallest(unit)
                .mode(jiff::RoundMode::Trunc),
        )
    };
    let first_of = |month: i8| time.with().month(month).day(1).build()?.start_of_day();
    let truncated = match text(&arguments[0]).to_ascii_lowercase().as_str() {
        "millisecond" => Ok(time.clone()),
        "second" => down_to(Unit::Second),
        "minute" => down_to(Unit::Minute),
        "hour" => down_to(Unit::Hour),
        "day" => time.start_of_day(),
        "week" => time
            .checked_sub(time.weekday().to_monday_zero_offset().days())
            .and_then(|monday| monday.start_of_day()),
        "month" => first_of(time.month()),
        "quarter" => first_of((time.month() - 1) / 3 * 3 + 1),
        "year" => first_of(1),
        _ => return Err(Fault),
    };
    output.value_at(truncated.map_err(|_| Fault)?.timestamp().as_millisecond())
}

/// `dateTimeConvert(time, inputFormat, outputFormat, granularity)`.
fn date_time_convert(arguments: &[Value]) -> Outcome {
    let format = |text: String| TimeFormat::parse(&text).map_err(|_| Fault);
    let step = format(text(&arguments[3]) + ":EPOCH")?;
    let millis = format(text(&arguments[1]))?.to_millis(&arguments[0])?;
    let output = format(text(&arguments[2]))?;
    // As in Pinot, a count is cut towards zero, and a date towards the past.
    let into_step = match (&step, &output) {
        (TimeFormat::Epoch(nanos), TimeFormat::Pattern { .. }) => {
            millis.rem_euclid((nanos / 1_000_000).max(1))
        }
        _ => millis - step.to_millis(&step.value_at(millis)?)?,
    };
    output.value_at(millis.checked_sub(into_step).ok_or(Fault)?)
}
