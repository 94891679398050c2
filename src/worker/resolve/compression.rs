//! From a `compression` setting to a codec.

use crate::api::{Algorithm, Compression};
use crate::error::{Result, invalid};
use crate::table::Codec;

impl Compression {
    pub fn codec(&self) -> Result<Codec> {
        match (self.algorithm, self.quality) {
            (Algorithm::Zstd, quality) => Ok(Codec::Zstd(quality.unwrap_or(1))),
            (Algorithm::Gzip, quality @ (None | Some(..=9))) => {
                Ok(Codec::Gzip(quality.unwrap_or(6)))
            }
            (Algorithm::Gzip, _) => Err(invalid!("compression.quality: gzip takes 1 to 9")),
            (_, Some(_)) => Err(invalid!(
                "compression.quality: only zstd and gzip have one; remove it"
            )),
            (Algorithm::Lz4, None) => Ok(Codec::Lz4),
            (Algorithm::Snappy, None) => Ok(Codec::Snappy),
            (Algorithm::None, None) => Ok(Codec::None),
        }
    }
}
