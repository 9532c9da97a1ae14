//! Redis Streams: XADD, XREADGROUP and XACK, on one consumer group.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::link::{Addressee, Link, line, number, payload, read};
use super::{Address, Driver, Taken};
use crate::items::{Items, Outcome};

pub struct Redis(Link);

impl Redis {
    /// Begins a command of `words` and `more` further ones.
    fn command(&mut self, words: &[&str], more: usize) {
        self.0.put("*").put_number(words.len() + more).put("\r\n");
        words.iter().for_each(|word| self.word(word.as_bytes()));
    }

    fn word(&mut self, word: &[u8]) {
        self.0.put("$").put_number(word.len()).put("\r\n").put(word).put("\r\n");
    }
}

impl Driver for Redis {
    type Handle = Bytes;

    async fn connect(address: &Address, tasks: usize) -> Result<Vec<Self>> {
        let mut links = Link::open(address, framing, b"PING\r\n", tasks).await?;
        read(&links[0].receive().await?, |reply| reply.strip_prefix(b"+PONG"))?;
        Ok(links.into_iter().map(Self).collect())
    }

    async fn create(&mut self, queue: &str, _: &Items) -> Result<()> {
        self.command(&["XGROUP", "CREATE", queue, "g", "0", "MKSTREAM"], 0);
        read(&self.0.call().await?, |reply| {
            (reply.starts_with(b"+OK") || reply.starts_with(b"-BUSYGROUP")).then_some(())
        })
    }

    async fn add(&mut self, queue: &str, items: &Items, numbers: &[u64]) -> Result<Vec<u64>> {
        self.command(&["XADD", queue, "*", "d"], 1);
        let start = self.0.put("$").out.clone();
        self.0.out.clear();
        for &number in numbers {
            self.0.put(&start).put_number(items.length(number)).put("\r\n");
            items.write_body(number, &mut self.0.out);
            self.0.put("\r\n");
        }
        self.0.send(numbers.len()).await?;
        let mut ids = Vec::with_capacity(numbers.len());
        for _ in numbers {
            ids.push(read(&self.0.receive().await?, |mut reply| bulk(&mut reply).map(xxh3_64))?);
        }
        Ok(ids)
    }

    async fn lock(&mut self, queue: &str, max: usize, wait: Duration) -> Result<Vec<Taken<Bytes>>> {
        let (mut count, mut millis) = (itoa::Buffer::new(), itoa::Buffer::new());
        let mut words = vec!["XREADGROUP", "GROUP", "g", "c", "COUNT", count.format(max)];
        if !wait.is_zero() {
            words.extend(["BLOCK", millis.format(wait.as_millis())]);
        }
        words.extend(["STREAMS", queue, ">"]);
        self.command(&words, 0);
        let reply = self.0.call().await?;
        if reply.starts_with(b"*-1") {
            return Ok(Vec::new());
        }
        // [[stream, [[id, [field, body]], ...]]]
        read(&reply, |mut rest| {
            let rest = &mut rest;
            let (_streams, _pair, _name) = (array(rest)?, array(rest)?, bulk(rest)?);
            let count = array(rest)?;
            let mut taken = Vec::with_capacity(max);
            for _ in 0..count {
                let (_pair, id, _fields) = (array(rest)?, bulk(rest)?, array(rest)?);
                let (_field, body) = (bulk(rest)?, reply.slice_ref(bulk(rest)?));
                taken.push(Taken { id: xxh3_64(id), body, handle: reply.slice_ref(id) });
            }
            Some(taken)
        })
    }

    async fn settle(&mut self, queue: &str, locks: Vec<(Bytes, Outcome)>) -> Result<()> {
        self.command(&["XACK", queue, "g"], locks.len());
        locks.iter().for_each(|(id, _)| self.word(id));
        read(&self.0.call().await?, |mut reply| {
            (counted(b":", &mut reply)? == locks.len()).then_some(())
        })
    }
}

fn counted(kind: &[u8; 1], input: &mut &[u8]) -> Option<usize> {
    Some(number(line(input)?.strip_prefix(kind)?)? as usize)
}

fn array(input: &mut &[u8]) -> Option<usize> {
    counted(b"*", input)
}

fn bulk<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = counted(b"$", input)?;
    payload(input, length)
}

fn framing(input: &[u8]) -> Option<(usize, Addressee)> {
    let (mut rest, mut values) = (input, 1);
    while values > 0 {
        values -= 1;
        let (kind, digits) = line(&mut rest)?.split_first()?;
        match (kind, number(digits)) {
            (b'*', Some(count)) => values += count,
            (b'$', Some(length)) => _ = payload(&mut rest, length as usize)?,
            _ => {}
        }
    }
    Some((input.len() - rest.len(), Addressee::Next))
}
