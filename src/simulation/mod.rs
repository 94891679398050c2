//! The real engines over a faulty store, a simulated Kafka and a simulated clock. See `docs/reliability.md`.
//!
//! `SIMULATION_SEEDS=7..8` chooses the seeds, and a single one prints all that happens.

mod actors;
mod annals;
mod broker;
mod bucket;
mod checks;
mod faults;
mod model;
mod safeguards;
mod store;
mod stories;
mod storm;

use std::collections::BTreeMap;
use std::ops::Range;

use self::faults::{HISTORY, History};
use self::safeguards::{REMOVED, Safeguard};

const USUAL_SEEDS: Range<u64> = 0..300;
const START_MILLIS: i64 = 1_800_000_000_000;

/// Gives the promises that were broken. Everything runs on the calling thread, so a seed decides it all.
fn simulate(seed: u64, removed: Option<Safeguard>) -> (Vec<String>, History) {
    fastrand::seed(seed);
    REMOVED.set(removed);
    HISTORY.take();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let broken = runtime.block_on(async {
        crate::support::clock::SIMULATED.set(Some((tokio::time::Instant::now(), START_MILLIS)));
        match seed % 8 {
            4..7 if removed.is_none() => stories::upheaval::play().await,
            7 if removed.is_none() => stories::migration::play().await,
            _ => stories::one_topic::play().await,
        }
    });
    (broken, HISTORY.take())
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SIMULATION_SEEDS") else {
        return USUAL_SEEDS;
    };
    let bounds = text
        .split_once("..")
        .and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    bounds.expect("SIMULATION_SEEDS is a range, such as 0..1000")
}

#[test]
fn every_promise_holds() {
    let seeds = chosen_seeds();
    let tracer = tracing_subscriber::fmt()
        .with_env_filter("segmentry=trace")
        .without_time()
        .with_target(false);
    let _tracing =
        (seeds.end - seeds.start == 1).then(|| tracing::subscriber::set_default(tracer.finish()));
    let (mut requests, mut faults, mut failures) = (0, BTreeMap::<_, u64>::new(), Vec::new());
    for seed in seeds.clone() {
        let (broken, history) = simulate(seed, None);
        if let Some(promise) = broken.first() {
            println!("seed {seed}: {promise}");
            failures.push(seed);
        }
        if seed % 1000 == 999 {
            println!("up to seed {seed}: {} failed", failures.len());
        }
        requests += history.requests;
        history
            .faults
            .into_iter()
            .for_each(|(fault, count)| *faults.entry(fault).or_default() += count);
    }
    println!("seeds {seeds:?}: {requests} requests, faults {faults:?}");
    assert!(
        failures.is_empty(),
        "these seeds break a promise: {failures:?}"
    );
}

#[test]
fn a_seed_replays_exactly() {
    let digests = || {
        (0..10)
            .map(|seed| simulate(seed, None).1.digest())
            .collect::<Vec<_>>()
    };
    let first = digests();
    assert_eq!(first, std::thread::spawn(digests).join().unwrap());
    assert_ne!(first[0], first[1]);
}

#[test]
fn it_fails_without_any_one_safeguard() {
    use Safeguard::*;
    // The harm that each prevents. Work that merely stalls without it would prove little.
    for (safeguard, harm) in [
        (OffsetCheck, "overlap"),
        (StillLive, "erased means gone"),
        (PurgeTicket, "erased means gone"),
        (UploadMarker, "erased means gone"),
        (SweepNumber, ".parquet is missing"),
        (VersionDeletion, "erased means gone: hidden version"),
        (MergeInputs, "erased means gone|HEAD counts"),
        (MergedId, "erased means gone"),
        (MergedScan, "erased means gone"),
        (ByOffset, "does not add up"),
    ] {
        let broken = |seed| {
            Some((
                seed,
                simulate(seed, Some(safeguard))
                    .0
                    .into_iter()
                    .find(|broken| harm.split('|').any(|harm| broken.contains(harm)))?,
            ))
        };
        let (seed, promise) = USUAL_SEEDS
            .into_iter()
            .find_map(broken)
            .unwrap_or_else(|| panic!("no seed misses {safeguard:?}"));
        println!("without {safeguard:?}, seed {seed}: {promise}");
    }
}
