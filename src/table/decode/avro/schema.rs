//! A writer's schema, reduced to what it takes to read its data.

use std::collections::HashMap;

use serde_json::Value as Json;

use crate::table::decode::renames::{FieldName, RecordNames};

pub struct Schema {
    pub root: Type,
    /// By full name.
    named: HashMap<String, Type>,
}

pub enum Type {
    Null,
    Boolean,
    /// An int or a long.
    Integer,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Vec<String>),
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    Record(Record),
    Reference {
        full_name: String,
        as_written: String,
    },
    Annotated(Box<Type>, Annotation),
}

pub struct Record {
    /// Without its namespace, which may change from one version to the next.
    pub name: String,
    aliases: Vec<String>,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: String,
    aliases: Vec<String>,
    pub of: Type,
}

pub struct Annotation {
    /// A `logicalType`, or else Kafka Connect's name for the type, or Java's for a number.
    pub name: String,
    pub scale: i64,
}

type Result<T> = std::result::Result<T, String>;

impl Schema {
    pub fn parse<'a>(text: &str, references: impl Iterator<Item = &'a str>) -> Result<Schema> {
        let mut schema = Schema {
            root: Type::Null,
            named: HashMap::new(),
        };
        let json =
            |text: &str| serde_json::from_str::<Json>(text).map_err(|error| error.to_string());
        for reference in references {
            schema.declare(&json(reference)?, "")?;
        }
        schema.root = schema.declare(&json(text)?, "")?;
        Ok(schema)
    }

    /// A type that is used and never declared. Records that do not reach it can still be read.
    pub fn undeclared(&self) -> Option<&str> {
        let mut left: Vec<&Type> = self.named.values().chain([&self.root]).collect();
        let mut missing = Vec::new();
        while let Some(next) = left.pop() {
            match next {
                Type::Reference {
                    full_name,
                    as_written,
                } if self.named(full_name, as_written).is_none() => {
                    missing.push(as_written.as_str())
                }
                Type::Array(inner) | Type::Map(inner) | Type::Annotated(inner, _) => {
                    left.push(inner)
                }
                Type::Union(branches) => left.extend(branches),
                Type::Record(record) => left.extend(record.fields.iter().map(|field| &field.of)),
                _ => {}
            }
        }
        missing.into_iter().min()
    }

    pub fn named(&self, full_name: &str, as_written: &str) -> Option<&Type> {
        self.named
            .get(full_name)
            .or_else(|| self.named.get(as_written))
    }

    pub fn names(&self) -> Vec<RecordNames> {
        let mut all = Vec::new();
        for named in self.named.values() {
            let Type::Record(record) = (match named {
                Type::Annotated(inner, _) => &**inner,
                plain => plain,
            }) else {
                continue;
            };
            for name in record.aliases.iter().chain([&record.name]) {
                let fields = record.fields.iter().map(|field| FieldName {
                    name: field.name.clone(),
                    identities: field.aliases.clone(),
                });
                all.push(RecordNames {
                    record: name.clone(),
                    fields: fields.collect(),
                });
            }
        }
        all
    }

    fn declare(&mut self, json: &Json, namespace: &str) -> Result<Type> {
        let kind = match json {
            Json::Array(branches) => {
                return branches
                    .iter()
                    .map(|branch| self.declare(branch, namespace))
                    .collect::<Result<_>>()
                    .map(Type::Union);
            }
            Json::String(name) => return Ok(by_name(name, namespace)),
            _ => json
                .get("type")
                .ok_or("a type is neither a name, a union nor an object with `type`")?,
        };
        let plain = match kind.as_str() {
            Some("record" | "error" | "enum" | "fixed") => {
                return self.declare_named(json, namespace);
            }
            Some("array") => Type::Array(self.declare(&json["items"], namespace)?.into()),
            Some("map") => Type::Map(self.declare(&json["values"], namespace)?.into()),
            _ => self.declare(kind, namespace)?,
        };
        Ok(annotated(plain, json))
    }

    fn declare_named(&mut self, json: &Json, enclosing: &str) -> Result<Type> {
        let as_written = json["name"]
            .as_str()
            .ok_or("a record, enum or fixed has no name")?;
        let full_name = qualified(as_written, json["namespace"].as_str().unwrap_or(enclosing));
        let (namespace, name) = full_name.rsplit_once('.').unwrap_or(("", &full_name));
        let plain = match json["type"].as_str() {
            Some("enum") => Type::Enum(texts(&json["symbols"])),
            Some("fixed") => {
                Type::Fixed(json["size"].as_u64().ok_or("a fixed has no size")? as usize)
            }
            _ => {
                let mut fields = Vec::new();
                for field in json["fields"].as_array().ok_or("a record has no fields")? {
                    fields.push(Field {
                        name: field["name"].as_str().ok_or("a field has no name")?.into(),
                        aliases: texts(&field["aliases"]),
                        of: self.declare(&field["type"], namespace)?,
                    });
                }
                let unqualified =
                    |alias: &String| alias.rsplit('.').next().unwrap_or(alias).to_owned();
                Type::Record(Record {
                    name: name.into(),
                    aliases: texts(&json["aliases"]).iter().map(unqualified).collect(),
                    fields,
                })
            }
        };
        self.named.insert(full_name.clone(), annotated(plain, json));
        Ok(Type::Reference {
            full_name,
            as_written: as_written.into(),
        })
    }
}

fn texts(list: &Json) -> Vec<String> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_str)
        .map(str::to_owned)
        .collect()
}

fn qualified(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').into()
    } else {
        format!("{namespace}.{name}")
    }
}

fn by_name(name: &str, namespace: &str) -> Type {
    match name {
        "null" => Type::Null,
        "boolean" => Type::Boolean,
        "int" | "long" => Type::Integer,
        "float" => Type::Float,
        "double" => Type::Double,
        "bytes" => Type::Bytes,
        "string" => Type::String,
        _ => Type::Reference {
            full_name: qualified(name, namespace),
            as_written: name.into(),
        },
    }
}

fn annotated(plain: Type, json: &Json) -> Type {
    let Some(name) = json["logicalType"]
        .as_str()
        .or(json["connect.name"].as_str())
        .or(json["java-class"]
            .as_str()
            .filter(|class| class.starts_with("java.math.")))
    else {
        return plain;
    };
    let number = |json: &Json| json.as_i64().or_else(|| json.as_str()?.parse().ok());
    let scale = number(&json["scale"]).or_else(|| number(&json["connect.parameters"]["scale"]));
    Type::Annotated(
        plain.into(),
        Annotation {
            name: name.into(),
            scale: scale.unwrap_or(0),
        },
    )
}
