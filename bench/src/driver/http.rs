//! botq, through its HTTP API. An item's letters travel as a JSON string.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use serde::Deserialize;

use super::link::{self, Addressee, Link};
use super::{Address, Driver, Taken};
use crate::items::{Items, Outcome};

pub struct Http {
    link: Link,
    token: String,
}

#[derive(Deserialize)]
struct Reply<T> {
    items: Vec<T>,
}

#[derive(Deserialize)]
struct Added {
    id: u64,
}

#[derive(Deserialize)]
struct Locked<'a> {
    id: u64,
    data: &'a str,
    token: &'a str,
}

#[derive(Deserialize)]
struct Receipt<'a> {
    state: &'a str,
}

/// The lengths of a response's head and body.
fn lengths(input: &[u8]) -> Option<(usize, usize)> {
    let (mut rest, mut body) = (input, 0);
    loop {
        match link::line(&mut rest)? {
            b"" => return Some((input.len() - rest.len(), body)),
            line => {
                let length = line.strip_prefix(b"content-length: ").and_then(link::number);
                body = length.map_or(body, |length| length as usize);
            }
        }
    }
}

fn framing(input: &[u8]) -> Option<(usize, Addressee)> {
    let (head, body) = lengths(input)?;
    (head + body <= input.len()).then_some((head + body, Addressee::Next))
}

fn items_of<'a, T: Deserialize<'a>>(reply: &'a [u8]) -> Result<Vec<T>> {
    link::read(reply, |reply| {
        // Checking the text once is quicker than checking each string in it.
        Some(serde_json::from_str::<Reply<T>>(str::from_utf8(reply).ok()?).ok()?.items)
    })
}

/// `{"items": [...]}`, of what `write` makes of each value.
fn list<T>(values: &[T], mut write: impl FnMut(&T, &mut Vec<u8>)) -> Vec<u8> {
    let mut body = br#"{"items":["#.to_vec();
    for value in values {
        write(value, &mut body);
        body.push(b',');
    }
    body.pop_if(|last| *last == b',');
    body.extend(b"]}");
    body
}

impl Http {
    async fn call(&mut self, route: &str, body: &[u8]) -> Result<Bytes> {
        write!(
            self.link.out,
            "{route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
             Content-Length: {}\r\n\r\n",
            self.token,
            body.len()
        )?;
        let response = self.link.put(body).call().await?;
        let head = |response| lengths(response).filter(|_| response.starts_with(b"HTTP/1.1 200"));
        Ok(response.slice(link::read(&response, head)?.0..))
    }
}

impl Driver for Http {
    type Handle = Bytes;

    async fn connect(address: &Address, tasks: usize) -> Result<Vec<Self>> {
        let Address::Local { token, .. } = address else {
            bail!("the HTTP API is only measured by `compare`");
        };
        if tasks > 1 {
            bail!("an HTTP connection carries one call at a time, so tasks cannot share it");
        }
        let links = Link::open(address, framing, b"", tasks).await?;
        Ok(links.into_iter().map(|link| Self { link, token: token.clone() }).collect())
    }

    async fn create(&mut self, queue: &str, _: &Items) -> Result<()> {
        self.call(&format!("PUT /v1/queues/{queue}"), b"").await.map(drop)
    }

    async fn add(&mut self, queue: &str, items: &Items, numbers: &[u64]) -> Result<Vec<u64>> {
        let body = list(numbers, |&number, body| {
            body.extend(br#"{"data":""#);
            items.write_body(number, body);
            body.extend(br#""}"#);
        });
        let reply = self.call(&format!("POST /v1/queues/{queue}/items"), &body).await?;
        Ok(items_of(&reply)?.iter().map(|added: &Added| added.id).collect())
    }

    async fn lock(&mut self, queue: &str, max: usize, wait: Duration) -> Result<Vec<Taken<Bytes>>> {
        let body = format!(r#"{{"max":{max},"wait":"{}ms"}}"#, wait.as_millis());
        let reply = self.call(&format!("POST /v1/queues/{queue}/lock"), body.as_bytes()).await?;
        let part = |text: &str| reply.slice_ref(text.as_bytes());
        let taken =
            |Locked { id, data, token }| Taken { id, body: part(data), handle: part(token) };
        Ok(items_of(&reply)?.into_iter().map(taken).collect())
    }

    async fn settle(&mut self, _: &str, locks: Vec<(Bytes, Outcome)>) -> Result<()> {
        let body = list(&locks, |(token, _), body| {
            body.extend(br#"{"token":""#);
            body.extend_from_slice(token);
            body.extend(br#"","complete":{}}"#);
        });
        let reply = self.call("POST /v1/locks", &body).await?;
        let receipts: Vec<Receipt<'_>> = items_of(&reply)?;
        let completed = receipts.iter().filter(|receipt| receipt.state == "completed").count();
        link::read(&reply, |_| (completed == locks.len()).then_some(()))
    }
}
