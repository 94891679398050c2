//! An expression, and what can be told of it without a row.

use super::function::Function;
use std::cmp::Ordering;
use std::collections::BTreeSet;

use regex::Regex;

use crate::error::Result;
use crate::table::convert::DataType;
use crate::table::value::Value;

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
    pub fn literal(&self) -> Option<&Value> {
        if let Expr::Literal(value) = self {
            Some(value)
        } else {
            None
        }
    }

    /// Whether it is a test, as opposed to a value that would be true for almost every row.
    pub fn is_predicate(&self) -> bool {
        match self {
            Expr::And(terms) | Expr::Or(terms) => terms.iter().all(Expr::is_predicate),
            Expr::Call(function, _) => function.is_test(),
            other => matches!(
                other,
                Expr::Compare(..) | Expr::Like(..) | Expr::IsNull(_) | Expr::Not(_)
            ),
        }
    }

    pub fn fields(&self) -> BTreeSet<&str> {
        match self {
            Expr::Field(name) => [name.as_str()].into(),
            Expr::Literal(_) | Expr::Unknown => BTreeSet::new(),
            Expr::Compare(left, _, right) => &left.fields() | &right.fields(),
            Expr::Like(inner, _) | Expr::Cast(inner, _) | Expr::Comparable(inner, _) => {
                inner.fields()
            }
            Expr::IsNull(inner) | Expr::Not(inner) | Expr::Split(inner) => inner.fields(),
            Expr::Call(_, all)
            | Expr::And(all)
            | Expr::Or(all)
            | Expr::Case(all)
            | Expr::Coalesce(all) => all.iter().flat_map(Expr::fields).collect(),
        }
    }

    fn children(&mut self) -> Vec<&mut Expr> {
        match self {
            Expr::Field(_) | Expr::Literal(_) | Expr::Unknown => Vec::new(),
            Expr::Compare(left, _, right) => vec![left, right],
            Expr::Like(inner, _) | Expr::Cast(inner, _) | Expr::Comparable(inner, _) => vec![inner],
            Expr::IsNull(inner) | Expr::Not(inner) | Expr::Split(inner) => vec![inner],
            Expr::Call(_, all)
            | Expr::And(all)
            | Expr::Or(all)
            | Expr::Case(all)
            | Expr::Coalesce(all) => all.iter_mut().collect(),
        }
    }

    pub fn replace_fields(
        mut self,
        replacement: &mut dyn FnMut(&str) -> Result<Expr>,
    ) -> Result<Expr> {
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
            && let (Expr::Field(name), Expr::Literal(value))
            | (Expr::Literal(value), Expr::Field(name)) = (&mut **left, &mut **right)
            && let Some(data_type) = type_of(name)
        {
            *value = data_type.comparable(std::mem::take(value));
        }
        self.children()
            .into_iter()
            .for_each(|child| child.type_literals(type_of));
    }
}
