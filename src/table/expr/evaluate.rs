//! The value of an expression for one row.

use super::tree::Expr;
use crate::error::Result;
use crate::table::convert::DataType;
use crate::table::value::{Fault, Value};

/// What an expression is evaluated against.
pub trait Fields {
    fn field(&self, name: &str) -> Result<Value, Fault>;
}

impl Expr {
    pub fn evaluate(&self, row: &dyn Fields) -> Result<Value, Fault> {
        Ok(match self {
            Expr::Literal(value) => value.clone(),
            Expr::Field(name) => row.field(name)?,
            Expr::Call(function, arguments) => function.call(
                &arguments
                    .iter()
                    .map(|argument| argument.evaluate(row))
                    .collect::<Result<Vec<_>, _>>()?,
            )?,
            Expr::Compare(left, orderings, right) => {
                let left = left.evaluate(row)?;
                // A long IN list is not copied for each row.
                let right = if let Expr::Literal(value) = &**right {
                    value
                } else {
                    &right.evaluate(row)?
                };
                if left
                    .elements()
                    .iter()
                    .chain(right.elements().first())
                    .any(|value| matches!(value, Value::Map(_)))
                {
                    return Err(Fault);
                }
                let pairs = left
                    .elements()
                    .iter()
                    .flat_map(|a| right.elements().iter().map(move |b| (a, b)));
                any(pairs.map(|(a, b)| a.compare(b).map(|ordering| orderings.contains(&ordering))))
            }
            Expr::Like(text, pattern) => {
                let matches = |value: &Value| {
                    (!value.is_null()).then(|| pattern.is_match(&value.clone().into_text()))
                };
                any(text.evaluate(row)?.elements().iter().map(matches))
            }
            Expr::IsNull(inner) => Value::Bool(inner.evaluate(row)?.is_null()),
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
        Ok(self.find(name).unwrap_or_default())
    }
}
