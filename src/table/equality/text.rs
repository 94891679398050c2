//! What a piece of text spells.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use icu_normalizer::ComposingNormalizer;

use crate::table::value::{EXACT_IN_DOUBLE, Value};

/// Without outer spaces, nor the invisible marks that come with text copied from a page.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}'))
}

/// `3/4/1990` for `03-04-1990`.
pub fn unpadded_date(text: &str) -> String {
    let parts = text
        .split(['/', '-'])
        .map(|part| part.trim_start_matches('0'));
    parts.collect::<Vec<_>>().join("/")
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A whole number as a program prints it.
pub fn is_whole(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    is_digits(digits) && (text == "0" || !digits.starts_with('0'))
}

/// A number with a point or a negative exponent. `1e3` is more likely an id.
pub fn is_fraction(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
        && (text.contains('.') || text.contains("e-") || text.contains("E-"))
        && serde_json::from_str::<f64>(text).is_ok()
}

/// The double that a number was printed from, if that is too large to tell whole numbers apart.
pub fn rounded_double(text: &str) -> Option<f64> {
    if !text.contains(['e', 'E']) && !text.ends_with(".0") {
        return None;
    }
    let double = text
        .parse::<f64>()
        .ok()
        .filter(|double| double.abs() >= EXACT_IN_DOUBLE as f64)?;
    let written = Value::from(text).decimal()?;
    let is_print_of = |print: String| {
        Value::Text(print)
            .decimal()
            .is_some_and(|number| number == written)
    };
    (is_print_of(double.to_string())
        || is_print_of(format!("{double:.0}"))
        || is_print_of(format!("{double:.16e}")))
    .then_some(double)
}

/// Whether it is a long id that has been through a float, or been shortened for display.
pub fn has_lost_digits(text: &str) -> bool {
    let is_shortened = |(digits, exponent): (&str, &str)| {
        let decimals = digits
            .split_once('.')
            .map_or(0, |(_, decimals)| decimals.len());
        exponent
            .parse::<usize>()
            .is_ok_and(|exponent| exponent >= 11 && exponent > decimals + 2)
    };
    is_fraction(text)
        && (rounded_double(text).is_some() || text.split_once(['e', 'E']).is_some_and(is_shortened))
}

/// The digits of `1,234,567` or `1 234`.
pub fn ungrouped(text: &str) -> Option<String> {
    let mut groups = text.split([',', '.', '\'', ' ', '\u{a0}', '\u{202f}']);
    let first = groups.next().filter(|first| {
        is_whole(first) && *first != "0" && first.trim_start_matches('-').len() <= 3
    })?;
    let mut digits = first.to_owned();
    for group in groups {
        digits += (group.len() == 3 && is_digits(group)).then_some(group)?;
    }
    (digits != text).then_some(digits)
}

/// What a spreadsheet keeps as text: the inside of `="1003"`, or the digits of `'1003`.
pub fn guarded(text: &str) -> Option<&str> {
    let formula = || text.strip_prefix("=\"")?.strip_suffix('"');
    text.strip_prefix('\'')
        .filter(|rest| is_digits(rest))
        .or_else(formula)
        .filter(|inner| !inner.is_empty())
}

/// In either case, with or without dashes, braces or `urn:uuid:`.
pub fn uuid(text: &str) -> Option<Vec<u8>> {
    let text = text
        .strip_prefix("urn:uuid:")
        .unwrap_or(text)
        .trim_start_matches('{')
        .trim_end_matches('}');
    let has_dashes = || {
        [8, 13, 18, 23]
            .iter()
            .all(|at| text.as_bytes()[*at] == b'-')
    };
    let shaped = text.len() == 32 || (text.len() == 36 && has_dashes());
    shaped
        .then(|| hex::decode(text.replace('-', "")).ok())?
        .filter(|bytes| bytes.len() == 16)
}

/// Bytes that say that they are bytes: `0xCAFE`, `\xcafe`, `X'CAFE'` or Python's `b'\xca\xfe'`.
pub fn marked_bytes(text: &str) -> Option<Vec<u8>> {
    match text.as_bytes() {
        [b'0' | b'\\', b'x' | b'X', hex @ ..] | [b'x' | b'X', b'\'', hex @ .., b'\'']
            if !hex.is_empty() =>
        {
            hex::decode(hex).ok()
        }
        [b'b', b'\'', escaped @ .., b'\''] | [b'b', b'"', escaped @ .., b'"'] => unescape(escaped),
        _ => None,
    }
}

fn unescape(mut escaped: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match escaped {
            [] => return Some(bytes),
            [b'\\', b'x', high, low, rest @ ..] => (hex::decode([*high, *low]).ok()?[0], rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        escaped = rest;
    }
}

/// Hex or base64 that is unlikely to be a word or a number.
pub fn likely_bytes(text: &str) -> Option<Vec<u8>> {
    if text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return hex::decode(text).ok();
    }
    text.ends_with('=')
        .then(|| BASE64_STANDARD.decode(text).ok())?
}

/// Whether someone who meant bytes could have written it. A short number or a word is not taken so.
pub fn could_be_bytes(text: &str) -> bool {
    let is_hex = hex::decode(text).is_ok() && (!is_whole(text) || text.len() >= 10);
    let is_base64 = BASE64_STANDARD.decode(text).is_ok()
        && !is_digits(text)
        && (text.len() >= 12 || text.ends_with('='));
    is_hex || is_base64 || marked_bytes(text).is_some() || uuid(text).is_some()
}

/// As spreadsheets write true and false in the languages that most of their users have.
const SPREADSHEET_TRUTHS: [(&str, &str); 9] = [
    ("WAHR", "FALSCH"),
    ("VRAI", "FAUX"),
    ("VERDADERO", "FALSO"),
    ("VERO", "FALSO"),
    ("VERDADEIRO", "FALSO"),
    ("WAAR", "ONWAAR"),
    ("SANT", "FALSKT"),
    ("PRAWDA", "FAŁSZ"),
    ("ИСТИНА", "ЛОЖЬ"),
];

/// A spelling of true or false that could also be something else.
pub fn short_truth(text: &str) -> Option<bool> {
    let usual = [("t", "f"), ("y", "n"), ("yes", "no")].into_iter();
    usual
        .chain(SPREADSHEET_TRUTHS)
        .find_map(|(yes, no)| match () {
            () if text.eq_ignore_ascii_case(yes) => Some(true),
            () => text.eq_ignore_ascii_case(no).then_some(false),
        })
}

/// The amount of `$1,234.50` or `1.234,50 €`, read with a point and with a comma.
pub fn without_currency(text: &str) -> Option<[String; 2]> {
    let amount = text.trim_matches(['$', '€', '£', '¥', '₹', ' ', '\u{a0}']);
    let is_formatted = amount != text || (amount.contains(',') && amount.contains('.'));
    let is_amount = amount
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"-., ".contains(&byte));
    (is_formatted && is_amount).then(|| {
        [
            amount.replace([',', ' '], ""),
            amount.replace(['.', ' '], "").replace(',', "."),
        ]
    })
}

pub fn truth(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find_map(|(word, truth)| text.eq_ignore_ascii_case(word).then_some(truth))
}

/// What reads the same on a screen: macOS writes `ë` as two characters, and a web page a space as a no-break one.
pub fn normal_form(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    ComposingNormalizer::new_nfc()
        .normalize(text)
        .replace('\u{a0}', " ")
        .into()
}

/// Its normal form under Unicode case folding, in which `Straße` and `STRASSE` are the same.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    normal_form(&unicase::UniCase::unicode(normal_form(text)).to_folded_case()).into_owned()
}
