//! The literals of an `=` or an `IN`, compared as a request's cells are.

use std::cmp::Ordering;

use crate::table::equality::{Cell, CellIndex, Hits, Likeness, Reading};
use crate::table::value::{Fault, Value};

#[derive(Debug)]
pub struct Literals {
    cells: Vec<Cell>,
    index: CellIndex,
    has_null: bool,
}

impl Literals {
    pub fn new(values: &[Value], reading: Reading) -> Literals {
        // In SQL, a number equals any text that spells it.
        let is_number = |value: &Value| matches!(value, Value::Int(_) | Value::Decimal(_));
        let by_number = reading == Reading::AsWritten && values.iter().all(is_number);
        let mut index = CellIndex::new(if by_number { Reading::Number } else { reading });
        let cells: Vec<Cell> = values.iter().cloned().map(Cell::exact).collect();
        (0..)
            .zip(&cells)
            .for_each(|(number, cell)| index.insert(number, cell));
        Literals {
            cells,
            index,
            has_null: values.is_empty() || values.iter().any(Value::is_null),
        }
    }

    /// SQL's truth: None is unknown.
    pub fn contain(&self, value: &Value) -> Result<Option<bool>, Fault> {
        let mut hits = Hits::default();
        self.index.look_up(value, &mut hits);
        let mut in_doubt = hits.leave_doubt;
        for cell in hits
            .cells()
            .into_iter()
            .map(|number| &self.cells[number as usize])
        {
            let is_equal = |one: &Value| one.compare(cell.value()) == Some(Ordering::Equal);
            match cell.likeness(value, self.index.reading) {
                Likeness::Same => return Ok(Some(true)),
                Likeness::Doubtful => in_doubt = true,
                _ if value.elements().iter().any(is_equal) => return Ok(Some(true)),
                _ => {}
            }
        }
        let is_unknown = self.has_null || value.elements().is_empty();
        if in_doubt {
            Err(Fault)
        } else {
            Ok((!is_unknown).then_some(false))
        }
    }
}
