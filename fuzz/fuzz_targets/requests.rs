//! What a broker reads: a stream of frames, or the JSON arguments of an operation.
#![no_main]

use botq_fuzz::{check_json, frames, sow};
use botq_protocol::Request;
use botq_protocol::admin::*;

macro_rules! arguments {
    ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
        const CHECKS: &[fn(&[u8])] = &[$(check_json::<$operation>),*];

        fn defaults() -> Vec<Vec<u8>> {
            vec![$(serde_json::to_vec(&$operation::default()).expect("plain data")),*]
        }
    };
}

botq_protocol::for_each_operation!(arguments);

fn seeds() -> Vec<Vec<u8>> {
    let filters =
        Filter::FIELDS.iter().map(|field| format!(r#"{{"queue":"q","{}":1}}"#, field.name));
    let filters = filters.map(String::into_bytes).collect();
    [frames::seeds(frames::samples::requests()), defaults(), filters].concat()
}

libfuzzer_sys::fuzz_target!(init: sow("requests", seeds()), |input: &[u8]| {
    match input {
        [b'{', ..] => CHECKS.iter().for_each(|check| check(input)),
        _ => frames::check::<Request>(input),
    }
});
