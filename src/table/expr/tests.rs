//! Expressions, from their text to their value.

use super::tree::Expr;
use crate::table::decode::parse_json;

fn evaluate(text: &str) -> String {
    let row = br#"{"a": 7, "big": 9007199254740993, "s": "It's", "user": {"tags": ["x", "y"], "n": null},
            "group": "g", "timestamp": 1767229323456, "items": [{"id": 1}, {"id": 2}], "j": "{\"k\": [4, 5]}"}"#;
    Expr::parse(text)
        .unwrap()
        .expr
        .evaluate(&parse_json(row).unwrap())
        .map_or("fault".into(), |v| v.to_json())
}

#[test]
fn evaluates_operators() {
    let cases = [
        ("a + 1", "8"),
        ("-a * 2 % 5", "-4"),
        ("a / 2", "3.5"),
        ("missing + 1", "null"),
        ("big = 9007199254740992", "false"),
        ("big = '9007199254740993'", "true"),
        ("s = 'It''s' AND \"group\" <> 'h'", "true"),
        ("a NOT IN (1, 2) AND a BETWEEN 7 AND 7.5", "true"),
        ("user.tags = 'y'", "true"),
        ("user.tags != 'y'", "false"),
        ("items.id > 1", "true"),
        ("user.n = 1 OR a = 8", "null"),
        ("NOT (user.n = 1)", "null"),
        ("user.n IS NULL AND s LIKE 'I_''%'", "true"),
        (
            "CASE WHEN a > 9 THEN 'big' WHEN a > 5 THEN 'mid' ELSE 'small' END",
            r#""mid""#,
        ),
        ("CAST(a AS STRING)", r#""7""#),
        ("s + 1", "fault"),
    ];
    for (text, expected) in cases {
        assert_eq!(evaluate(text), expected, "{text}");
    }
}

#[test]
fn evaluates_functions() {
    let cases = [
        ("jsonPathString(user, '$.tags[1]')", r#""y""#),
        ("JSON_PATH_LONG(j, '$.k[0]')", "4"),
        ("jsonPathLong(missing, '$.k', -1)", "-1"),
        ("jsonPathArray(items, '$[*].id')", "[1,2]"),
        ("jsonFormat(user.tags)", r#""[\"x\",\"y\"]""#),
        ("toEpochDays(timestamp)", "20454"),
        ("toEpochMinutesRounded(timestamp, 10)", "29453820"),
        ("fromEpochHours(2)", "7200000"),
        (
            "toDateTime(timestamp, 'yyyy-MM-dd''T''HH:mm:ss.SSS')",
            r#""2026-01-01T01:02:03.456""#,
        ),
        (
            "fromDateTime('2026-01-01 01:00', 'yyyy-MM-dd HH:mm', 'Europe/Paris')",
            "1767225600000",
        ),
        ("dateTrunc('week', timestamp)", "1766966400000"),
        ("dayOfWeek(timestamp)", "4"),
        ("concat(lower(s), upper(\"group\"), '-')", r#""it's-G""#),
        ("substr(trim(' hello '), 1, 3)", r#""el""#),
        ("regexpExtract('a12b', '([0-9]+)', 1)", r#""12""#),
        ("coalesce(missing, a)", "7"),
    ];
    for (text, expected) in cases {
        assert_eq!(evaluate(text), expected, "{text}");
    }
}

#[test]
fn errors_never_repeat_a_literal() {
    for text in [
        "email = 'secret' 'secret'",
        "email = 'secret",
        "email IN (SELECT 'secret')",
        "regexpLike(a, '(secret')",
    ] {
        let message = crate::error::Error::from(Expr::parse(text).unwrap_err()).message;
        assert!(!message.contains("secret"), "{message}");
    }
    assert!(Expr::parse(&"(".repeat(100_000)).is_err());
    assert!(Expr::parse(&"1+".repeat(100_000)).is_err());
}

#[test]
fn fuzz() {
    let good = [
        "-a * 2 % 5 + big / 3 - a",
        "a NOT IN (1, 2) AND a BETWEEN 7 AND 7.5 OR s LIKE 'I_%'",
        "CASE WHEN user.n IS NULL THEN CAST(a AS STRING) ELSE jsonPathString(j, '$.k[1]', 'x') END",
        "toDateTime(dateTrunc('week', big / 9000), 'yyyy-MM-dd HH:mm:ss.SSS Z', 'Europe/Paris')",
        "fromDateTime('2026-01-01 01:00', 'yyyy-MM-dd HH:mm') + toEpochMinutesRounded(big, 10) + fromEpochHours(2)",
        "concat(substr(s, 1, 3), regexpExtract(s, '([a-z]+)', 1), '-')",
    ];
    let row = parse_json(
        r#"{"a": 7, "big": 9007199254740993, "s": "It's é", "user": {"n": null}, "j": {"k": [4, 5]}}"#.as_bytes(),
    )
    .unwrap();
    crate::support::fuzz::text(&good, 20_000, |text| {
        Expr::parse(text).is_ok_and(|parsed| parsed.expr.evaluate(&row).is_ok())
    });
}
