//! The value of an expression for one row.

use std::cmp::Ordering;

use regex::Regex;

use super::tree::Expr;
use crate::error::Result;
use crate::table::convert::DataType;
use crate::table::decode::{parse_json, printable};
use crate::table::value::{Fault, Value};

/// What an expression is evaluated against.
pub trait Fields {
    fn field(&self, name: &str) -> Result<Value, Fault>;

    /// Whether the payload is plain text, as opposed to fields that cannot be read.
    fn has_no_fields(&self) -> bool {
        false
    }
}

/// What a test makes of a value that it cannot judge.
#[derive(Clone, Copy, PartialEq)]
enum Rigor {
    /// As in Pinot: the test is unknown, or uses the value's default.
    Lenient,
    Strict,
}

impl Expr {
    pub fn evaluate(&self, row: &dyn Fields) -> Result<Value, Fault> {
        Ok(match self {
            Expr::Literal(value) => value.clone(),
            Expr::Field(name) => row.field(name)?,
            Expr::Call(function, arguments) => {
                let values = arguments.iter().map(|argument| argument.evaluate(row));
                function.call(values.collect::<Result<_, _>>()?)?
            }
            Expr::Compare(left, orderings, right) => {
                compare(left, orderings, right, row, Rigor::Lenient)?
            }
            Expr::Like(text, pattern) => {
                let matches = |value: &Value| {
                    (!value.is_null()).then(|| pattern.is_match(&value.clone().into_text()))
                };
                any(text.evaluate(row)?.elements().iter().map(matches))
            }
            Expr::Search(inner, search) => search
                .holds(&inner.evaluate(row)?)?
                .map_or(Value::Null, Value::Bool),
            Expr::IsNull(inner) => Value::Bool(inner.evaluate(row)?.is_null()),
            Expr::Among(inner, literals) => literals
                .contain(&inner.evaluate(row)?)?
                .map_or(Value::Null, Value::Bool),
            Expr::Strict(test) => test.evaluate_strictly(row)?,
            Expr::Fill(name, transform) => match row.field(name) {
                Ok(Value::Null) => transform.evaluate(row)?,
                Err(Fault) if row.has_no_fields() => transform.evaluate(row)?,
                own => own?,
            },
            Expr::Not(inner) => inner
                .truth(row)?
                .map_or(Value::Null, |truth| Value::Bool(!truth)),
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
                values
                    .find(|value| !matches!(value, Ok(Value::Null)))
                    .unwrap_or(Ok(Value::Null))?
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
                Value::Text(text) => Value::List(
                    text.split(';')
                        .filter(|part| !part.is_empty())
                        .map(Value::from)
                        .collect(),
                ),
                other => other,
            },
        })
    }

    fn evaluate_strictly(&self, row: &dyn Fields) -> Result<Value, Fault> {
        let certain = |value: Value| {
            if value.is_opaque() {
                Err(Fault)
            } else {
                Ok(value)
            }
        };
        match self {
            Expr::Compare(left, orderings, right) => {
                compare(left, orderings, right, row, Rigor::Strict)
            }
            Expr::Like(text, pattern) => {
                let value = text.evaluate(row)?;
                any_surely(value.elements().iter().map(|one| is_like(one, pattern)))
            }
            Expr::Search(inner, search) => Ok(search
                .surely_holds(&inner.evaluate(row)?)?
                .map_or(Value::Null, Value::Bool)),
            Expr::Cast(inner, _) => certain(inner.evaluate(row)?).and_then(|_| self.evaluate(row)),
            other => certain(other.evaluate(row)?),
        }
    }

    /// SQL's three-valued truth: None is unknown.
    pub fn truth(&self, row: &dyn Fields) -> Result<Option<bool>, Fault> {
        Ok(match DataType::Boolean.convert(self.evaluate(row)?)? {
            Value::Bool(truth) => Some(truth),
            _ => None,
        })
    }
}

fn compare(
    left: &Expr,
    orderings: &[Ordering],
    right: &Expr,
    row: &dyn Fields,
    rigor: Rigor,
) -> Result<Value, Fault> {
    let left = left.evaluate(row)?;
    // A long IN list is not copied for each row.
    let right = match right.literal() {
        Some(value) => value,
        None => &right.evaluate(row)?,
    };
    if left
        .elements()
        .iter()
        .chain(right.elements().first())
        .any(|value| matches!(value, Value::Map(_)))
    {
        return Err(Fault);
    }
    // A STRING column holds this text for a missing value.
    let is_there =
        |value: &Value| value.is_filled() && !matches!(value, Value::Text(text) if text == "null");
    let holds = |a: &Value, b: &Value| {
        let ordering = if orderings == [Ordering::Equal] {
            a.compare(b)
        } else {
            a.order(b)
        };
        match (ordering, rigor) {
            (_, Rigor::Strict) if a.is_opaque() || b.is_opaque() => Err(Fault),
            (None, Rigor::Strict) if is_there(a) && is_there(b) => Err(Fault),
            _ => Ok(ordering.map(|ordering| orderings.contains(&ordering))),
        }
    };
    any_surely(
        left.elements()
            .iter()
            .flat_map(|a| right.elements().iter().map(move |b| holds(a, b))),
    )
}

/// Text can hide from a pattern in another encoding, or behind JSON's escapes.
fn is_like(value: &Value, pattern: &Regex) -> Result<Option<bool>, Fault> {
    let unescaped = |text: &str| {
        text.contains('\\')
            && parse_json(text.as_bytes()).is_ok_and(|json| pattern.is_match(&json.to_json()))
    };
    match value.plain() {
        Value::Null => Ok(None),
        Value::Bytes(bytes) => {
            let latin = encoding_rs::WINDOWS_1252
                .decode_without_bom_handling(bytes)
                .0;
            let found =
                pattern.is_match(&latin) || pattern.is_match(&String::from_utf8_lossy(bytes));
            let is_legible = printable(bytes).is_some()
                || (pattern.as_str().is_ascii() && printable(latin.as_bytes()).is_some());
            if found || is_legible {
                Ok(Some(found))
            } else {
                Err(Fault)
            }
        }
        _ if value.is_opaque() => Err(Fault),
        _ => {
            let text = value.clone().into_text();
            Ok(Some(pattern.is_match(&text) || unescaped(&text)))
        }
    }
}

/// Like [`any`]. A fault counts unless another is true.
fn any_surely(truths: impl Iterator<Item = Result<Option<bool>, Fault>>) -> Result<Value, Fault> {
    let mut fault = None;
    let found = any(truths.map(|truth| {
        truth.unwrap_or_else(|cause| {
            fault = Some(cause);
            None
        })
    }));
    fault
        .filter(|_| found != Value::Bool(true))
        .map_or(Ok(found), Err)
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
    if known == Some(true) {
        Value::Bool(false)
    } else {
        Value::Null
    }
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
        self.find(name).map(Option::unwrap_or_default)
    }
}
