//! Feeds a parser with seeded mutations of good input. It must give a value or an error, and never panic.

/// Pieces that parsers tend to mishandle.
const AWKWARD: [&str; 24] = [
    "0",
    "-1",
    "-",
    "255",
    "32767",
    "2147483648",
    "9223372036854775807",
    "-9223372036854775808",
    "1e999",
    "é",
    "😀",
    "\0",
    "\u{feff}",
    "'",
    "\"",
    "''",
    "(",
    "[",
    "{",
    "*",
    "/",
    ",",
    "null",
    "\n",
];

fn mutate(bytes: &mut Vec<u8>, other: &[u8], random: &mut fastrand::Rng) {
    let start = random.usize(..=bytes.len());
    let is_word = |byte: &&u8| byte.is_ascii_alphanumeric();
    let length = if random.bool() {
        bytes[start..].iter().take_while(is_word).count()
    } else {
        random.usize(..4)
    };
    let place = start..bytes.len().min(start + length);
    let from = random.usize(..=other.len());
    let new = match random.u8(..5) {
        0 => vec![random.u8(..)],
        1 => other[from..other.len().min(from + random.usize(..24))].to_vec(),
        2 => Vec::new(),
        _ => AWKWARD[random.usize(..AWKWARD.len())].into(),
    };
    bytes.splice(place, new);
}

/// `accepts` says whether it took the input. Both answers must come up, or the mutations test little.
pub fn bytes(good: &[impl AsRef<[u8]>], rounds: usize, accepts: impl Fn(&[u8]) -> bool) {
    let rounds =
        rounds * std::env::var("FUZZ_FACTOR").map_or(1, |factor| factor.parse().expect("a number"));
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(9), 0);
    assert!(good.iter().all(|input| accepts(input.as_ref())));
    for _ in 0..rounds {
        let mut input = good[random.usize(..good.len())].as_ref().to_vec();
        for _ in 0..random.usize(1..4) {
            mutate(
                &mut input,
                good[random.usize(..good.len())].as_ref(),
                &mut random,
            );
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| accepts(&input)));
        accepted += usize::from(
            outcome.unwrap_or_else(|_| panic!("on {:?}", String::from_utf8_lossy(&input))),
        );
    }
    assert!(
        (1..rounds).contains(&accepted),
        "{accepted} of {rounds} were accepted"
    );
}

pub fn text(good: &[impl AsRef<[u8]>], rounds: usize, accepts: impl Fn(&str) -> bool) {
    bytes(good, rounds, |input| {
        accepts(&String::from_utf8_lossy(input))
    });
}
