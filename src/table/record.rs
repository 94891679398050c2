//! A Kafka record, and the flat form in which records wait for their row group.

use bytes::{Buf, BufMut, Bytes};

use crate::error::{Result, failure};

/// The envelope: everything that a restore gives back. Null and empty differ.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub offset: i64,
    pub timestamp: i64,
    /// 0 for the producer's time, 1 for the broker's, -1 for none.
    pub timestamp_type: i32,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// Kafka's protocol does not hold names to UTF-8.
    pub key: Bytes,
    pub value: Option<Bytes>,
}

/// A record whose bytes are still in someone else's buffer.
#[derive(Default)]
pub struct RecordRef<'a> {
    pub offset: i64,
    pub timestamp: i64,
    pub timestamp_type: i32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Vec<(&'a [u8], Option<&'a [u8]>)>,
}

const NULL_LENGTH: u32 = u32::MAX;

impl Record {
    pub fn borrowed(&self) -> RecordRef<'_> {
        RecordRef {
            offset: self.offset,
            timestamp: self.timestamp,
            timestamp_type: self.timestamp_type,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: self
                .headers
                .iter()
                .map(|header| (&header.key[..], header.value.as_deref()))
                .collect(),
        }
    }

    /// Reads what [`RecordRef::write_flat`] wrote. The records share `flat` and copy nothing.
    pub fn read_flat(flat: &Bytes) -> Result<Vec<Record>> {
        let (mut records, share) = (Vec::new(), |part: &[u8]| flat.slice_ref(part));
        RecordRef::visit_flat(flat, |record| {
            let headers = record.headers.iter().map(|(key, value)| Header {
                key: share(key),
                value: value.map(share),
            });
            records.push(Record {
                offset: record.offset,
                timestamp: record.timestamp,
                timestamp_type: record.timestamp_type,
                key: record.key.map(share),
                value: record.value.map(share),
                headers: headers.collect(),
            });
        })?;
        Ok(records)
    }

    /// The bytes of its key, value and headers.
    pub fn size(&self) -> usize {
        let length = |part: &Option<Bytes>| part.as_ref().map_or(0, Bytes::len);
        let headers: usize = self
            .headers
            .iter()
            .map(|header| header.key.len() + length(&header.value))
            .sum();
        length(&self.key) + length(&self.value) + headers
    }

    /// The bytes that [`RecordRef::write_flat`] writes for it.
    pub fn flat_size(&self) -> usize {
        29 + 8 * self.headers.len() + self.size()
    }
}

impl<'a> RecordRef<'a> {
    /// Visits what [`RecordRef::write_flat`] wrote, with no allocation for each record.
    pub fn visit_flat(mut flat: &'a [u8], mut visit: impl FnMut(&RecordRef<'a>)) -> Result<()> {
        let mut record = RecordRef::default();
        while !flat.is_empty() {
            record
                .read_next(&mut flat)
                .ok_or_else(|| failure!(Environment, "the spool is damaged"))?;
            visit(&record);
        }
        Ok(())
    }

    fn read_next(&mut self, flat: &mut &'a [u8]) -> Option<()> {
        let part = |flat: &mut &'a [u8]| match flat.try_get_u32_le().ok()? {
            NULL_LENGTH => Some(None),
            length => flat.split_off(..length as usize).map(Some),
        };
        self.offset = flat.try_get_i64_le().ok()?;
        self.timestamp = flat.try_get_i64_le().ok()?;
        self.timestamp_type = flat.try_get_i8().ok()?.into();
        (self.key, self.value) = (part(flat)?, part(flat)?);
        self.headers.clear();
        for _ in 0..flat.try_get_u32_le().ok()? {
            self.headers.push((part(flat)??, part(flat)?));
        }
        Some(())
    }

    /// The bytes of its key, value and headers.
    pub fn size(&self) -> usize {
        let length = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        length(self.key)
            + length(self.value)
            + self
                .headers
                .iter()
                .map(|(key, value)| key.len() + length(*value))
                .sum::<usize>()
    }

    pub fn write_flat(&self, flat: &mut Vec<u8>) {
        let part = |flat: &mut Vec<u8>, part: Option<&[u8]>| {
            flat.put_u32_le(part.map_or(NULL_LENGTH, |bytes| bytes.len() as u32));
            flat.extend_from_slice(part.unwrap_or_default());
        };
        flat.put_i64_le(self.offset);
        flat.put_i64_le(self.timestamp);
        flat.put_i8(self.timestamp_type as i8);
        part(flat, self.key);
        part(flat, self.value);
        flat.put_u32_le(self.headers.len() as u32);
        for (key, value) in &self.headers {
            part(flat, Some(key));
            part(flat, *value);
        }
    }
}
