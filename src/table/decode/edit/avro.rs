//! Encodes an Avro value again under its own schema. What the path does not lead into is copied.

use prost_reflect::prost::encoding::encode_varint;

use super::json::edit_document;
use crate::table::blanking::{Aim, Blanking, Extent};
use crate::table::decode::avro::{Schema, Type, blocks, read_bytes, read_size};
use crate::table::decode::json::MOST_NESTING;
use crate::table::decode::renames::Renames;
use crate::table::value::Fault;

/// A schema may state any size for a branch that the record does not use.
const LARGEST_FIXED: usize = 1 << 20;
const NIL_UUID: &[u8] = b"00000000-0000-0000-0000-000000000000";

/// `body` must be one that the schema reads, which bounds its nesting and its number of values.
pub fn edit_avro(
    schema: &Schema,
    renames: &Renames,
    mut body: &[u8],
    blanking: &mut Blanking,
) -> Result<Vec<u8>, Fault> {
    let mut out = Vec::with_capacity(body.len());
    Editor { schema, renames }.value(
        &schema.root,
        &mut body,
        Aim::Inside(0),
        blanking,
        &mut out,
    )?;
    Ok(out)
}

fn write_size(size: usize, out: &mut Vec<u8>) {
    encode_varint(2 * size as u64, out);
}

fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_size(bytes.len(), out);
    out.extend_from_slice(bytes);
}

struct Editor<'a> {
    schema: &'a Schema,
    renames: &'a Renames,
}

impl<'a> Editor<'a> {
    /// Without its name and its annotation.
    fn plain(&self, of: &'a Type) -> Result<&'a Type, Fault> {
        match of {
            Type::Reference {
                full_name,
                as_written,
            } => self.plain(self.schema.named(full_name, as_written).ok_or(Fault)?),
            Type::Annotated(inner, _) => self.plain(inner),
            plain => Ok(plain),
        }
    }

    /// The type that the next value has, and for a union the bytes that say so.
    fn branch<'b>(
        &self,
        of: &'a Type,
        bytes: &mut &'b [u8],
    ) -> Result<(&'a Type, &'b [u8]), Fault> {
        let before = *bytes;
        let branch = match self.plain(of)? {
            Type::Union(branches) => branches.get(read_size(bytes)?).ok_or(Fault)?,
            _ => of,
        };
        Ok((branch, &before[..before.len() - bytes.len()]))
    }

    fn value(
        &self,
        of: &'a Type,
        bytes: &mut &[u8],
        aim: Aim,
        blanking: &mut Blanking,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let whole = self.schema.skip(of, bytes)?;
        let mut rest = whole;
        let (branch, index) = self.branch(of, &mut rest)?;
        let mut edited = index.to_vec();
        match (aim, self.plain(branch)?) {
            (Aim::Here, Type::Array(_)) if blanking.extent() == Extent::Whole => {
                return self.blank(of, whole, out);
            }
            (Aim::Here | Aim::Inside(_), Type::Array(item)) => {
                let mut count = 0;
                let edit = |bytes: &mut &[u8], out: &mut Vec<u8>| {
                    count += 1;
                    blanking.in_element(aim, count - 1, |blanking| {
                        self.value(item, bytes, aim, blanking, out)
                    })
                };
                edit_blocks(rest, edit, &mut edited)?;
            }
            (Aim::Here, _) if blanking.takes() => return self.blank(of, whole, out),
            (Aim::Inside(start), Type::Map(item)) => {
                let edit = |bytes: &mut &[u8], out: &mut Vec<u8>| {
                    let key = read_bytes(bytes)?;
                    write_bytes(key, out);
                    self.value(
                        item,
                        bytes,
                        blanking.aim(start, &String::from_utf8_lossy(key)),
                        blanking,
                        out,
                    )
                };
                edit_blocks(rest, edit, &mut edited)?;
            }
            (Aim::Inside(start), Type::Record(record)) => {
                for field in &record.fields {
                    let aim =
                        blanking.aim_by_any(start, self.renames.names(&record.name, &field.name));
                    self.value(&field.of, &mut rest, aim, blanking, &mut edited)?;
                }
            }
            (Aim::Inside(start), Type::String | Type::Bytes) => write_bytes(
                &edit_document(read_bytes(&mut rest)?, start, blanking)?,
                &mut edited,
            ),
            _ => edited.extend_from_slice(rest),
        }
        out.extend(edited);
        Ok(())
    }

    /// A union with no null keeps its branch.
    fn blank(&self, of: &'a Type, mut bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
        let (branch, index) = self.branch(of, &mut bytes)?;
        if matches!(self.plain(of)?, Type::Union(branches) if !branches.iter().any(|one| matches!(one, Type::Null)))
        {
            out.extend_from_slice(index);
            return self.write_empty(branch, "", 0, out);
        }
        self.write_empty(of, "", 0, out)
    }

    /// `annotation` is that of the type, or of the record that it is in.
    fn write_empty(
        &self,
        of: &Type,
        annotation: &str,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let is_decimal = annotation.to_lowercase().ends_with("decimal");
        match of {
            _ if depth > MOST_NESTING => return Err(Fault),
            Type::Null => {}
            Type::Reference {
                full_name,
                as_written,
            } => self.write_empty(
                self.schema.named(full_name, as_written).ok_or(Fault)?,
                "",
                depth + 1,
                out,
            )?,
            Type::Annotated(inner, own) => self.write_empty(inner, &own.name, depth, out)?,
            Type::Union(branches) => {
                let index = branches
                    .iter()
                    .position(|branch| matches!(branch, Type::Null))
                    .unwrap_or(0);
                write_size(index, out);
                self.write_empty(branches.get(index).ok_or(Fault)?, "", depth + 1, out)?;
            }
            Type::Record(record) => {
                for field in &record.fields {
                    self.write_empty(&field.of, annotation, depth + 1, out)?;
                }
            }
            // Java's conversions refuse these when they have no bytes.
            Type::String if annotation == "uuid" => write_bytes(NIL_UUID, out),
            Type::String if annotation.starts_with("java.math.") => write_bytes(b"0", out),
            Type::Bytes if annotation == "big-decimal" => write_bytes(&[2, 0, 0], out),
            Type::Bytes if is_decimal => write_bytes(&[0], out),
            Type::Float => out.extend([0; 4]),
            Type::Double => out.extend([0; 8]),
            Type::Fixed(size) if *size <= LARGEST_FIXED => out.resize(out.len() + size, 0),
            Type::Fixed(_) => return Err(Fault),
            Type::Boolean
            | Type::Integer
            | Type::Bytes
            | Type::String
            | Type::Enum(_)
            | Type::Array(_)
            | Type::Map(_) => out.push(0),
        }
        Ok(())
    }
}

/// Writes the items as one block, unless none of them changes.
fn edit_blocks(
    original: &[u8],
    mut edit: impl FnMut(&mut &[u8], &mut Vec<u8>) -> Result<(), Fault>,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let mut items = Vec::new();
    let changes = blocks(&mut { original }, |bytes| {
        let (before, start) = (*bytes, items.len());
        edit(bytes, &mut items)?;
        Ok(items[start..] != before[..before.len() - bytes.len()])
    })?;
    if changes.contains(&true) {
        write_size(changes.len(), out);
        out.extend(items);
        write_size(0, out);
    } else {
        out.extend_from_slice(original);
    }
    Ok(())
}
