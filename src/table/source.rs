//! Where a column's value comes from, before it is converted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::convert::DataType;
use super::definition::{Column, Definition};
use super::expr::Expr;
use crate::error::{At, Result, invalid};

/// Transforms that use each other twice double in size at each step.
const MOST_EXPANSIONS: usize = 200;
/// Of a transform together with those that it uses. Evaluating it takes stack for each.
const MOST_LEVELS: usize = 1000;

/// All of a definition that gives one column its original value. A purge keeps it, and so outlives the column.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ColumnSource {
    pub data_type: DataType,
    /// Those that it uses, by the field that each fills.
    pub transforms: BTreeMap<String, String>,
    path_delimiter: Option<String>,
    /// Whether `;` separates its values.
    pub split: bool,
}

impl ColumnSource {
    pub fn of(column: &Column, definition: &Definition) -> Result<ColumnSource> {
        ColumnSource::using(column, definition, &definition.transforms)
    }

    /// For a column that is not in the schema, and that `transform` fills.
    pub fn computed(
        column: &Column,
        transform: &str,
        definition: &Definition,
    ) -> Result<ColumnSource> {
        let mut transforms = definition.transforms.clone();
        transforms.insert(column.name.clone(), transform.into());
        ColumnSource::using(column, definition, &transforms)
    }

    fn using(
        column: &Column,
        definition: &Definition,
        transforms: &BTreeMap<String, String>,
    ) -> Result<ColumnSource> {
        let mut expander = Expander::new(transforms, definition.path_delimiter.as_deref());
        let expr = expander.field(&column.name)?;
        let is_used =
            |delimiter: &String| expr.fields().iter().any(|field| field.contains(delimiter));
        Ok(ColumnSource {
            data_type: column.data_type,
            transforms: expander.used,
            path_delimiter: definition.path_delimiter.clone().filter(is_used),
            split: column.multi && definition.split_text,
        })
    }

    /// Gives the value from the record alone.
    pub fn expr(&self, name: &str) -> Result<Expr> {
        let expr = Expander::new(&self.transforms, self.path_delimiter.as_deref()).field(name)?;
        Ok(if self.split {
            Expr::Split(expr.into())
        } else {
            expr
        })
    }
}

/// Writes transforms out where they are used, which also puts them in dependency order.
struct Expander<'a> {
    transforms: &'a BTreeMap<String, String>,
    path_delimiter: Option<&'a str>,
    used: BTreeMap<String, String>,
    within: Vec<&'a str>,
    expansions: usize,
    /// Those of the transforms in `within`.
    levels: usize,
}

impl<'a> Expander<'a> {
    fn new(
        transforms: &'a BTreeMap<String, String>,
        path_delimiter: Option<&'a str>,
    ) -> Expander<'a> {
        Expander {
            transforms,
            path_delimiter,
            used: BTreeMap::new(),
            within: Vec::new(),
            expansions: 0,
            levels: 0,
        }
    }

    fn field(&mut self, name: &str) -> Result<Expr> {
        Ok(
            match (self.transforms.get_key_value(name), self.path_delimiter) {
                // As in Pinot, a transform fills only what the payload lacks.
                (Some((name, text)), _) => {
                    Expr::Fill(name.clone(), self.expression(name, text)?.into())
                }
                (None, Some(delimiter)) if name.contains(delimiter) => Expr::Fill(
                    name.into(),
                    Expr::Field(name.replace(delimiter, ".")).into(),
                ),
                _ => Expr::Field(name.into()),
            },
        )
    }

    fn expression(&mut self, name: &'a str, text: &'a str) -> Result<Expr> {
        if self.within.contains(&name) {
            let cycle = self.within.join("` uses `");
            return Err(invalid!(
                "transformConfigs: `{cycle}` uses `{name}`, which is a cycle; give the result a new name"
            ));
        }
        self.expansions += 1;
        if self.expansions > MOST_EXPANSIONS {
            return Err(invalid!(
                "transformConfigs: one column uses other transforms more than {MOST_EXPANSIONS} times"
            ));
        }
        self.used.insert(name.into(), text.into());
        let mut expr = Expr::parse(text)
            .at(format_args!("the transform of `{name}`"))?
            .expr;
        let levels = expr.depth();
        if let Some(outermost) = self.within.first()
            && self.levels + levels > MOST_LEVELS
        {
            return Err(invalid!(
                "transformConfigs: `{outermost}` and the transforms that it uses are over {MOST_LEVELS} operators deep; shorten them"
            ));
        }
        self.within.push(name);
        self.levels += levels;
        let expanded = expr.replace_fields(&mut |field| self.field(field));
        self.levels -= levels;
        self.within.pop();
        expanded
    }
}
