//! Puts the rows of one row group together from its leaf columns.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition};
use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::Type;

use super::bounded::Bounded;
use super::column::Column;
use crate::table::decode::MOST_VALUES;
use crate::table::{Fault, Value};

struct Node {
    name: String,
    repetition: Repetition,
    annotation: ConvertedType,
    /// The levels at which it is there, and at which it repeats.
    defined_at: i16,
    repeats_at: i16,
    leaves: Range<usize>,
    children: Vec<Node>,
}

impl Node {
    fn children_of(
        group: &Type,
        defined_at: i16,
        repeats_at: i16,
        next_leaf: &mut usize,
    ) -> Vec<Node> {
        let child = |field: &Arc<Type>| {
            let (info, first_leaf) = (field.get_basic_info(), *next_leaf);
            let repetition = if info.has_repetition() {
                info.repetition()
            } else {
                Repetition::REQUIRED
            };
            let defined_at = defined_at + i16::from(repetition != Repetition::REQUIRED);
            let repeats_at = repeats_at + i16::from(repetition == Repetition::REPEATED);
            *next_leaf += usize::from(field.is_primitive());
            let children = if field.is_group() {
                Node::children_of(field, defined_at, repeats_at, next_leaf)
            } else {
                Vec::new()
            };
            Node {
                name: field.name().into(),
                repetition,
                annotation: info.converted_type(),
                defined_at,
                repeats_at,
                leaves: first_leaf..*next_leaf,
                children,
            }
        };
        group
            .get_fields()
            .iter()
            .map(child)
            .filter(|node| !node.leaves.is_empty())
            .collect()
    }

    /// Whether a list's repeated group only wraps the element. In older layouts it is the element.
    fn wraps_element(&self) -> bool {
        matches!(&self.children[..], [only] if only.repetition != Repetition::REPEATED)
            && self.name != "array"
            && !self.name.ends_with("_tuple")
    }
}

pub struct Assembler {
    fields: Vec<Node>,
    leaves: Leaves,
}

struct Leaves {
    columns: Vec<Column>,
    values_left: usize,
}

impl Assembler {
    pub fn new(file: &Arc<Bounded>, group: &RowGroupMetaData) -> Result<Assembler, Fault> {
        let columns = group
            .columns()
            .iter()
            .map(|chunk| Column::open(file, chunk, group.num_rows() as usize));
        Ok(Assembler {
            fields: Node::children_of(group.schema_descr().root_schema(), 0, 0, &mut 0),
            leaves: Leaves {
                columns: columns.collect::<Result<_, _>>()?,
                values_left: 0,
            },
        })
    }

    pub fn next_row(&mut self) -> Result<Value, Fault> {
        self.leaves.values_left = MOST_VALUES;
        self.leaves.record(&self.fields)
    }
}

impl Leaves {
    fn record(&mut self, fields: &[Node]) -> Result<Value, Fault> {
        let entries = fields
            .iter()
            .map(|field| Ok((field.name.clone(), self.field(field)?)));
        entries.collect::<Result<_, _>>().map(Value::Map)
    }

    fn field(&mut self, node: &Node) -> Result<Value, Fault> {
        let is_repeated = node.repetition == Repetition::REPEATED;
        if self.columns[node.leaves.start]
            .peek()?
            .ok_or(Fault)?
            .definition
            < node.defined_at
        {
            self.columns[node.leaves.clone()]
                .iter_mut()
                .try_for_each(|column| column.take().map(drop))?;
            return Ok(if is_repeated {
                Value::List(Vec::new())
            } else {
                Value::Null
            });
        } else if !is_repeated {
            return self.value(node);
        }
        let mut items = vec![self.value(node)?];
        while self.columns[node.leaves.start]
            .peek()?
            .is_some_and(|next| next.repetition == node.repeats_at)
        {
            items.push(self.value(node)?);
        }
        Ok(Value::List(items))
    }

    fn value(&mut self, node: &Node) -> Result<Value, Fault> {
        self.values_left = self.values_left.checked_sub(1).ok_or(Fault)?;
        let repeated = match &node.children[..] {
            [] => return self.columns[node.leaves.start].take(),
            [only] if only.repetition == Repetition::REPEATED => only,
            fields => return self.record(fields),
        };
        let part = |entry: &Value, at: usize| {
            entry
                .entries()
                .nth(at)
                .map(|(_, value)| value.clone())
                .unwrap_or_default()
        };
        Ok(match node.annotation {
            ConvertedType::LIST if repeated.wraps_element() => Value::List(
                self.field(repeated)?
                    .elements()
                    .iter()
                    .map(|entry| part(entry, 0))
                    .collect(),
            ),
            ConvertedType::LIST => self.field(repeated)?,
            ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE => Value::Map(
                self.field(repeated)?
                    .elements()
                    .iter()
                    .map(|entry| (part(entry, 0).into_text(), part(entry, 1)))
                    .collect(),
            ),
            _ => self.record(&node.children)?,
        })
    }
}
