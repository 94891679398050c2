//! Prepares a `where` for one table, so that a row which it cannot judge is a fault and not a quiet "no".

use std::cmp::Ordering;

use super::literals::Literals;
use super::tree::Expr;
use crate::error::{Result, invalid};
use crate::table::convert::DataType;
use crate::table::equality::Reading;
use crate::table::moment::Moment;
use crate::table::value::Value;

/// What a name in a predicate stands for.
#[derive(Clone, Copy)]
pub enum Operand {
    /// A value of a typed column, whose indexes know only plain equality.
    Stored(DataType),
    /// A value as its record has it, with the type of its column if it has one.
    Original(Option<DataType>),
}

impl Operand {
    fn data_type(self, name: &str) -> Option<DataType> {
        match (self, name) {
            (_, "_timestamp") => Some(DataType::Timestamp),
            (_, "_offset" | "_timestamp_type") => Some(DataType::Long),
            (Operand::Stored(data_type), _) => Some(data_type),
            (Operand::Original(data_type), _) => data_type,
        }
    }
}

impl Expr {
    pub fn bind(&mut self, operand: &dyn Fn(&str) -> Operand) -> Result<()> {
        self.children()
            .into_iter()
            .try_for_each(|child| child.bind(operand))?;
        let is_stored = self
            .fields()
            .into_iter()
            .all(|name| matches!(operand(name), Operand::Stored(_)));
        let bound = match std::mem::replace(self, Expr::Literal(Value::Null)) {
            Expr::Compare(left, orderings, right)
                if left.literal().is_some() && orderings == [Ordering::Equal] =>
            {
                comparison(*right, orderings, *left, operand)?
            }
            Expr::Compare(left, orderings, right) => comparison(*left, orderings, *right, operand)?,
            test @ (Expr::Like(..)
            | Expr::Search(..)
            | Expr::IsNull(_)
            | Expr::Call(..)
            | Expr::Cast(..))
                if !is_stored =>
            {
                Expr::Strict(test.into())
            }
            other => other,
        };
        *self = bound;
        Ok(())
    }

    /// Makes each test that reads one of these fields unknown. Nothing is known of them, not even that they are null.
    pub fn without(&mut self, is_missing: &dyn Fn(&str) -> bool) {
        match self {
            Expr::And(_) | Expr::Or(_) | Expr::Not(_) => self
                .children()
                .into_iter()
                .for_each(|term| term.without(is_missing)),
            test if test.fields().into_iter().any(is_missing) => *test = Expr::Literal(Value::Null),
            _ => {}
        }
    }
}

fn comparison(
    mut left: Expr,
    orderings: &'static [Ordering],
    mut right: Expr,
    operand: &dyn Fn(&str) -> Operand,
) -> Result<Expr> {
    let is_equality = orderings == [Ordering::Equal];
    let is_stored = left
        .fields()
        .into_iter()
        .all(|name| matches!(operand(name), Operand::Stored(_)));
    let mut data_type = None;
    if let (Expr::Field(name), Expr::Literal(literal)) | (Expr::Literal(literal), Expr::Field(name)) =
        (&mut left, &mut right)
        && let Some(own_type) = operand(name).data_type(name)
    {
        // A payload may hold text where its column is a number. The stored column cannot.
        if own_type == DataType::Timestamp || !is_equality || is_stored {
            literal
                .elements()
                .iter()
                .try_for_each(|one| check_literal(name, own_type, one))?;
        }
        if is_stored || !is_equality || matches!(own_type, DataType::Timestamp | DataType::String) {
            *literal = own_type.comparable(std::mem::take(literal));
        }
        data_type = Some(own_type);
    }
    let typed = |side: Expr| match &side {
        Expr::Field(name) => match operand(name) {
            Operand::Original(Some(data_type)) => Expr::Comparable(side.into(), data_type),
            _ => side,
        },
        _ => side,
    };
    Ok(match right.literal() {
        Some(_) if is_equality && is_stored => Expr::Compare(left.into(), orderings, right.into()),
        Some(literal) if is_equality => {
            let left = if data_type == Some(DataType::Timestamp) {
                typed(left)
            } else {
                left
            };
            Expr::Among(
                left.into(),
                Literals::new(literal.elements(), Reading::of(data_type)).into(),
            )
        }
        _ => Expr::Strict(Expr::Compare(typed(left).into(), orderings, typed(right).into()).into()),
    })
}

fn check_literal(name: &str, data_type: DataType, literal: &Value) -> Result<()> {
    let Value::Text(text) = literal else {
        return Ok(());
    };
    let is_time = data_type.convert(literal.clone()).is_ok() || Moment::only(text.trim()).is_some();
    match data_type {
        DataType::Timestamp if !is_time => Err(invalid!(
            "`{name}` is a time, and is compared with text that is not; write it as '2026-01-31 09:30:00'"
        )),
        _ if data_type.is_numeric() && !is_time && literal.decimal().is_none() => Err(invalid!(
            "`{name}` is a number, and is compared with text that is not"
        )),
        _ => Ok(()),
    }
}
