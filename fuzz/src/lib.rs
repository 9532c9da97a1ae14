//! What the fuzz targets share. Each target makes its own first inputs when it starts.

pub mod frames;
pub mod sample;

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Puts `seeds` where `cargo fuzz run` is about to look for the inputs of `target`.
pub fn sow(target: &str, seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("the corpus is writable");
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus is writable");
    }
}

/// Whatever is accepted as a `T` must be written in a form that is accepted too.
pub fn check_json<T: Serialize + DeserializeOwned>(json: &[u8]) {
    if let Ok(value) = botq_protocol::json::parse::<T>(json) {
        let written = serde_json::to_string(&value).expect("what was read can be written");
        if let Err(refusal) = botq_protocol::json::parse::<T>(written.as_bytes()) {
            panic!("{written} does not read back: {refusal}");
        }
    }
}

/// Takes up to `count` bytes off the front of `input`.
pub fn take<'a>(input: &mut &'a [u8], count: usize) -> &'a [u8] {
    input.split_off(..count.min(input.len())).unwrap_or_default()
}

/// Takes a little-endian number of `width` bytes. It is 0 once the input is spent.
pub fn take_number(input: &mut &[u8], width: usize) -> usize {
    take(input, width).iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
}
