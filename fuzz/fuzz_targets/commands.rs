//! The simulation, with every choice taken from the input.
#![no_main]

/// Long enough for whole runs, which a fuzzer would be slow to grow from nothing.
fn seeds() -> impl Iterator<Item = Vec<u8>> {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let byte = |place: (usize, usize)| {
        let mut hasher = DefaultHasher::new();
        place.hash(&mut hasher);
        hasher.finish() as u8
    };
    (1..=24).map(move |seed| (0..seed * 40).map(|index| byte((seed, index))).collect())
}

libfuzzer_sys::fuzz_target!(init: botq_fuzz::sow("commands", seeds()), |input: &[u8]| {
    botq_simulation::run_bytes(input);
});
