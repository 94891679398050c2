//! Which cells equal which values, and that the index agrees.

use super::cell::Cell;
use super::index::CellIndex;
use super::text::has_lost_digits;
use super::token::Likeness::{self, Different, Doubtful, Near, Same};
use super::token::Reading;
use crate::table::decode::parse_json;
use crate::table::moment::{MICROSECOND, SECOND};
use crate::table::value::{Meaning, Value};

const UUID: &str = "123e4567-e89b-42d3-a456-426614174000";

fn json(text: &str) -> Value {
    parse_json(text.as_bytes()).unwrap()
}

fn bytes(hex: &str) -> Value {
    Value::Bytes(hex::decode(hex).unwrap())
}

fn cases() -> Vec<(&'static str, Value, Likeness)> {
    let instant = 1_767_225_601 * SECOND + 500_001 * MICROSECOND;
    vec![
        ("1000", json("1000"), Same),
        ("1000", "1000".into(), Same),
        ("1000", json("1e3"), Same),
        ("1000.0", "1000".into(), Same),
        ("1000", "1000.0".into(), Same),
        (" 1000 ", json("[5, 1000]"), Same),
        ("1000", json("1001"), Different),
        ("1000", "01000".into(), Near),
        ("01000", json("1000"), Near),
        ("=\"1000\"", "01000".into(), Different),
        ("'7", json("7"), Same),
        ("7", json("7.5"), Different),
        ("12,5", json("12.50"), Same),
        ("1.10", "1.1".into(), Doubtful),
        ("1,234", json("1234"), Doubtful),
        ("9007199254740993", json("9007199254740992"), Different),
        (
            "9007199254740993",
            Value::Float(9_007_199_254_740_992.0),
            Doubtful,
        ),
        ("1234567890123450", json("1234567890123456"), Near),
        (
            "123456789012345678901234567890",
            json("123456789012345678901234567890.00"),
            Same,
        ),
        ("0.1", 0.1_f32.into(), Same),
        ("Zoe\u{308}", "Zo\u{eb}".into(), Same),
        ("Zoe", "Zo\u{eb}".into(), Different),
        ("de\u{a0}Vries", "de Vries".into(), Same),
        (" \"Lee\"", "Lee   ".into(), Same),
        ("ann", "Ann".into(), Different),
        ("O’Brien", "O'Brien".into(), Near),
        ("O'Brien", "O’Brien".into(), Near),
        ("O’Brien", "O’Brien".into(), Same),
        ("=\"O’Brien\"", "O'Brien".into(), Different),
        ("Anne–Marie", "Anne-Marie".into(), Near),
        ("\u{2212}7.75", json("-7.75"), Near),
        ("１００１", json("1001"), Near),
        ("Mül\u{ad}ler", "Müller".into(), Near),
        ("1001", "1,001".into(), Near),
        ("1003", "=\"1003\"".into(), Near),
        ("ZoÃ«", "Zoë".into(), Near),
        ("Ann <a@example.org>", "a@example.org".into(), Near),
        ("mailto:a@example.org", "a@example.org".into(), Near),
        ("“a@example.org”", "a@example.org".into(), Near),
        ("'a@example.org'", "a@example.org".into(), Near),
        ("<a@example.org>", "b@example.org".into(), Different),
        ("TRUE", json("true"), Same),
        ("t", json("true"), Same),
        ("y", "t".into(), Different),
        ("FALSCH", json("false"), Same),
        ("TOSI", json("true"), Doubtful),
        ("9h30", Value::time(34_200, SECOND), Doubtful),
        ("$1,234.50", json("1234.5"), Doubtful),
        ("1", json("true"), Near),
        ("123E4567-E89B-42D3-A456-426614174000", UUID.into(), Same),
        (UUID, bytes("123e4567e89b42d3a456426614174000"), Same),
        ("\\xcafe", bytes("cafe"), Same),
        ("0xCAFE", "yv4=".into(), Same),
        ("b'\\xca\\xfe'", bytes("cafe"), Same),
        ("cafe", bytes("cafe"), Same),
        ("cafe", bytes("caff"), Different),
        ("7", bytes("0000000000000007"), Same),
        ("7", bytes("0e"), Doubtful),
        ("10000000", bytes("10000000"), Near),
        ("1234", "BNI=".into(), Doubtful),
        ("1990-05-17", Value::date(7441), Same),
        ("1990-05-17 00:00:00", Value::date(7441), Same),
        ("7441", Value::date(7441), Same),
        ("17.05.1990", json("7441"), Same),
        ("1990-05-17", json("642902400000"), Same),
        ("1990-05-18", Value::date(7441), Different),
        ("03/04/1990", "1990-04-03".into(), Doubtful),
        ("17 mai 1990", Value::date(7441), Doubtful),
        ("1990-05-17", "17MAY1990".into(), Doubtful),
        ("1990-05-17", json("[1990, 5, 17]"), Doubtful),
        ("1990-05-17", json("642895200000"), Near),
        ("1990-05-17", "1990-05-16T22:00:00Z".into(), Near),
        ("03/04/1990", "3/4/1990".into(), Same),
        ("03/04/1990", "04/03/1990".into(), Near),
        ("1001-1-2", "1001-01-02".into(), Different),
        ("0x12", json("12"), Near),
        ("7\u{200b}", json("7"), Same),
        (
            "2026-01-01 01:00:01.500001+01",
            Value::instant(instant),
            Same,
        ),
        (
            "2026-01-01T00:00:01.500002Z",
            Value::instant(instant),
            Different,
        ),
        ("2026-01-01 00:00:01", Value::instant(instant), Near),
        ("9:30 PM", Value::time(77_400, SECOND), Same),
        ("2", Meaning::Symbol(2).of("GOLD".into()), Same),
        ("7", json(r#"{"long": 7}"#), Same),
        ("7", json(r#"{"id": 8, "shop": 9}"#), Doubtful),
        ("7", r#"{"id": 7, "shop": 9}"#.into(), Doubtful),
        ("7", r#"{"id": 8, "shop": 9}"#.into(), Different),
        ("x", Meaning::Opaque.of("x".into()), Doubtful),
    ]
}

#[test]
fn a_cell_matches_each_spelling_of_its_value_and_no_other_value() {
    for (cell, value, expected) in cases() {
        assert_eq!(
            Cell::written(cell).likeness(&value, Reading::AsWritten),
            expected,
            "{cell} against {value:?}"
        );
    }
}

#[test]
fn a_column_type_settles_what_text_leaves_open() {
    let cases = [
        ("01000", json("1000"), Reading::Number),
        ("1.10", "1.1".into(), Reading::Number),
        ("guest", "guest".into(), Reading::Number),
        ("1", json("true"), Reading::Truth),
        ("10000000", bytes("10000000"), Reading::Bytes),
        ("CAFE", "cafe".into(), Reading::Bytes),
    ];
    for (cell, value, reading) in cases {
        assert_eq!(
            Cell::written(cell).likeness(&value, reading),
            Same,
            "{cell} as {reading:?}"
        );
    }
}

#[test]
fn the_index_rules_out_only_what_is_different() {
    let cases = cases();
    for reading in [
        Reading::AsWritten,
        Reading::Number,
        Reading::Truth,
        Reading::Bytes,
    ] {
        for cell in cases.iter().map(|(cell, ..)| Cell::written(cell)) {
            let mut index = CellIndex::new(reading);
            index.insert(0, &cell);
            for (_, value, _) in cases.iter().filter(|(_, value, _)| !index.may_hold(value)) {
                assert_eq!(
                    cell.likeness(value, reading),
                    Different,
                    "{cell:?} against {value:?} as {reading:?}"
                );
            }
        }
    }
}

#[test]
fn a_float_that_cannot_be_exact_has_lost_digits() {
    for lost in [
        "9007199254740992.0",
        "9.007199254740992E15",
        "1.23457e15",
        "1.2345678901234568e+18",
    ] {
        assert!(has_lost_digits(lost), "{lost}");
    }
    for whole in [
        "9007199254740993",
        "9007199254740993.00",
        "1001.0",
        "1.2345678E7",
        "1e300x",
        "12e345678",
    ] {
        assert!(!has_lost_digits(whole), "{whole}");
    }
}

#[test]
fn fuzz() {
    let cases = cases();
    let good: Vec<&str> = cases.iter().map(|(cell, ..)| *cell).collect();
    crate::support::fuzz::text(&good, 20_000, |text| {
        for reading in [Reading::AsWritten, Reading::Number, Reading::Bytes] {
            assert_eq!(
                Cell::typed(text.into()).likeness(&text.into(), reading),
                Same,
                "{text}"
            );
        }
        good.contains(&text)
    });
}
