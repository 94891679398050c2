//! Finds, among many cells, the few that could be like a value. It may offer too many, but never too few.

use std::hash::BuildHasher;

use foldhash::HashMap;

use super::cell::Cell;
use super::speller::{Side, spell, stands_alone};
use super::token::{Demand, Reading, Standing, Token};
use crate::table::value::Value;

const END: u32 = u32::MAX;

#[derive(Debug)]
pub struct CellIndex {
    pub reading: Reading,
    /// By a token's digest, the cells that have it.
    chains: HashMap<u64, Chain>,
    /// Likewise those that are only near it. All the times of one day are near its date, and not to each other.
    near: HashMap<u64, Chain>,
    links: Vec<Link>,
    /// The demands that some cell does not meet.
    unmet: Vec<Demand>,
}

#[derive(Clone, Copy, Debug)]
struct Chain {
    first: u32,
    length: u32,
}

#[derive(Debug)]
struct Link {
    cell: u32,
    next: u32,
}

/// The cells that share a token with some values.
#[derive(Default)]
pub struct Hits<'a> {
    chains: Vec<(&'a CellIndex, Chain)>,
    /// Cells that another kind of index has offered.
    pub others: Vec<u32>,
    /// Whether a cell that shares none may still not be ruled out.
    pub leave_doubt: bool,
}

impl Hits<'_> {
    pub fn count(&self) -> u64 {
        self.chains
            .iter()
            .map(|(_, chain)| u64::from(chain.length))
            .sum::<u64>()
            + self.others.len() as u64
    }

    /// Their numbers, in order.
    pub fn cells(&self) -> Vec<u32> {
        let mut cells = self.others.clone();
        for (index, chain) in &self.chains {
            let mut next = chain.first;
            while let Some(link) = index.links.get(next as usize) {
                cells.push(link.cell);
                next = link.next;
            }
        }
        cells.sort_unstable();
        cells.dedup();
        cells
    }
}

fn digest(token: &Token) -> u64 {
    match token {
        Token::Whole(number) => number.cast_unsigned(),
        other => foldhash::fast::FixedState::default().hash_one(other),
    }
}

impl CellIndex {
    pub fn new(reading: Reading) -> CellIndex {
        CellIndex {
            reading,
            chains: HashMap::default(),
            near: HashMap::default(),
            links: Vec::new(),
            unmet: vec![Demand::Impossible],
        }
    }

    pub fn insert(&mut self, number: u32, cell: &Cell) {
        spell(
            &cell.value,
            cell.side,
            self.reading,
            &mut |token, standing| {
                let chains = if standing == Standing::Near {
                    &mut self.near
                } else {
                    &mut self.chains
                };
                let chain = chains.entry(digest(&token)).or_insert(Chain {
                    first: END,
                    length: 0,
                });
                if self
                    .links
                    .get(chain.first as usize)
                    .is_none_or(|link| link.cell != number)
                {
                    self.links.push(Link {
                        cell: number,
                        next: chain.first,
                    });
                    *chain = Chain {
                        first: self.links.len() as u32 - 1,
                        length: chain.length + 1,
                    };
                }
            },
        );
        for demand in [
            Demand::KnownDate,
            Demand::NotATime,
            Demand::Time,
            Demand::KnownTruth,
            Demand::Bytes,
        ] {
            if !self.unmet.contains(&demand) && !cell.meets(demand) {
                self.unmet.push(demand);
            }
        }
    }

    pub fn look_up<'a>(&'a self, value: &Value, hits: &mut Hits<'a>) {
        let demand = spell(value, Side::Record, self.reading, &mut |token, standing| {
            let digest = digest(&token);
            let near = self.near.get(&digest).filter(|_| standing == Standing::Is);
            hits.chains.extend(
                self.chains
                    .get(&digest)
                    .into_iter()
                    .chain(near)
                    .map(|chain| (self, *chain)),
            );
        });
        hits.leave_doubt |= self.unmet.contains(&demand);
    }

    /// False only if the value is different from every cell.
    #[inline]
    pub fn may_hold(&self, value: &Value) -> bool {
        if let Value::Int(number) = value
            && stands_alone(*number)
            && self.reading != Reading::Truth
        {
            let digest = number.cast_unsigned();
            return self.chains.contains_key(&digest) || self.near.contains_key(&digest);
        }
        let mut hits = Hits::default();
        self.look_up(value, &mut hits);
        hits.leave_doubt || !hits.chains.is_empty()
    }
}
