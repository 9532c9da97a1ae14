//! Bad input gets a clear error, harms no other client and loses nothing.

use botq_client::admin::{CreateQueue, DeleteQueue, PauseQueue};
use botq_client::*;
use tokio::io::AsyncWriteExt;

use crate::raw::{Raw, frame, hello, numbered};
use crate::scene::*;

fn add() -> Request {
    Request::Add(Add { queue: QUEUE.into(), items: vec![plain()], ..Add::default() })
}

/// A frame of `request` with `bytes` written over it at `at`.
fn altered(request: &Request, at: usize, bytes: &[u8]) -> Vec<u8> {
    let mut frame = frame(numbered(1), request).to_vec();
    frame[at..][..bytes.len()].copy_from_slice(bytes);
    frame
}

/// Runs `abuse` while a bystander holds the only item, and checks that nothing came of it.
async fn harmless(abuse: impl AsyncFnOnce(&Scene)) {
    let scene = Scene::new().await;
    scene.add(plain()).await;
    let held = scene.take().await;
    abuse(&scene).await;
    scene.bot.complete(held.token).await.unwrap();
    assert_eq!(scene.counts().await.total(), 1);
}

#[tokio::test]
async fn what_cannot_be_read_on_is_explained_and_the_connection_closed() {
    harmless(async |scene| {
        let greeting = hello(1, scene.broker.bot_token());
        let (whole, longest) = (frame(numbered(1), &add()), u32::MAX.to_le_bytes());
        let wrong_token = frame(numbered(1), &hello(1, "wrong")).to_vec();
        let cases = [
            (false, b"GET / HTTP/1.1\r\n\r\n".to_vec(), Code::UnsupportedVersion, "port"),
            (false, altered(&greeting, 4, &[9, 0]), Code::UnsupportedVersion, "version 9"),
            (false, altered(&greeting, 0, &[1, 16]), Code::LimitExceeded, "4096"),
            (false, wrong_token, Code::Unauthenticated, "token"),
            (false, whole.to_vec(), Code::Unauthenticated, "hello"),
            (false, whole[..9].to_vec(), Code::Malformed, "middle of a frame"),
            (true, whole[..whole.len() - 1].to_vec(), Code::Malformed, "middle of a frame"),
            (true, altered(&add(), 4, &[9, 0]), Code::UnsupportedVersion, "version 9"),
            (true, altered(&add(), 0, &longest), Code::LimitExceeded, "33554432"),
        ];
        for (is_signed_in, bytes, code, words) in cases {
            let mut raw = match is_signed_in {
                true => Raw::signed_in(&scene.broker, 1).await,
                false => Raw::open(&scene.broker).await,
            };
            raw.send(&bytes).await;
            raw.socket.shutdown().await.unwrap();
            refused(raw.refusal().await, code, words);
            assert_eq!(raw.receive().await, None);
        }
    })
    .await;
}

#[tokio::test]
async fn a_bad_request_is_refused_and_the_connection_goes_on() {
    harmless(async |scene| {
        let garbage = vec![0xff; frame(numbered(1), &add()).len() - HEADER_BYTES];
        let admin = |name: &str, json: &str| {
            let call = Request::Admin(AdminCall { name: name.into(), json: json.into() });
            frame(numbered(1), &call).to_vec()
        };
        let old = Header { age: limits::RESEND_AGE.0 + 1, ..numbered(1) };
        let cases = [
            (altered(&add(), HEADER_BYTES, &garbage), Code::Malformed, "archive"),
            (altered(&add(), 6, &[99, 0]), Code::Malformed, "opcode 99"),
            (frame(old, &add()).to_vec(), Code::ResendTooOld, "1d"),
            (frame(numbered(1), &hello(1, "again")).to_vec(), Code::Invalid, "signed in"),
            (admin("nonsense", "{}"), Code::Invalid, "nonsense"),
            (admin("queue.show", r#"{"queue": "work", "colour": 1}"#), Code::Invalid, "colour"),
        ];
        let mut raw = Raw::signed_in(&scene.broker, 1).await;
        for (bytes, code, words) in cases {
            raw.send(&bytes).await;
            refused(raw.refusal().await, code, words);
            assert_eq!(raw.ask(numbered(2), &Request::Ping(())).await, Reply::Pong(()));
        }
    })
    .await;
}

#[tokio::test]
async fn a_bots_token_cannot_administer() {
    harmless(async |Scene { bot, .. }| {
        let queue = || QUEUE.to_string();
        let delete = DeleteQueue { queue: queue(), force: true, dry_run: false };
        refused(bot.call(delete).await, Code::Forbidden, "admin");
        refused(
            bot.call(PauseQueue { queue: queue(), until: None }).await,
            Code::Forbidden,
            "editor",
        );
        let create = CreateQueue { queue: "mine".into(), ..CreateQueue::default() };
        refused(bot.call(create).await, Code::Forbidden, "admin");
    })
    .await;
}

#[tokio::test]
async fn a_first_sending_that_arrives_after_its_confirmed_resend_adds_nothing() {
    let scene = Scene::new().await;
    let mut dying = Raw::signed_in(&scene.broker, 1).await;
    let mut fresh = Raw::signed_in(&scene.broker, 1).await;
    fresh.ask(Header { age: 5, ..numbered(1) }, &add()).await;
    fresh.ask(Header { lowest_unanswered: 2, ..numbered(2) }, &add()).await;
    dying.send(&frame(numbered(1), &add())).await;
    refused(dying.refusal().await, Code::ResendTooOld, "answered already");
    assert_eq!(scene.counts().await.total(), 2);
}
