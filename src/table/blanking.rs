//! What the editors of all formats share: following one path through a payload, and asking what to take out.

use std::collections::BTreeMap;

use super::element::{Element, Focus};

/// How a value stands to the path.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Elsewhere,
    /// The path goes on inside it, from this byte.
    Inside(usize),
    Here,
}

/// How much of a list to take out, where the path ends at one.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    ByElement,
}

struct Renamed {
    end: usize,
    names: Vec<String>,
}

pub struct Blanking<'a> {
    pub path: &'a str,
    /// Whether the record is still the person's under a focus.
    is_theirs: &'a mut dyn FnMut(Focus) -> bool,
    /// The elements that it is in, under each spelling of their lists' paths.
    position: Vec<Element>,
    depth: usize,
    /// The parts of the path that have other names too, by where they start.
    renamed: BTreeMap<usize, Renamed>,
    outermost_list: &'a str,
    /// How many values the path has led to, taken out or not.
    pub reached: usize,
}

impl<'a> Blanking<'a> {
    pub fn new(path: &'a str, is_theirs: &'a mut dyn FnMut(Focus) -> bool) -> Blanking<'a> {
        Blanking {
            path,
            is_theirs,
            position: Vec::new(),
            depth: 0,
            renamed: BTreeMap::new(),
            outermost_list: "",
            reached: 0,
        }
    }

    /// Of the member `name`, in a value that the path goes into at `start`. A name may itself hold dots.
    pub fn aim(&self, start: usize, name: &str) -> Aim {
        match self.path[start..].strip_prefix(name) {
            Some("") => Aim::Here,
            Some(rest) if rest.starts_with('.') => Aim::Inside(start + name.len() + 1),
            _ => Aim::Elsewhere,
        }
    }

    /// Of a field that has had several names.
    pub fn aim_by_any<'n>(
        &mut self,
        start: usize,
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> Aim {
        let Some(name) = names
            .clone()
            .find(|name| self.aim(start, name) != Aim::Elsewhere)
        else {
            return Aim::Elsewhere;
        };
        self.renamed.insert(
            start,
            Renamed {
                end: start + name.len(),
                names: names.map(str::to_owned).collect(),
            },
        );
        self.aim(start, name)
    }

    /// A request may reach the list by any of these.
    fn spellings(&self, list: &str) -> Vec<String> {
        let (mut all, mut done) = (vec![String::new()], 0);
        for (start, Renamed { end, names }) in &self.renamed {
            if let Some(between) = list.get(done..*start).filter(|_| *end <= list.len()) {
                all = all
                    .iter()
                    .flat_map(|before| {
                        names
                            .iter()
                            .map(move |name| format!("{before}{between}{name}"))
                    })
                    .collect();
                done = *end;
            }
        }
        all.into_iter()
            .map(|before| before + &list[done..])
            .collect()
    }

    /// `aim` is the list's, and so each of its elements' too.
    pub fn in_element<T>(
        &mut self,
        aim: Aim,
        index: usize,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let list = match aim {
            Aim::Inside(start) => &self.path[..start],
            Aim::Here | Aim::Elsewhere => self.path,
        };
        if self.position.is_empty() {
            self.outermost_list = list;
        }
        let (outer, depth) = (self.position.len(), self.depth);
        let spellings = self.spellings(list);
        self.position
            .extend(spellings.iter().map(|list| Element::of(list, depth, index)));
        self.depth += 1;
        let edited = edit(self);
        self.position.truncate(outer);
        self.depth = depth;
        edited
    }

    /// Whether to take out the value that the path has led to.
    pub fn takes(&mut self) -> bool {
        self.reached += 1;
        (self.is_theirs)(Focus {
            elements: &self.position,
            list: self.outermost_list,
        })
    }

    /// A list goes whole if the record would be the person's without any of its elements.
    pub fn extent(&mut self) -> Extent {
        if self.in_element(Aim::Here, usize::MAX, Self::takes) {
            Extent::Whole
        } else {
            Extent::ByElement
        }
    }
}
