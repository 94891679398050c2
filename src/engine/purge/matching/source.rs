//! Gets a field's values out of a record, as the request meant it when it was accepted.

use crate::archive::{Obstacle, Place};
use crate::engine::census::obstacle;
use crate::error::Result;
use crate::table::equality::Reading;
use crate::table::expr::{Expr, Fields, Operand};
use crate::table::{DataType, Fault, Located, Row, Value};

pub struct Source {
    pub place: Place,
    expr: Expr,
    /// Whether a typed column of it is null or marked as lossy wherever this cannot tell.
    pub column_shows_doubt: bool,
}

/// A value of a record, and where it came from.
pub struct Found<'a> {
    pub located: Located,
    pub source: &'a Source,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Single,
    /// A path through a list, so that its position is known.
    Listed {
        index: usize,
        of: usize,
    },
    /// A transform gave a list, and which element each came from is not known.
    Computed {
        index: usize,
        of: usize,
    },
}

impl Source {
    pub fn new(place: &Place) -> Result<Source> {
        let mut expr = match &place.column {
            Some(column) => column.expr(&place.path)?,
            None => Expr::Field(place.path.clone()),
        };
        let column_shows_doubt = expr.keeps_doubt();
        expr.bind(&|_| Operand::Original(None))?;
        Ok(Source {
            place: place.clone(),
            expr,
            column_shows_doubt,
        })
    }

    pub fn data_type(&self) -> Option<DataType> {
        self.place.column.as_ref().map(|column| column.data_type)
    }

    pub fn reading(&self) -> Reading {
        Reading::of(self.data_type())
    }

    /// The parts of a record that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.expr.fields().into_iter()
    }

    pub fn find(&self, row: &Row) -> Result<Vec<Found<'_>>, Obstacle> {
        self.find_by(&self.expr, row)
            .map_err(|Fault| self.obstacle(row))
    }

    pub fn obstacle(&self, row: &Row) -> Obstacle {
        obstacle(&self.expr, row)
    }

    fn find_by(&self, expr: &Expr, row: &Row) -> Result<Vec<Found<'_>>, Fault> {
        let found = |located, origin| Found {
            located,
            source: self,
            origin,
        };
        let by_path = |all: Vec<Located>| {
            let of = all.len();
            let one = |(index, located): (usize, Located)| {
                let origin = if located.position.is_empty() {
                    Origin::Single
                } else {
                    Origin::Listed { index, of }
                };
                found(located, origin)
            };
            all.into_iter().enumerate().map(one).collect()
        };
        let is_null = |one: &Located| one.position.is_empty() && one.value.is_null();
        Ok(match expr {
            Expr::Field(path) => by_path(row.locate(path)?),
            Expr::Fill(name, transform) => match row.locate(name) {
                Ok(own) if own.iter().all(is_null) => self.find_by(transform, row)?,
                Err(Fault) if row.has_no_fields() => self.find_by(transform, row)?,
                own => by_path(own?),
            },
            computed => match computed.evaluate(row)? {
                Value::List(items) => {
                    let of = items.len();
                    let item = |(index, value)| {
                        found(
                            Located::outside_lists(value),
                            Origin::Computed { index, of },
                        )
                    };
                    items.into_iter().enumerate().map(item).collect()
                }
                single => vec![found(Located::outside_lists(single), Origin::Single)],
            },
        })
    }
}

/// What one record holds in one field of a request.
pub struct Held<'a> {
    pub sources: &'a [Source],
    pub values: Vec<Found<'a>>,
    /// Why there may be more.
    pub obstacle: Option<Obstacle>,
}

impl<'a> Held<'a> {
    pub fn read(sources: &'a [Source], row: &Row) -> Held<'a> {
        let mut held = Held {
            sources,
            values: Vec::new(),
            obstacle: None,
        };
        for source in sources {
            match source.find(row) {
                Ok(values) if held.values.is_empty() => held.values = values,
                Ok(values) => held.values.extend(values),
                Err(obstacle) => held.obstacle = Some(obstacle),
            }
        }
        held
    }

    /// Why a cell cannot be told from these values.
    pub fn doubt(&self, row: &Row) -> Obstacle {
        let opaque = self
            .values
            .iter()
            .find(|found| found.located.value.is_opaque());
        self.obstacle
            .or(opaque.map(|found| found.source.obstacle(row)))
            .unwrap_or(Obstacle::Value)
    }
}
