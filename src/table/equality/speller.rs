//! Spells a value out as tokens. All that decides whether two values are equal is here.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD, Engine};
use bigdecimal::ToPrimitive;
use bigdecimal::num_bigint::BigInt;

use super::token::Standing::{Is, MayBe, Near, WrittenAs};
use super::token::{Demand, Reading, Standing, Token};
use super::{pasted, text};
use crate::table::decode::{parse_json, printable};
use crate::table::moment::{
    DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, Moment, SECOND, date_text, looks_like_date,
    time_of_day,
};
use crate::table::value::{EXACT_IN_DOUBLE, Logical, Meaning, Value};

/// A spreadsheet keeps this many digits of a number, and makes the rest zeros.
const SPREADSHEET_DIGITS: usize = 15;
/// A spreadsheet's number for 1970-01-01.
const SPREADSHEET_EPOCH: i128 = 25_569;
/// Documents in text in documents are followed this far.
const DEEPEST: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Record,
    Cell,
    /// A cell whose author has vouched for each character.
    ExactCell,
}

/// Whether a record's number has itself as its only token.
pub fn stands_alone(number: i64) -> bool {
    number.unsigned_abs() < 10_u64.pow(SPREADSHEET_DIGITS as u32)
}

pub fn spell(
    value: &Value,
    side: Side,
    reading: Reading,
    emit: &mut dyn FnMut(Token, Standing),
) -> Demand {
    Speller {
        side,
        reading,
        emit,
        in_doubt: false,
        depth: 0,
    }
    .value(value)
}

struct Speller<'a> {
    side: Side,
    reading: Reading,
    emit: &'a mut dyn FnMut(Token, Standing),
    /// Whether what is being spelled is only one reading of the value.
    in_doubt: bool,
    depth: usize,
}

impl Speller<'_> {
    fn emit(&mut self, token: Token, standing: Standing) {
        match (self.in_doubt, standing) {
            (false, _) => (self.emit)(token, standing),
            (true, Is) => (self.emit)(token, MayBe),
            (true, _) => {}
        }
    }

    fn doubtfully(&mut self, spell: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.in_doubt, true);
        spell(self);
        self.in_doubt = before;
    }

    fn value(&mut self, value: &Value) -> Demand {
        match value {
            Value::Null | Value::Alias(_) => {}
            Value::Bool(truth) => {
                self.truth(*truth);
                return Demand::KnownTruth;
            }
            Value::Int(number)
                if stands_alone(*number)
                    && self.side == Side::Record
                    && self.reading != Reading::Truth =>
            {
                self.emit(Token::Whole(*number), Is)
            }
            Value::Int(number) => self.whole(&number.to_string()),
            Value::Float(number) => self.number(&format!("{number:?}"), Is),
            Value::Decimal(digits) => self.number(digits, Is),
            Value::Text(written) => return self.text(text::trim(written)),
            Value::Bytes(bytes) => return self.binary(bytes),
            // Jackson writes a date as `[1990, 5, 17]`.
            Value::List(items)
                if matches!(
                    items[..],
                    [
                        Value::Int(1850..2150),
                        Value::Int(1..=12),
                        Value::Int(1..=31),
                        ..
                    ]
                ) =>
            {
                items.iter().for_each(|item| _ = self.value(item));
                return Demand::NotATime;
            }
            Value::List(items) => {
                return items
                    .iter()
                    .map(|item| self.value(item))
                    .max()
                    .unwrap_or(Demand::Nothing);
            }
            Value::Map(_) => return self.object(value),
            Value::Logical(logical) => return self.logical(logical),
        }
        Demand::Nothing
    }

    /// Avro's JSON encoding and MongoDB wrap a value in an object of one field.
    fn object(&mut self, object: &Value) -> Demand {
        let mut entries = object.entries();
        match (entries.next(), entries.next()) {
            (None, _) => Demand::Nothing,
            (Some((_, only)), None) => self.value(only),
            _ => Demand::Impossible,
        }
    }

    /// What another value holds. That one has tokens of its own, so a cell that means the whole can find it.
    fn contents(&mut self, inner: &Value) -> Demand {
        match inner {
            Value::Map(_) if inner.entries().count() > 1 => {
                self.emit(Token::Text(inner.to_json().into()), Is);
                if self.side == Side::Record {
                    self.doubtfully(|speller| {
                        inner
                            .entries()
                            .for_each(|(_, part)| _ = speller.contents(part))
                    });
                }
                Demand::Nothing
            }
            Value::Map(_) => inner
                .entries()
                .map(|(_, only)| self.contents(only))
                .max()
                .unwrap_or(Demand::Nothing),
            Value::List(items) if self.side == Side::Record => items
                .iter()
                .map(|item| self.contents(item))
                .max()
                .unwrap_or(Demand::Nothing),
            Value::List(_) => Demand::Nothing,
            single => self.value(single),
        }
    }

    fn logical(&mut self, Logical { meaning, plain }: &Logical) -> Demand {
        match meaning {
            Meaning::Date(days) => {
                return self
                    .moment(Moment {
                        wall: i128::from(*days) * DAY,
                        offset: 0,
                    })
                    .max(Demand::Time);
            }
            Meaning::Instant(nanos) => {
                return self
                    .moment(Moment {
                        wall: *nanos,
                        offset: 0,
                    })
                    .max(Demand::Time);
            }
            Meaning::Time(nanos) => {
                self.time(*nanos);
                self.count(plain.integer().unwrap_or_default().into(), WrittenAs);
                return Demand::Time;
            }
            Meaning::Symbol(number) => self.emit(Token::Whole(*number), WrittenAs),
            Meaning::Single(number) if number.abs() >= (1 << f32::MANTISSA_DIGITS) as f32 => {
                return Demand::Impossible;
            }
            // As Python prints it.
            Meaning::Single(number) => self.number(&format!("{:?}", f64::from(*number)), Is),
            Meaning::Unset | Meaning::Composed(_) => {}
            Meaning::Written(text) => self.emit(Token::Text(text.clone().into()), Is),
            Meaning::Wraps(inner) => {
                self.value(plain);
                return self.contents(inner);
            }
            Meaning::Perhaps(other) => self.doubtfully(|speller| _ = speller.value(other)),
            Meaning::Opaque => {
                if let Value::Bytes(bytes) = plain {
                    self.bytes(bytes);
                }
                return Demand::Impossible;
            }
        }
        self.value(plain)
    }

    fn truth(&mut self, truth: bool) {
        self.emit(Token::Truth(truth), Is);
        if self.side != Side::Record {
            self.emit(Token::Whole(truth.into()), MayBe);
        }
    }

    fn digits(&mut self, digits: &str, standing: Standing) {
        self.emit(
            digits
                .parse()
                .map_or_else(|_| Token::Number(digits.into()), Token::Whole),
            standing,
        );
    }

    fn count(&mut self, count: i128, standing: Standing) {
        if let Ok(count) = count.try_into() {
            self.emit(Token::Whole(count), standing);
        }
    }

    fn whole(&mut self, digits: &str) {
        self.digits(digits, Is);
        let kept = SPREADSHEET_DIGITS + usize::from(digits.starts_with('-'));
        match (digits, self.side) {
            ("0" | "1", _) if self.reading == Reading::Truth => {
                self.emit(Token::Truth(digits == "1"), Is)
            }
            ("0" | "1", Side::Cell) => self.emit(Token::Truth(digits == "1"), Near),
            _ if digits.len() <= kept => {}
            (_, Side::Record) => {
                self.digits(&format!("{:0<1$}", &digits[..kept], digits.len()), Near)
            }
            _ => {
                let double = digits
                    .parse::<f64>()
                    .ok()
                    .filter(|double| double.abs() >= EXACT_IN_DOUBLE as f64);
                double
                    .into_iter()
                    .for_each(|double| self.emit(Token::Rounded(double.to_bits()), MayBe));
            }
        }
    }

    /// `fraction` is how it stands to a number that is not whole.
    fn number(&mut self, written: &str, fraction: Standing) {
        if let Some(double) = text::rounded_double(written) {
            return self.emit(Token::Rounded(double.to_bits()), Is);
        }
        match Value::from(written)
            .decimal()
            .map(|number| number.normalized().to_plain_string())
        {
            Some(plain) if plain.contains('.') => self.emit(Token::Number(plain), fraction),
            Some(digits) => self.whole(&digits),
            None => self.emit(Token::Text(written.into()), Is),
        }
    }

    fn text(&mut self, written: &str) -> Demand {
        if text::is_whole(written) {
            self.whole(written);
            if written.len() == 32 || self.reading == Reading::Bytes {
                hex::decode(written)
                    .into_iter()
                    .for_each(|bytes| self.emit(Token::Bytes(bytes), Is));
            }
            return Demand::Nothing;
        }
        if self.reading == Reading::Number && Value::from(written).decimal().is_some() {
            self.number(written, Is);
            return Demand::Nothing;
        }
        self.emit(Token::Text(text::normal_form(written)), Is);
        if self.reading == Reading::AnyCase {
            self.emit(Token::Text(text::folded(written).into()), Is);
        }
        if self.side == Side::Cell {
            self.text_as_pasted(written);
        }
        self.text_as_number(written);
        self.text_as_truth(written);
        self.text_as_bytes(written);
        if written.starts_with(['"', '{', '['])
            && self.depth < DEEPEST
            && let Ok(document) = parse_json(written.as_bytes())
        {
            self.depth += 1;
            let demand = self.contents(&document);
            self.depth -= 1;
            return demand;
        }
        self.text_as_time(written)
    }

    fn text_as_pasted(&mut self, written: &str) {
        let mut tokens = Vec::new();
        for original in pasted::originals(written) {
            // As an exact cell, it has no such readings of its own.
            spell(
                &original[..].into(),
                Side::ExactCell,
                self.reading,
                &mut |token, standing| {
                    tokens.extend(matches!(standing, Is | WrittenAs).then(|| token.into_owned()))
                },
            );
        }
        tokens.into_iter().for_each(|token| self.emit(token, Near));
    }

    fn text_as_number(&mut self, written: &str) {
        let unsigned = written.strip_prefix('+').unwrap_or(written);
        if text::is_digits(unsigned) {
            let digits = unsigned.trim_start_matches('0');
            self.digits(if digits.is_empty() { "0" } else { digits }, Near);
        } else if text::is_fraction(written) {
            self.number(written, WrittenAs);
            // `1.10` and `1.1` are one amount, and two versions.
            if self.side == Side::Cell {
                self.number(written, MayBe);
            }
        }
        // As a spreadsheet formats an id.
        if self.side == Side::Record {
            let ungrouped = text::ungrouped(written);
            let guarded = || text::guarded(written).filter(|inner| text::is_digits(inner));
            if let Some(digits) = ungrouped.as_deref().or_else(guarded) {
                self.digits(digits, Near);
            }
        }
        if self.side != Side::Cell {
            return;
        }
        if let Some(amount) = text::without_currency(written) {
            self.doubtfully(|speller| {
                amount
                    .into_iter()
                    .for_each(|amount| speller.number(&amount, Is))
            });
        }
        let grouped = text::ungrouped(written);
        grouped.iter().for_each(|digits| self.digits(digits, MayBe));
        let with_point = written.replacen(',', ".", 1);
        if with_point != written && text::is_fraction(&with_point) {
            match grouped {
                Some(_) => self.doubtfully(|speller| speller.number(&with_point, Is)),
                None => self.number(&with_point, Is),
            }
        }
    }

    fn text_as_truth(&mut self, written: &str) {
        let standing = if self.reading == Reading::Truth {
            Is
        } else {
            WrittenAs
        };
        match (text::truth(written), text::short_truth(written)) {
            (Some(truth), _) => self.truth(truth),
            (_, Some(truth)) => self.emit(Token::Truth(truth), standing),
            _ => {}
        }
    }

    fn text_as_bytes(&mut self, written: &str) {
        let by_type = || (self.reading == Reading::Bytes).then(|| hex::decode(written).ok())?;
        let bytes = text::uuid(written)
            .or_else(|| text::marked_bytes(written))
            .or_else(by_type)
            .or_else(|| text::likely_bytes(written));
        match bytes {
            Some(bytes) if self.side == Side::Record => self.emit(Token::Bytes(bytes), Is),
            Some(bytes) => self.bytes(&bytes),
            None => {}
        }
        // Kafka Connect's decimal, where its schema was left out.
        if self.side == Side::Record
            && (written.len() == 4 || written.ends_with('='))
            && written.len() <= 12
            && let Ok(bytes) = BASE64_STANDARD.decode(written)
            && let Some(unscaled) = BigInt::from_signed_bytes_be(&bytes).to_i64()
            && (unscaled > 0 || written.ends_with('='))
        {
            self.emit(
                Token::Whole(unscaled),
                if written.ends_with('=') { MayBe } else { Near },
            );
        }
    }

    fn text_as_time(&mut self, written: &str) -> Demand {
        match Moment::readings(written)[..] {
            [] if looks_like_date(written) => return Demand::NotATime,
            [] => time_of_day(written)
                .into_iter()
                .for_each(|nanos| self.time(nanos)),
            [only] => return self.moment(only),
            ref several => {
                if looks_like_date(written) {
                    self.emit(Token::Text(text::unpadded_date(written).into()), Is);
                }
                self.doubtfully(|speller| {
                    for moment in several {
                        speller.emit(Token::Instant(moment.instant()), Is);
                        speller.counts(moment.instant(), Is);
                    }
                });
            }
        }
        Demand::Nothing
    }

    fn moment(&mut self, moment: Moment) -> Demand {
        let instant = moment.instant();
        self.emit(Token::Instant(instant), Is);
        self.counts(instant, WrittenAs);
        for nanos in [instant, moment.wall] {
            for unit in [1, MICROSECOND, MILLISECOND, SECOND, MINUTE, DAY] {
                self.emit(Token::Instant(nanos - nanos.rem_euclid(unit)), Near);
            }
        }
        for unit in [MILLISECOND, SECOND] {
            self.count(instant.div_euclid(unit), Near);
        }
        if self.side == Side::Record && instant % DAY == 0 {
            self.count(instant / DAY + SPREADSHEET_EPOCH, Near);
        }
        // A date is often kept as its midnight in some other zone.
        match self.side {
            Side::Record if instant % (HOUR / 4) == 0 => {
                self.emit(Token::Instant(instant + (-instant).rem_euclid(DAY)), Near)
            }
            Side::Cell if instant % DAY == 0 => (-14..=12)
                .for_each(|hours| self.count((instant + hours * HOUR) / MILLISECOND, Near)),
            _ => {}
        }
        Demand::KnownDate
    }

    /// The whole numbers that are written for an instant.
    fn counts(&mut self, nanos: i128, standing: Standing) {
        for unit in [1, MICROSECOND, MILLISECOND, SECOND, DAY]
            .into_iter()
            .filter(|unit| nanos % unit == 0)
        {
            self.count(nanos / unit, standing);
        }
        if nanos % DAY == 0
            && let Some(date) = date_text((nanos / DAY) as i64)
            && looks_like_date(&date)
        {
            self.digits(&date.replace('-', ""), standing);
        }
    }

    fn time(&mut self, nanos: i128) {
        self.emit(Token::TimeOfDay(nanos), Is);
        for unit in [1, MICROSECOND, MILLISECOND, SECOND, MINUTE] {
            self.emit(Token::TimeOfDay(nanos - nanos.rem_euclid(unit)), Near);
            // A count with no type could be in any unit.
            if self.side != Side::Record && unit <= MILLISECOND {
                self.count(nanos / unit, Near);
            }
        }
    }

    /// Bytes that came as bytes, which may hold text or a number.
    fn binary(&mut self, bytes: &[u8]) -> Demand {
        self.bytes(bytes);
        let written = printable(bytes);
        // As Kafka's Integer and Long serializers write them.
        if matches!(bytes.len(), 4 | 8) {
            let is_number = written.is_none() && self.reading != Reading::Bytes;
            let number = BigInt::from_signed_bytes_be(bytes).to_string();
            self.digits(&number, if is_number { WrittenAs } else { MayBe });
        }
        if let Some(written) = written {
            return self.text(written.trim());
        }
        let latin: String = bytes.iter().copied().map(char::from).collect();
        self.emit(Token::Text(latin.into()), MayBe);
        if matches!(bytes.len(), 4 | 8 | 16) || self.reading == Reading::Bytes {
            Demand::Nothing
        } else {
            Demand::Bytes
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.emit(Token::Bytes(bytes.to_vec()), Is);
        let hex = hex::encode(bytes);
        if text::is_whole(&hex) {
            // The same digits may be a number that another value holds.
            let is_clear = !matches!(bytes.len(), 4 | 8)
                && printable(bytes).is_none()
                && (self.side == Side::Record || bytes.len() > 8);
            self.digits(&hex, if is_clear { WrittenAs } else { Near });
        }
        let encodings = [
            hex.to_uppercase(),
            hex,
            BASE64_STANDARD.encode(bytes),
            BASE64_URL_SAFE.encode(bytes),
            BASE64_URL_SAFE_NO_PAD.encode(bytes),
        ];
        for encoded in encodings {
            self.emit(Token::Text(encoded.into()), WrittenAs);
        }
    }
}
