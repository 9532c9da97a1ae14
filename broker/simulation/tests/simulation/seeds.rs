//! `BOTQ_SEEDS` is a count, as in `10000`, or a range, as in `41..42`.

use std::ops::Range;
use std::panic::catch_unwind;

use botq_simulation::{Choices, Tally, run_bytes, run_seed, transition_ends};

const USUAL: Range<u64> = 0..200;

/// What the usual seeds must get to, beside both ends of every transition.
#[rustfmt::skip]
const RARE: [&str; 27] = [
    "flushes lost", "repeated request", "too late", "rewrites", "over 8 pages",
    "stops", "trials passed", "run ends holding items",
    "four eyes", "retry from the first step", "retry at a later step", "report reset",
    "outcome of a reservation", "approval voided by an edit",
    "shipment answered", "target dies first", "target dies after storing", "delivering",
    "reprocessing", "reprocessing of a reprocessing", "being_reprocessed", "is_reprocessing",
    "held back by its group", "max_locked", "max_rate", "late", "data against the schema",
];

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("BOTQ_SEEDS") else { return USUAL };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    let number = |text: &str| text.trim().parse().expect("BOTQ_SEEDS is COUNT or FIRST..END");
    number(first)..number(end)
}

#[test]
fn the_queue_does_as_the_model_says() {
    assert!(!seeds().is_empty(), "BOTQ_SEEDS names no seed");
    let mut tally = Tally::new();
    for seed in seeds() {
        let Ok(more) = catch_unwind(|| run_seed(seed)) else {
            let range = seed..seed + 1;
            panic!(
                "seed {seed} failed; replay: BOTQ_SEEDS={range:?} cargo test -p botq-simulation model"
            );
        };
        more.into_iter().for_each(|(event, count)| *tally.entry(event).or_default() += count);
    }
    println!("{tally:#?}");
    if seeds().count() >= USUAL.count() {
        let wanted = RARE.map(String::from).into_iter().chain(transition_ends());
        let missed = Vec::from_iter(wanted.filter(|event| tally.get(&**event) <= Some(&0)));
        assert!(missed.is_empty(), "no run got as far as {missed:#?}");
    }
}

#[test]
fn a_seed_repeats_its_run() {
    (0..5).for_each(|seed| assert_eq!(run_seed(seed), run_seed(seed)));
}

#[test]
fn any_bytes_make_a_run() {
    let mut choices = Choices::from_seed(1);
    let noise = Vec::from_iter((0..3000).map(|_| choices.below(256) as u8));
    for bytes in [&[][..], &[0; 500], &[0xff; 500], &noise[..10]] {
        run_bytes(bytes);
    }
    assert!(run_bytes(&noise)["request"] > 10);
}
