//! NATS JetStream: a work-queue stream on file, with one pull consumer.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use serde_json::{Value, json};

use super::link::{Addressee, Link, line, number, payload, read};
use super::{Address, Driver, Taken};
use crate::items::{Items, Outcome};

/// With headers, the server can say that a pull has ended.
const GREETING: &[u8] = b"CONNECT {\"verbose\":false,\"headers\":true,\"no_responders\":true}\r\n";

pub struct Nats {
    link: Link,
    inbox: String,
}

impl Nats {
    /// Begins a message that asks for an answer.
    fn publish(&mut self, subject: &[u8], length: usize) -> &mut Link {
        self.link.put("PUB ").put(subject).put(" ").put(&self.inbox);
        self.link.put(" ").put_number(length).put("\r\n")
    }

    async fn request(&mut self, subject: &[u8], text: &str) -> Result<Bytes> {
        self.publish(subject, text.len()).put(text).put("\r\n").send(0).await?;
        self.link.receive().await
    }

    async fn configure(&mut self, subject: String, settings: Value) -> Result<()> {
        let reply = self.request(subject.as_bytes(), &settings.to_string()).await?;
        read(&reply, |reply| {
            let answer: Value = serde_json::from_slice(Message::parse(reply)?.body).ok()?;
            answer.get("error").is_none().then_some(())
        })
    }
}

impl Driver for Nats {
    /// The subject that takes the acknowledgement.
    type Handle = Bytes;

    async fn connect(address: &Address, tasks: usize) -> Result<Vec<Self>> {
        let mut drivers = Vec::new();
        for mut link in Link::open(address, framing, GREETING, tasks).await? {
            let (inbox, task) = (format!("i{:x}", rand::random::<u64>()), link.task);
            link.put(format!("SUB {inbox} {task}\r\n")).send(0).await?;
            drivers.push(Self { link, inbox });
        }
        Ok(drivers)
    }

    async fn create(&mut self, queue: &str, _: &Items) -> Result<()> {
        let stream = json!({"name": queue, "retention": "workqueue", "storage": "file"});
        self.configure(format!("$JS.API.STREAM.CREATE.{queue}"), stream).await?;
        let consumer = json!({"stream_name": queue, "config": {
            "durable_name": "c",
            "ack_policy": "explicit",
            "ack_wait": Duration::from_mins(30).as_nanos() as u64,
            "max_ack_pending": -1,
        }});
        self.configure(format!("$JS.API.CONSUMER.DURABLE.CREATE.{queue}.c"), consumer).await
    }

    async fn add(&mut self, queue: &str, items: &Items, numbers: &[u64]) -> Result<Vec<u64>> {
        #[derive(serde::Deserialize)]
        struct Stored {
            seq: std::num::NonZeroU64,
        }
        for &number in numbers {
            let link = self.publish(queue.as_bytes(), items.length(number));
            items.write_body(number, &mut link.out);
            link.put("\r\n");
        }
        self.link.send(0).await?;
        let mut ids = Vec::with_capacity(numbers.len());
        for _ in numbers {
            let stored: Stored = read(&self.link.receive().await?, |reply| {
                serde_json::from_slice(Message::parse(reply)?.body).ok()
            })?;
            ids.push(stored.seq.get());
        }
        Ok(ids)
    }

    async fn lock(&mut self, queue: &str, max: usize, wait: Duration) -> Result<Vec<Taken<Bytes>>> {
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{queue}.c");
        // Beside `expires`, `no_wait` means: wait for the first message, but not for a full batch.
        let pull = format!(r#"{{"batch":{max},"no_wait":true,"expires":{}}}"#, wait.as_nanos());
        let mut reply = self.request(subject.as_bytes(), &pull).await?;
        let mut taken = Vec::with_capacity(max);
        loop {
            let message = read(&reply, Message::parse)?;
            if [b"NATS/1.0 404", b"NATS/1.0 408"].iter().any(|end| message.body.starts_with(*end)) {
                return Ok(taken);
            }
            // $JS.ACK.stream.consumer.deliveries.sequence...
            let id =
                read(&reply, |_| number(message.reply_to.split(|&byte| byte == b'.').nth(5)?))?;
            let (body, handle) = (reply.slice_ref(message.body), reply.slice_ref(message.reply_to));
            taken.push(Taken { id, body, handle });
            if taken.len() == max {
                return Ok(taken);
            }
            reply = self.link.receive().await?;
        }
    }

    async fn settle(&mut self, _: &str, locks: Vec<(Bytes, Outcome)>) -> Result<()> {
        let Some(((last, _), others)) = locks.split_last() else {
            return Ok(());
        };
        // Acknowledgements are taken in order, so only the last needs an answer.
        for (subject, _) in others {
            self.link.put("PUB ").put(subject).put(" 0\r\n\r\n");
        }
        let reply = self.request(last, "").await?;
        read(&reply, |reply| Message::parse(reply)?.body.is_empty().then_some(()))
    }
}

/// `MSG subject task [reply-to] length`, or `HMSG` with the headers' length before the whole one.
struct Message<'a> {
    task: usize,
    reply_to: &'a [u8],
    /// With the headers, if any.
    body: &'a [u8],
    bytes: usize,
}

impl<'a> Message<'a> {
    fn parse(input: &'a [u8]) -> Option<Self> {
        let mut rest = input;
        let mut words =
            line(&mut rest)?.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
        let task = number(words.nth(2)?)? as usize;
        let body = payload(&mut rest, number(words.next_back()?)? as usize)?;
        let reply_to = words.next().unwrap_or_default();
        Some(Self { task, reply_to, body, bytes: input.len() - rest.len() })
    }
}

fn framing(input: &[u8]) -> Option<(usize, Addressee)> {
    if input.starts_with(b"MSG ") || input.starts_with(b"HMSG ") {
        return Message::parse(input).map(|message| (message.bytes, Addressee::Task(message.task)));
    }
    let notice = line(&mut { input })?;
    let addressee = if notice.starts_with(b"-ERR") { Addressee::Next } else { Addressee::Nobody };
    Some((notice.len() + 2, addressee))
}
