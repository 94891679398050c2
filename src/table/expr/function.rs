//! What a scalar function is.

use std::ops::RangeInclusive;

use crate::error::Result;
use crate::table::value::{Fault, Meaning, Value};

pub(super) type Outcome = Result<Value, Fault>;

/// An argument that can be checked when the expression is parsed: its position, its test, and what it must be.
pub(super) type LiteralCheck = (usize, fn(&str) -> bool, &'static str);

#[derive(Debug)]
pub struct Function {
    /// Separated by spaces, in lower case.
    names: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&[Value]) -> Outcome,
    takes_null: bool,
    is_test: bool,
    checks: &'static [LiteralCheck],
}

pub(super) const fn function(
    names: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&[Value]) -> Outcome,
) -> Function {
    Function {
        names,
        arity,
        body,
        takes_null: false,
        is_test: false,
        checks: &[],
    }
}

impl Function {
    /// Without this, a null argument gives null.
    pub(super) const fn taking_null(mut self) -> Function {
        self.takes_null = true;
        self
    }

    pub(super) const fn test(mut self) -> Function {
        self.is_test = true;
        self
    }

    pub(super) const fn checking(mut self, checks: &'static [LiteralCheck]) -> Function {
        self.checks = checks;
        self
    }

    pub(super) fn is_called(&self, folded: &str) -> bool {
        self.names.split(' ').any(|name| name == folded)
    }

    pub(super) fn is_test(&self) -> bool {
        self.is_test
    }

    /// Is given each argument's value, where that is a literal.
    pub(super) fn check(&self, arguments: &[Option<&Value>]) -> Result<(), String> {
        if !self.arity.contains(&arguments.len()) {
            let (least, most) = (self.arity.start(), self.arity.end());
            let wanted = if least == most {
                least.to_string()
            } else {
                format!("{least} to {most}")
            };
            return Err(format!(
                "it takes {wanted} arguments, not {}",
                arguments.len()
            ));
        }
        for (position, valid, what) in self.checks {
            let is_valid = match arguments.get(*position) {
                Some(Some(Value::Text(text))) => valid(text),
                Some(Some(Value::Int(number))) => valid(&number.to_string()),
                _ => true,
            };
            if !is_valid {
                return Err(format!("argument {} must be {what}", position + 1));
            }
        }
        Ok(())
    }

    /// What is computed from a value that could not be read is not to be trusted either.
    pub(super) fn call(&self, arguments: Vec<Value>) -> Outcome {
        let is_opaque = arguments.iter().any(Value::is_opaque);
        let arguments: Vec<Value> = arguments.into_iter().map(Value::into_plain).collect();
        if !self.takes_null && arguments.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        let result = (self.body)(&arguments)?;
        Ok(if is_opaque {
            Meaning::Opaque.of(result)
        } else {
            result
        })
    }
}

pub(super) fn text(value: &Value) -> String {
    value.clone().into_text()
}
