//! What a JSON payload's schema says of one value: whether it may be null, and if not, what stands for nothing.

use serde_json::Value as Json;

/// References and alternatives are followed this far, since they may form a circle.
const DEEPEST: usize = 8;

#[derive(Clone, Copy)]
pub enum Shape<'a> {
    /// No schema constrains it.
    Free,
    /// It has a schema that is not at hand.
    Unknown,
    Connect(&'a Json),
    Schema {
        node: &'a Json,
        root: &'a Json,
    },
}

/// A node with all that it refers to and is made of. None stands for a reference to another document.
fn parts<'a>(node: &'a Json, root: &'a Json, depth: usize) -> Vec<Option<&'a Json>> {
    let mut all = vec![Some(node)];
    if let Some(reference) = node["$ref"].as_str() {
        match reference
            .strip_prefix('#')
            .and_then(|pointer| root.pointer(pointer))
        {
            Some(target) if depth < DEEPEST => all.extend(parts(target, root, depth + 1)),
            _ => all.push(None),
        }
    }
    for part in ["oneOf", "anyOf", "allOf"]
        .iter()
        .filter_map(|kind| node[kind].as_array())
        .flatten()
    {
        all.extend(parts(part, root, depth.max(DEEPEST - 2) + 1));
    }
    all
}

fn allows_null(node: &Json, root: &Json, depth: usize) -> bool {
    let allows = |part: &Json| depth < DEEPEST && allows_null(part, root, depth + 1);
    let by_type = match &node["type"] {
        Json::Array(types) => types.iter().any(|name| name == "null"),
        name => name.is_null() || name == "null",
    };
    let by_reference = node["$ref"].as_str().is_none_or(|reference| {
        reference
            .strip_prefix('#')
            .and_then(|pointer| root.pointer(pointer))
            .is_some_and(allows)
    });
    by_type
        && by_reference
        && node["enum"]
            .as_array()
            .is_none_or(|values| values.contains(&Json::Null))
        && node.get("const").is_none_or(Json::is_null)
        && node["allOf"]
            .as_array()
            .is_none_or(|all| all.iter().all(allows))
        && ["oneOf", "anyOf"].iter().all(|kind| {
            node[kind]
                .as_array()
                .is_none_or(|any| any.iter().any(allows))
        })
}

impl<'a> Shape<'a> {
    pub fn of_schema(root: &'a Json) -> Shape<'a> {
        Shape::Schema { node: root, root }
    }

    fn inner(self, pick: impl Fn(&'a Json) -> Option<&'a Json>) -> Shape<'a> {
        match self {
            Shape::Free | Shape::Unknown => self,
            Shape::Connect(schema) => pick(schema).map_or(Shape::Free, Shape::Connect),
            Shape::Schema { node, root } => {
                let parts = parts(node, root, 0);
                // It is not known which alternative the record is of, so the one that forbids null counts.
                let found = parts.iter().flatten().filter_map(|part| pick(part));
                match found.min_by_key(|node| allows_null(node, root, 0)) {
                    Some(node) => Shape::Schema { node, root },
                    None if parts.contains(&None) => Shape::Unknown,
                    None => Shape::Free,
                }
            }
        }
    }

    pub fn member(self, name: &str) -> Shape<'a> {
        self.inner(|schema| {
            let field = || {
                schema["fields"]
                    .as_array()?
                    .iter()
                    .find(|field| field["field"] == name)
            };
            let other = || {
                ["values", "additionalProperties"]
                    .iter()
                    .find_map(|kind| schema.get(kind).filter(|of| of.is_object()))
            };
            schema["properties"].get(name).or_else(field).or_else(other)
        })
    }

    pub fn item(self) -> Shape<'a> {
        self.inner(|schema| schema.get("items"))
    }

    pub fn allows_null(self) -> bool {
        match self {
            Shape::Free => true,
            Shape::Unknown => false,
            Shape::Connect(schema) => schema["optional"] == true,
            Shape::Schema { node, root } => allows_null(node, root, 0),
        }
    }

    /// Where the empty value of its kind would not do: an enumeration's first value, or a decimal's zero.
    pub fn least_value(self, is_text: bool) -> Option<String> {
        match self {
            Shape::Free | Shape::Unknown => None,
            Shape::Connect(schema)
                if is_text && schema["name"] == "org.apache.kafka.connect.data.Decimal" =>
            {
                Some(r#""AA==""#.into())
            }
            Shape::Connect(_) => None,
            Shape::Schema { node, root } => {
                let parts = parts(node, root, 0);
                parts
                    .iter()
                    .flatten()
                    .find_map(|part| part["enum"].get(0).or(part.get("const")))
                    .map(Json::to_string)
            }
        }
    }

    /// Whether an object's schema names this member. Any other name may itself be data.
    pub fn declares(self, name: &str) -> bool {
        match self {
            Shape::Free => false,
            Shape::Unknown => true,
            Shape::Connect(schema) => schema["type"] == "struct",
            Shape::Schema { node, root } => parts(node, root, 0)
                .iter()
                .any(|part| part.is_none_or(|part| part["properties"].get(name).is_some())),
        }
    }
}
