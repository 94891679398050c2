//! Sizes and durations as people write them.

use std::time::Duration;

use crate::error::{Result, invalid};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
/// Far enough below the largest number for sums of sizes not to overflow.
const LARGEST_SIZE: u64 = 10_u64.pow(18);

/// Reads `10 MiB`, `25Mi`, `1.5 GB` or `4096`. A unit with `i` is binary, and one without is decimal.
pub fn parse_size(text: &str) -> Result<u64> {
    let bytes = text
        .trim()
        .parse()
        .ok()
        .map(|size: bytesize::ByteSize| size.0);
    bytes
        .filter(|bytes| (1..LARGEST_SIZE).contains(bytes))
        .ok_or_else(|| invalid!("`{text}` is not a size; write `10 MiB`, `25Mi`, `1 GB` or a number of bytes above 0"))
}

pub fn format_size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// Reads `30d`, `1h30m` or `2w`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration> {
    Some(parse_delay(text)?)
        .filter(|length| !length.is_zero())
        .ok_or_else(|| not_a_duration(text))
}

/// Like [`parse_duration`], and it may be zero.
pub fn parse_delay(text: &str) -> Result<Duration> {
    let span = text.trim().parse::<jiff::Span>().ok();
    let length = span.and_then(|span| {
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()
    });
    length
        .and_then(|length| length.try_into().ok())
        .ok_or_else(|| not_a_duration(text))
}

fn not_a_duration(text: &str) -> crate::error::Error {
    invalid!("`{text}` is not a duration; write `30d`, `12h`, `90m` or `45s`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes() {
        let cases = [
            ("10 MiB", 10 * MIB),
            ("100MiB", 100 * MIB),
            ("25Mi", 25 * MIB),
            ("1 GB", 1_000_000_000),
        ];
        for (text, bytes) in cases.into_iter().chain([
            ("4096", 4096),
            ("1.5 kib", 1536),
            (" 7 B ", 7),
            ("2k", 2000),
        ]) {
            assert_eq!(parse_size(text).unwrap(), bytes, "{text}");
        }
        for text in [
            "ten",
            "",
            "0",
            "-1",
            "1,5 MiB",
            "1 i",
            "MiB",
            "1e3",
            "1.2.3",
            "9999999999 TiB",
            "1 µb",
        ] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn reads_durations() {
        assert_eq!(parse_duration("30d").unwrap().as_secs(), 30 * 86_400);
        assert_eq!(parse_duration("1h30m").unwrap().as_secs(), 5400);
        assert_eq!(parse_duration("2w").unwrap().as_secs(), 14 * 86_400);
        for text in ["30", "0d", "-1d", "1 month", "soon"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn fuzz() {
        crate::support::fuzz::text(&["10 MiB", "25Mi", "1.5 GB", "4096"], 20_000, |text| {
            parse_size(text).inspect(|size| assert!(*size > 0)).is_ok()
        });
        crate::support::fuzz::text(&["30d", "1h30m", "2w", "PT5S"], 20_000, |text| {
            parse_duration(text)
                .inspect(|span| assert!(!span.is_zero()))
                .is_ok()
        });
    }
}
