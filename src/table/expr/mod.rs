//! SQL expressions, for transforms, filters, a purge's `where` and `query --where`.

mod dates;
mod functions;
mod json_path;
mod numbers;
mod parse;
mod strings;

use std::cmp::Ordering;
use std::collections::BTreeSet;

use regex::Regex;

use self::functions::Function;
pub use self::parse::{ParseError, Parsed};
use super::{DataType, Fault, Value};
use crate::error::Result;

/// What an expression is evaluated against.
pub trait Fields {
    fn field(&self, name: &str) -> Result<Value, Fault>;
}

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Value),
    Field(String),
    Call(&'static Function, Vec<Expr>),
    /// Holds if any element of the left compares with any of the right in one of these ways.
    Compare(Box<Expr>, &'static [Ordering], Box<Expr>),
    Like(Box<Expr>, Regex),
    IsNull(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// Conditions and results in turn, then the result when none holds.
    Case(Vec<Expr>),
    Coalesce(Vec<Expr>),
    Cast(Box<Expr>, DataType),
    /// An original value, read as a column's type wherever that loses nothing.
    Comparable(Box<Expr>, DataType),
    /// Text cut at each `;`.
    Split(Box<Expr>),
    /// A field that the table lacks. Nothing is known of it, not even that it is null.
    Unknown,
}

impl Expr {
    pub fn evaluate(&self, row: &dyn Fields) -> Result<Value, Fault> {
        Ok(match self {
            Expr::Literal(value) => value.clone(),
            Expr::Field(name) => row.field(name)?,
            Expr::Call(function, arguments) => function
                .call(&arguments.iter().map(|argument| argument.evaluate(row)).collect::<Result<Vec<_>, _>>()?)?,
            Expr::Compare(left, orderings, right) => {
                let left = left.evaluate(row)?;
                // A long IN list is not copied for each row.
                let right = if let Expr::Literal(value) = &**right { value } else { &right.evaluate(row)? };
                if left.elements().iter().chain(right.elements().first()).any(|value| matches!(value, Value::Map(_))) {
                    return Err(Fault);
                }
                let pairs = left.elements().iter().flat_map(|a| right.elements().iter().map(move |b| (a, b)));
                any(pairs.map(|(a, b)| a.compare(b).map(|ordering| orderings.contains(&ordering))))
            }
            Expr::Like(text, pattern) => {
                let matches = |value: &Value| (!value.is_null()).then(|| pattern.is_match(&value.clone().into_text()));
                any(text.evaluate(row)?.elements().iter().map(matches))
            }
            Expr::IsNull(inner) => Value::Bool(inner.evaluate(row)?.is_null()),
            Expr::Not(inner) => inner.truth(row)?.map_or(Value::Null, |truth| Value::Bool(!truth)),
            Expr::And(terms) => connect(terms, false, row)?,
            Expr::Or(terms) => connect(terms, true, row)?,
            Expr::Case(parts) => {
                for branch in parts.chunks(2) {
                    match branch {
                        [condition, _] if condition.truth(row)? != Some(true) => {}
                        [.., result] => return result.evaluate(row),
                        [] => {}
                    }
                }
                Value::Null
            }
            Expr::Coalesce(choices) => {
                let mut values = choices.iter().map(|choice| choice.evaluate(row));
                values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))?
            }
            Expr::Cast(inner, data_type) => match inner.evaluate(row)? {
                // Unlike a column, a cast takes the text of a fraction for a whole number.
                Value::Text(text) if matches!(data_type, DataType::Int | DataType::Long) => {
                    data_type.convert(Value::Decimal(text))?
                }
                value => data_type.convert(value)?,
            },
            Expr::Comparable(inner, data_type) => data_type.comparable(inner.evaluate(row)?),
            Expr::Split(inner) => match inner.evaluate(row)? {
                Value::Text(text) => {
                    Value::List(text.split(';').filter(|part| !part.is_empty()).map(Value::from).collect())
                }
                other => other,
            },
            Expr::Unknown => return Err(Fault),
        })
    }

    /// SQL's three-valued truth: None is unknown.
    pub fn truth(&self, row: &dyn Fields) -> Result<Option<bool>, Fault> {
        Ok(match DataType::Boolean.convert(self.evaluate(row)?)? {
            Value::Bool(truth) => Some(truth),
            _ => None,
        })
    }

    pub fn holds(&self, row: &dyn Fields) -> bool {
        self.truth(row) == Ok(Some(true))
    }

    /// Whether it is a test, as opposed to a value that would be true for almost every row.
    pub fn is_predicate(&self) -> bool {
        match self {
            Expr::And(terms) | Expr::Or(terms) => terms.iter().all(Expr::is_predicate),
            Expr::Call(function, _) => function.is_test(),
            other => matches!(other, Expr::Compare(..) | Expr::Like(..) | Expr::IsNull(_) | Expr::Not(_)),
        }
    }

    pub fn fields(&self) -> BTreeSet<&str> {
        match self {
            Expr::Field(name) => [name.as_str()].into(),
            Expr::Literal(_) | Expr::Unknown => BTreeSet::new(),
            Expr::Compare(left, _, right) => &left.fields() | &right.fields(),
            Expr::Like(inner, _) | Expr::Cast(inner, _) | Expr::Comparable(inner, _) => inner.fields(),
            Expr::IsNull(inner) | Expr::Not(inner) | Expr::Split(inner) => inner.fields(),
            Expr::Call(_, all) | Expr::And(all) | Expr::Or(all) | Expr::Case(all) | Expr::Coalesce(all) => {
                all.iter().flat_map(Expr::fields).collect()
            }
        }
    }

    fn children(&mut self) -> Vec<&mut Expr> {
        match self {
            Expr::Field(_) | Expr::Literal(_) | Expr::Unknown => Vec::new(),
            Expr::Compare(left, _, right) => vec![left, right],
            Expr::Like(inner, _) | Expr::Cast(inner, _) | Expr::Comparable(inner, _) => vec![inner],
            Expr::IsNull(inner) | Expr::Not(inner) | Expr::Split(inner) => vec![inner],
            Expr::Call(_, all) | Expr::And(all) | Expr::Or(all) | Expr::Case(all) | Expr::Coalesce(all) => {
                all.iter_mut().collect()
            }
        }
    }

    pub fn replace_fields(mut self, replacement: &mut dyn FnMut(&str) -> Result<Expr>) -> Result<Expr> {
        if let Expr::Field(name) = &self {
            return replacement(name);
        }
        for child in self.children() {
            *child = std::mem::replace(child, Expr::Unknown).replace_fields(replacement)?;
        }
        Ok(self)
    }

    /// Reads each literal that is compared with a column as that column's type, so that `'2026-01-01'` is a time.
    pub fn type_literals(&mut self, type_of: &dyn Fn(&str) -> Option<DataType>) {
        if let Expr::Compare(left, _, right) = self
            && let (Expr::Field(name), Expr::Literal(value)) | (Expr::Literal(value), Expr::Field(name)) =
                (&mut **left, &mut **right)
            && let Some(data_type) = type_of(name)
        {
            *value = data_type.comparable(std::mem::take(value));
        }
        self.children().into_iter().for_each(|child| child.type_literals(type_of));
    }
}

/// True if any is, false if all are, and otherwise unknown.
fn any(truths: impl Iterator<Item = Option<bool>>) -> Value {
    let mut known = None;
    for truth in truths {
        match truth {
            Some(true) => return Value::Bool(true),
            other => known = Some(known.unwrap_or(true) && other.is_some()),
        }
    }
    if known == Some(true) { Value::Bool(false) } else { Value::Null }
}

/// AND and OR: one term that equals `decisive` settles it, even if another fails.
fn connect(terms: &[Expr], decisive: bool, row: &dyn Fields) -> Result<Value, Fault> {
    let mut result = Ok(Value::Bool(!decisive));
    for term in terms {
        match term.truth(row) {
            Ok(Some(truth)) if truth == decisive => return Ok(Value::Bool(decisive)),
            Ok(Some(_)) => {}
            Ok(None) => result = result.and(Ok(Value::Null)),
            Err(fault) => result = Err(fault),
        }
    }
    result
}

impl Fields for Value {
    fn field(&self, name: &str) -> Result<Value, Fault> {
        Ok(self.find(name).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::decode::parse_json;

    fn evaluate(text: &str) -> String {
        let row = br#"{"a": 7, "big": 9007199254740993, "s": "It's", "user": {"tags": ["x", "y"], "n": null},
            "group": "g", "timestamp": 1767229323456, "items": [{"id": 1}, {"id": 2}], "j": "{\"k\": [4, 5]}"}"#;
        Expr::parse(text).unwrap().expr.evaluate(&parse_json(row).unwrap()).map_or("fault".into(), |v| v.to_json())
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
            ("CASE WHEN a > 9 THEN 'big' WHEN a > 5 THEN 'mid' ELSE 'small' END", r#""mid""#),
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
            ("toDateTime(timestamp, 'yyyy-MM-dd''T''HH:mm:ss.SSS')", r#""2026-01-01T01:02:03.456""#),
            ("fromDateTime('2026-01-01 01:00', 'yyyy-MM-dd HH:mm', 'Europe/Paris')", "1767225600000"),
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
        for text in
            ["email = 'secret' 'secret'", "email = 'secret", "email IN (SELECT 'secret')", "regexpLike(a, '(secret')"]
        {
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
        crate::fuzz::text(&good, 20_000, |text| {
            Expr::parse(text).is_ok_and(|parsed| parsed.expr.evaluate(&row).is_ok())
        });
    }
}
