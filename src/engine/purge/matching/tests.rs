//! Verdicts on records of JSON, and that the indexed matcher gives the reference's.

use std::sync::Arc;

use super::predicate::Predicate;
use super::rows::Rows;
use super::source::Held;
use super::verdict::Verdict;
use crate::archive::{FieldState, Place};
use crate::engine::purge::request::Request;
use crate::table::decode::{Decoder, WantedFields};
use crate::table::expr::Expr;
use crate::table::{Focus, Record, Row};

const BOOKING: &str =
    r#"{"guests": [{"first": "Ann", "last": "Smith"}, {"first": "Bob", "last": "Lee"}]}"#;
const SALE: &str =
    r#"{"buyer": {"first": "Ann", "last": "Smith"}, "seller": {"first": "Bob", "last": "Lee"}}"#;

const FLAT_SALE: &str =
    r#"{"first_buyer": "Ann", "last_buyer": "Smith", "first_seller": "Bob", "last_seller": "Lee"}"#;

/// `|` separates alternatives.
fn fields(names: &[impl AsRef<str>]) -> Vec<FieldState> {
    let place = |path: &str| Place {
        path: path.into(),
        seen: true,
        ..Place::default()
    };
    names
        .iter()
        .map(|name| FieldState::Found(name.as_ref().split('|').map(place).collect()))
        .collect()
}

fn rows(names: &[&str], cells: &[&[&str]]) -> Rows {
    let mut rows = Rows::new(&fields(names), (0..names.len()).collect()).unwrap();
    rows.add(0, &Arc::new(Request::of_rows(names, cells)));
    rows
}

fn on<T>(payload: impl Into<Vec<u8>>, judge: impl FnOnce(&Row) -> T) -> T {
    let record = Record {
        value: Some(payload.into().into()),
        timestamp: 1_767_225_600_000,
        ..Record::default()
    };
    judge(&Row::new(&record, &Decoder::default(), &WantedFields::All))
}

fn word(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::ThisPerson(_) => "goes",
        Verdict::SomeoneElse => "stays",
        Verdict::CannotTell(_) => "doubt",
    }
}

#[test]
fn the_cells_of_a_row_must_be_about_one_person() {
    let (guest, party) = (
        ["guests.first", "guests.last"],
        ["buyer.first|seller.first", "buyer.last|seller.last"],
    );
    let flat = (
        ["first_buyer|first_seller", "last_buyer|last_seller"],
        FLAT_SALE,
    );
    let nested = r#"{"guests": [[], [{"first": "Ann", "last": "Smith"}, {"first": "Eve"}], [{"first": "Bob", "last": "Lee"}]]}"#;
    for (names, payload) in [(guest, BOOKING), (guest, nested), (party, SALE), flat] {
        for (cells, expected) in [(["Ann", "Lee"], "stays"), (["Bob", "Lee"], "goes")] {
            assert_eq!(
                on(payload, |row| word(&rows(&names, &[&cells]).judge(
                    row,
                    0,
                    Focus::default()
                ))),
                expected,
                "{names:?} {cells:?}"
            );
        }
    }
}

#[test]
fn a_where_that_cannot_judge_says_so() {
    let cases: [(&str, &[u8], &str); 14] = [
        (
            "guests.first = 'Ann' AND guests.last <> 'Lee'",
            BOOKING.as_bytes(),
            "doubt",
        ),
        (
            "at > '01/12/2026'",
            br#"{"at": "2025-01-01T00:00:00Z"}"#,
            "doubt",
        ),
        (
            "guests.first = 'Ann' AND guests.last = 'Lee'",
            BOOKING.as_bytes(),
            "stays",
        ),
        (
            "guests.first = 'Bob' AND guests.last = 'Lee'",
            BOOKING.as_bytes(),
            "goes",
        ),
        (
            "_value LIKE '%ann@example.org%'",
            b"caf\xe9 ann@example.org",
            "goes",
        ),
        (
            "_value LIKE '%ann@example.org%'",
            b"caf\xe9 bob@example.org",
            "stays",
        ),
        (
            "_value LIKE '%ann@example.org%'",
            b"\x1f\x8b\x08\x00",
            "doubt",
        ),
        (
            "_value LIKE '%Zo\u{eb}%'",
            br#"{"name": "Zo\u00eb"}"#,
            "goes",
        ),
        (
            "_timestamp BETWEEN '2025-12-31 23:00:00' AND '2026-01-01 01:00:00'",
            b"{}",
            "goes",
        ),
        (
            "at < ago('P1D')",
            br#"{"at": "2020-01-01T00:00:00Z"}"#,
            "goes",
        ),
        ("at < ago('P1D')", br#"{"at": 1767225600}"#, "doubt"),
        (
            "at > '2026-01-01 00:30:00'",
            br#"{"at": "2026-01-01T01:00:00+01:00"}"#,
            "stays",
        ),
        ("amount > 5", br#"{"amount": "n/a"}"#, "doubt"),
        (
            "jsonPathString(doc, '$.id', 'none') = '7'",
            br#"{"doc": "{\"id\": 7"}"#,
            "doubt",
        ),
    ];
    for (text, payload, expected) in cases {
        let expr = Expr::parse(text).unwrap().expr;
        let names: Vec<String> = expr.fields().into_iter().map(str::to_owned).collect();
        let predicate = Predicate::new(0, expr, &names, &fields(&names)).unwrap();
        assert_eq!(
            on(payload, |row| word(&predicate.judge(row, Focus::default()))),
            expected,
            "{text}"
        );
    }
}

#[test]
fn the_index_changes_no_verdict() {
    let cells = [
        "7",
        "07",
        "7.0",
        "8",
        "ann",
        "1990-05-17",
        "03/04/1990",
        "17 mai 1990",
        "true",
        "0xCAFE",
    ];
    let values = [
        "7",
        r#""07""#,
        "8.0",
        r#""ann""#,
        "7441",
        r#""1990-04-03""#,
        "true",
        r#""cafe""#,
        "null",
        r#"[7, "ann"]"#,
        r#"{"a": 7, "b": 8}"#,
        r#""{\"a\": 7""#,
        "{",
    ];
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..3000 {
        let request = [(); 3].map(|()| [(); 2].map(|()| random.choice(cells).unwrap()));
        let [a, b, c] = [(); 3].map(|()| random.choice(values).unwrap());
        let rows = rows(&["a|c.a", "b"], &request.each_ref().map(|row| &row[..]));
        let payload = format!(r#"{{"a": {a}, "b": {b}, "c": {c}}}"#);
        on(payload.clone(), |row| {
            let held: Vec<Held> = rows
                .fields
                .iter()
                .map(|field| Held::read(&field.sources, row, Focus::default()))
                .collect();
            let slow = (0..3)
                .map(|number| rows.person(number).judge(&held, row))
                .fold(Verdict::SomeoneElse, Verdict::or);
            let (slow, fast) = (word(&slow), word(&rows.judge(row, 0, Focus::default())));
            assert!(
                slow == fast || (slow, fast) == ("stays", "doubt"),
                "{request:?} {payload}: {slow}, {fast}"
            );
        });
    }
}
