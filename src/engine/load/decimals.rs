//! Whether a CSV file's numbers have decimal points or commas.

use crate::error::{Result, invalid};
use crate::table::{DataType, Meaning, Projection, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Point,
    Comma,
}

/// What a schema makes of one of a file's fields.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Use {
    Unknown,
    Other,
    Fraction,
    Whole,
}

impl Use {
    pub fn of(field: &str, projection: &Projection) -> Use {
        let readers = projection
            .visible()
            .iter()
            .filter(|derivation| derivation.source.fields().contains(field));
        let uses = readers.map(|derivation| match derivation.column.data_type {
            DataType::Int | DataType::Long if derivation.column.name == field => Use::Whole,
            numeric if numeric.is_numeric() => Use::Fraction,
            _ => Use::Other,
        });
        uses.max().unwrap_or(Use::Unknown)
    }
}

/// The number in JSON's syntax, if the text is one with this separator. The other may group its thousands.
fn reading(text: &str, separator: Separator) -> Option<String> {
    let (mark, grouping) = if separator == Separator::Comma {
        (',', '.')
    } else {
        ('.', ',')
    };
    let (sign, digits) = text
        .strip_prefix('-')
        .map_or(("", text), |rest| ("-", rest));
    let (whole, fraction) = digits
        .split_once(mark)
        .map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split(grouping);
    let first = groups
        .next()
        .filter(|first| is_digits(first) && (first.len() == 1 || !first.starts_with('0')))?;
    let is_grouped =
        |group: &str| group.len() == 3 && is_digits(group) && first.len() <= 3 && first != "0";
    (groups.all(is_grouped) && fraction.is_none_or(is_digits)).then(|| {
        format!(
            "{sign}{}{}",
            whole.replace(grouping, ""),
            fraction.map_or(String::new(), |digits| format!(".{digits}"))
        )
    })
}

/// A cell of a file with decimal commas. It keeps its text, for the columns that want that.
pub fn with_comma(text: &str) -> Option<Value> {
    let number = text
        .contains([',', '.'])
        .then(|| reading(text, Separator::Comma))??;
    Some(Meaning::Written(text.into()).of(Value::number(&number)))
}

#[derive(Clone, Copy, Default)]
struct Seen {
    only_comma: bool,
    only_point: bool,
    /// As in `1,250`.
    either_with_comma: bool,
    /// As in `1.250`.
    either_with_point: bool,
}

/// What the cells have shown so far.
#[derive(Default)]
pub struct Evidence {
    in_numbers: Seen,
    in_unknown_fields: Seen,
    /// A whole number with three decimals is more likely one in thousands.
    grouped_whole: bool,
}

impl Evidence {
    pub fn note(&mut self, text: &str, used_as: Use) {
        if used_as == Use::Other
            || !text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
            || !text.contains([',', '.'])
        {
            return;
        }
        let seen = if used_as == Use::Unknown {
            &mut self.in_unknown_fields
        } else {
            &mut self.in_numbers
        };
        match (
            reading(text, Separator::Comma).is_some(),
            reading(text, Separator::Point).is_some(),
        ) {
            (true, false) => seen.only_comma = true,
            (false, true) => seen.only_point = true,
            (true, true) if text.contains(',') => seen.either_with_comma = true,
            (true, true) => {
                (seen.either_with_point, self.grouped_whole) =
                    (true, self.grouped_whole || used_as == Use::Whole)
            }
            (false, false) => {}
        }
    }

    pub fn verdict(&self, delimiter: u8) -> Result<Separator> {
        let unclear = || {
            Err(invalid!(
                "it is unclear whether its numbers have decimal points or commas; set input.decimalSeparator"
            ))
        };
        let numbers = self.in_numbers;
        let decisive = if numbers.only_comma || numbers.only_point {
            numbers
        } else {
            self.in_unknown_fields
        };
        match (delimiter, decisive.only_comma, decisive.only_point) {
            (b';', true, false) => Ok(Separator::Comma),
            (b';', true, true) if numbers.only_comma => unclear(),
            (b';', false, false) | (b';', true, true)
                if numbers.either_with_comma || self.grouped_whole =>
            {
                unclear()
            }
            _ if numbers.only_comma && numbers.either_with_point && !numbers.only_point => {
                unclear()
            }
            _ => Ok(Separator::Point),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(delimiter: u8, cells: &[&str]) -> Option<Separator> {
        let mut evidence = Evidence::default();
        cells
            .iter()
            .for_each(|cell| evidence.note(cell, Use::Fraction));
        evidence.verdict(delimiter).ok()
    }

    #[test]
    fn a_file_shows_its_separator_or_is_refused() {
        assert_eq!(verdict(b';', &["1.250", "12,50"]), Some(Separator::Comma));
        assert_eq!(verdict(b';', &["1.250.000", "7"]), Some(Separator::Comma));
        assert_eq!(verdict(b';', &["0,125"]), Some(Separator::Comma));
        assert_eq!(
            verdict(b';', &["1.250", "12.5", "28.12.2026"]),
            Some(Separator::Point)
        );
        assert_eq!(verdict(b';', &["12,5", "12.5"]), None);
        assert_eq!(verdict(b';', &["1,250"]), None);
        assert_eq!(verdict(b'\t', &["1.250", "12,50"]), None);
        assert_eq!(verdict(b',', &["1.250", "n/a"]), Some(Separator::Point));
    }

    #[test]
    fn a_number_with_a_comma_keeps_its_text() {
        let value = with_comma("-1.250,50").unwrap();
        assert_eq!(
            (value.float(), value.into_text().as_str()),
            (Ok(-1250.5), "-1.250,50")
        );
        assert_eq!(with_comma("28.12.2026"), None);
    }
}
