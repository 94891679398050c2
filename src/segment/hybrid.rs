//! Parquet's RLE and bit-packing hybrid, for levels and dictionary indexes. The parquet crate keeps its own private.

use prost_reflect::prost::encoding::{decode_varint, encode_varint};

/// The bits that it takes to write numbers up to `most`.
pub fn width(most: u32) -> u32 {
    most.max(1).ilog2() + 1
}

/// Writes one run. Shorter repeats are left to the page's compression.
pub fn encode(numbers: &[u32], width: u32, out: &mut Vec<u8>) {
    let Some(first) = numbers.first() else { return };
    if numbers.iter().all(|number| number == first) {
        encode_varint((numbers.len() as u64) << 1, out);
        return out.extend(&first.to_le_bytes()[..width.div_ceil(8) as usize]);
    }
    let eights = numbers.len().div_ceil(8);
    encode_varint((eights as u64) << 1 | 1, out);
    let end = out.len() + eights * width as usize;
    let (mut bits, mut held) = (0_u64, 0);
    for number in numbers {
        bits |= u64::from(*number) << held;
        held += width;
        if held >= 32 {
            out.extend((bits as u32).to_le_bytes());
            (bits, held) = (bits >> 32, held - 32);
        }
    }
    out.extend((bits as u32).to_le_bytes());
    out.resize(end, 0);
}

/// None unless `bytes` hold `count` numbers.
pub fn decode(mut bytes: &[u8], width: u32, count: usize) -> Option<Vec<u32>> {
    let mask = u32::MAX.checked_shr(32_u32.checked_sub(width)?)?;
    let mut numbers = Vec::new();
    while numbers.len() < count {
        let header = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
        let (length, left) = (header >> 1, count - numbers.len());
        if header & 1 == 0 {
            let stored = bytes.split_off(..width.div_ceil(8) as usize)?;
            let number = stored
                .iter()
                .rev()
                .fold(0, |number, byte| number << 8 | u32::from(*byte));
            numbers.extend(std::iter::repeat_n(number, length.min(left)));
            continue;
        }
        let mut packed = bytes
            .split_off(..length.checked_mul(width as usize)?)?
            .iter();
        let (mut bits, mut held) = (0_u64, 0);
        for _ in 0..(length * 8).min(left) {
            while held < width {
                bits |= u64::from(*packed.next()?) << held;
                held += 8;
            }
            numbers.push(bits as u32 & mask);
            (bits, held) = (bits >> width, held - width);
        }
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packs_as_the_specification_shows() {
        let mut bytes = Vec::new();
        encode(&[0, 1, 2, 3, 4, 5, 6, 7], 3, &mut bytes);
        assert_eq!(bytes, [3, 0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }

    #[test]
    fn any_numbers_come_back() {
        let mut random = fastrand::Rng::with_seed(3);
        for (width, count) in
            (1..=32).flat_map(|width| [1, 2, 7, 8, 9, 100].map(|count| (width, count)))
        {
            let numbers: Vec<u32> = (0..count).map(|_| random.u32(..) >> (32 - width)).collect();
            let mut bytes = Vec::new();
            encode(&numbers, width, &mut bytes);
            assert_eq!(decode(&bytes, width, count), Some(numbers));
            assert_eq!(decode(&bytes[..bytes.len() - 1], width, count), None);
        }
    }

    #[test]
    fn fuzz() {
        crate::support::fuzz::bytes(&[[3, 3, 0x88, 0xc6, 0xfa, 8, 1]], 20_000, |bytes| {
            let numbers = bytes
                .split_first()
                .and_then(|(width, packed)| decode(packed, (*width).into(), 12));
            numbers
                .inspect(|numbers| assert_eq!(numbers.len(), 12))
                .is_some()
        });
    }
}
