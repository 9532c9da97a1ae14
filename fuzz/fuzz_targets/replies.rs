//! What a client reads: a stream of frames, or the JSON reply of an operation.
#![no_main]

use botq_fuzz::{check_json, frames, sample, sow};
use botq_protocol::Reply;
use botq_protocol::admin::*;

macro_rules! replies {
    ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
        const CHECKS: &[fn(&[u8])] = &[$(check_json::<$reply>),*];
    };
}

botq_protocol::for_each_operation!(replies);

fn seeds() -> Vec<Vec<u8>> {
    let rig = sample::queue();
    let reports = [
        serde_json::to_vec(&rig.queue.statistics(Period::Minute, rig.now)),
        serde_json::to_vec(&rig.queue.batch_info(1, rig.now).expect("the sample has a batch")),
        serde_json::to_vec(&rig.queue.import(1).expect("the sample has an import").info),
    ];
    let reports = reports.map(|json| json.expect("plain data")).into();
    [frames::seeds(frames::samples::replies()), reports].concat()
}

libfuzzer_sys::fuzz_target!(init: sow("replies", seeds()), |input: &[u8]| {
    match input {
        [b'{', ..] => CHECKS.iter().for_each(|check| check(input)),
        _ => frames::check::<Reply>(input),
    }
});
