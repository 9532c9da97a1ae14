//! rkyv has no schema evolution: a change that fails here needs a new `VERSION`, and new layouts
//! in `docs/protocol.md`.

use std::fmt::{Debug, Display};

use botq_protocol::*;
use bytes::BytesMut;

use crate::samples::{HEADER, encode, replies, requests};

/// The frame under the line `name:` in `golden.txt`.
fn pinned(name: &str) -> BytesMut {
    let lines = include_str!("golden.txt").lines();
    let lines = lines.skip_while(|line| line.strip_suffix(':') != Some(name)).skip(1);
    let pairs = lines.take_while(|line| !line.is_empty()).flat_map(str::split_whitespace);
    pairs.map(|pair| u8::from_str_radix(pair, 16).expect("hexadecimal")).collect()
}

fn dump(bytes: &[u8]) -> String {
    let line = |bytes| format!("{bytes:02x?}\n").replace(['[', ']', ','], "");
    bytes.chunks(16).map(line).collect()
}

fn check<M: Message + PartialEq + Debug>(name: &str, message: &M) {
    let (mut pinned, written) = (pinned(name), encode(message));
    assert!(written == pinned, "the bytes have changed to\n{name}:\n{}", dump(&written));
    let frame = FrameCodec::default().split(&mut pinned).expect("a frame").expect("a whole one");
    assert_eq!(frame.header, HEADER);
    assert_eq!(M::decode(&frame).as_ref(), Ok(message));
}

#[test]
fn requests_keep_their_bytes() {
    requests().iter().for_each(|(name, request)| check(name, request));
}

#[test]
fn replies_keep_their_bytes() {
    replies().iter().for_each(|(name, reply)| check(name, reply));
}

#[test]
fn names_keep_the_numbers_that_the_protocol_page_gives() {
    fn check<T: Display + Copy>(all: &[T], number: impl Fn(T) -> u8) {
        let page = include_str!("../../../docs/protocol.md");
        let names: Vec<_> = all.iter().map(|&name| format!("{} `{name}`", number(name))).collect();
        let listed = page.contains(&names.join(", "))
            || names.iter().all(|name| page.contains(&format!("| {name} |")));
        assert!(listed, "{names:?}");
    }
    check(Code::ALL, |name| name as u8);
    check(Priority::ALL, |name| name as u8);
    check(State::ALL, |name| name as u8);
    check(EmptyReason::ALL, |name| name as u8);
    check(CompletionKind::ALL, |name| name as u8);
    check(FailureKind::ALL, |name| name as u8);
}

#[test]
fn the_protocol_page_shows_a_real_frame() {
    let page = include_str!("../../../docs/protocol.md");
    for line in dump(&pinned("plain lock")).lines() {
        assert!(page.contains(line), "{line}");
    }
}

#[test]
fn the_protocol_page_gives_the_real_sizes() {
    let page = include_str!("../../../docs/protocol.md");
    macro_rules! check {
        ($($name:ident)*) => {$(
            let row = format!("| `{}` | {} |", stringify!($name), size_of::<rkyv::Archived<$name>>());
            assert!(page.contains(&row), "{row}");
        )*};
    }
    check!(NewItem Flow Lock LockedItem Context EarlierStep Approval Settle Action Conclusion End);
    check!(Return FollowUp Attachments Report Signal File Welcome Redirect);
}
