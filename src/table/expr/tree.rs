//! An expression, and what can be told of it without a row.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use regex::Regex;

use super::function::Function;
use super::literals::Literals;
use super::search::Search;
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
    /// `TEXT_MATCH` or `JSON_MATCH`.
    Search(Box<Expr>, Arc<Search>),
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
    /// The payload's field of this name, or where it has none, a transform.
    Fill(String, Box<Expr>),
    /// Equality with any of some literals, by the rules of a purge.
    Among(Box<Expr>, Arc<Literals>),
    /// A test that is a fault wherever it would otherwise be unknown for a value that is there.
    Strict(Box<Expr>),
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
                Expr::Compare(..)
                    | Expr::Like(..)
                    | Expr::Search(..)
                    | Expr::IsNull(_)
                    | Expr::Not(_)
            ),
        }
    }

    /// Whether no test inside it can turn a value that cannot be read into one that looks sound.
    pub fn keeps_doubt(&self) -> bool {
        match self {
            Expr::Field(_) | Expr::Literal(_) => true,
            Expr::Fill(_, inner) | Expr::Split(inner) => inner.keeps_doubt(),
            Expr::Call(_, all) | Expr::Coalesce(all) => all.iter().all(Expr::keeps_doubt),
            _ => false,
        }
    }

    /// Whether it only compares fields with literals. Anything else may tell `"007"` from the 7 that a column has for it.
    pub fn only_compares(&self) -> bool {
        let is_plain = |side: &Expr| match side {
            Expr::Comparable(inner, _) => matches!(**inner, Expr::Field(_)),
            other => other.literal().is_some(),
        };
        match self {
            Expr::And(terms) | Expr::Or(terms) => terms.iter().all(Expr::only_compares),
            Expr::Not(inner) | Expr::Strict(inner) => inner.only_compares(),
            Expr::Among(inner, _) => matches!(**inner, Expr::Field(_)),
            Expr::Compare(left, _, right) => is_plain(left) && is_plain(right),
            _ => false,
        }
    }

    /// Whether it can hold for one element of a list, and not for the list.
    pub fn has_negation(&self) -> bool {
        match self {
            Expr::Not(_) | Expr::IsNull(_) => true,
            Expr::Search(_, search) => search.has_negation(),
            Expr::Strict(inner) => inner.has_negation(),
            Expr::And(terms) | Expr::Or(terms) => terms.iter().any(Expr::has_negation),
            _ => false,
        }
    }

    pub fn fields(&self) -> BTreeSet<&str> {
        match self {
            Expr::Field(name) => [name.as_str()].into(),
            Expr::Literal(_) => BTreeSet::new(),
            Expr::Fill(name, transform) => &transform.fields() | &[name.as_str()].into(),
            Expr::Among(inner, _) | Expr::Strict(inner) => inner.fields(),
            Expr::Compare(left, _, right) => &left.fields() | &right.fields(),
            Expr::Like(inner, _)
            | Expr::Search(inner, _)
            | Expr::Cast(inner, _)
            | Expr::Comparable(inner, _) => inner.fields(),
            Expr::IsNull(inner) | Expr::Not(inner) | Expr::Split(inner) => inner.fields(),
            Expr::Call(_, all)
            | Expr::And(all)
            | Expr::Or(all)
            | Expr::Case(all)
            | Expr::Coalesce(all) => all.iter().flat_map(Expr::fields).collect(),
        }
    }

    /// How many levels it has.
    pub fn depth(&mut self) -> usize {
        1 + self
            .children()
            .into_iter()
            .map(Expr::depth)
            .max()
            .unwrap_or(0)
    }

    pub(super) fn children(&mut self) -> Vec<&mut Expr> {
        match self {
            Expr::Field(_) | Expr::Literal(_) => Vec::new(),
            Expr::Fill(_, inner) | Expr::Among(inner, _) | Expr::Strict(inner) => vec![inner],
            Expr::Compare(left, _, right) => vec![left, right],
            Expr::Like(inner, _)
            | Expr::Search(inner, _)
            | Expr::Cast(inner, _)
            | Expr::Comparable(inner, _) => vec![inner],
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
            *child =
                std::mem::replace(child, Expr::Literal(Value::Null)).replace_fields(replacement)?;
        }
        Ok(self)
    }
}
