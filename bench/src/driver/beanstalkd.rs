//! beanstalkd: put, reserve and delete. It has no batch commands, so they are pipelined.

use std::time::Duration;

use anyhow::Result;

use super::link::{Addressee, Link, line, number, payload, read};
use super::{Address, Driver, Taken};
use crate::items::{Items, Outcome};

pub struct Beanstalkd {
    link: Link,
    tube: String,
}

impl Beanstalkd {
    async fn select(&mut self, tube: &str) -> Result<()> {
        if self.tube != tube {
            self.link.put(format!("use {tube}\r\nwatch {tube}\r\nignore {}\r\n", self.tube));
            self.link.send(3).await?;
            for expected in ["USING", "WATCHING", "WATCHING"] {
                self.expect(expected).await?;
            }
            self.tube = tube.into();
        }
        Ok(())
    }

    async fn expect(&mut self, word: &str) -> Result<()> {
        read(&self.link.receive().await?, |reply| reply.starts_with(word.as_bytes()).then_some(()))
    }
}

impl Driver for Beanstalkd {
    type Handle = u64;

    async fn connect(address: &Address, tasks: usize) -> Result<Vec<Self>> {
        let links = Link::open(address, framing, b"", tasks).await?;
        Ok(links.into_iter().map(|link| Self { link, tube: "default".into() }).collect())
    }

    async fn create(&mut self, queue: &str, _: &Items) -> Result<()> {
        self.select(queue).await
    }

    async fn add(&mut self, queue: &str, items: &Items, numbers: &[u64]) -> Result<Vec<u64>> {
        self.select(queue).await?;
        for &number in numbers {
            self.link.put("put 0 0 1800 ").put_number(items.length(number)).put("\r\n");
            items.write_body(number, &mut self.link.out);
            self.link.put("\r\n");
        }
        self.link.send(numbers.len()).await?;
        let mut ids = Vec::with_capacity(numbers.len());
        for _ in numbers {
            let reply = self.link.receive().await?;
            ids.push(read(&reply, |mut rest| {
                number(line(&mut rest)?.strip_prefix(b"INSERTED ")?)
            })?);
        }
        Ok(ids)
    }

    async fn lock(&mut self, queue: &str, max: usize, wait: Duration) -> Result<Vec<Taken<u64>>> {
        self.select(queue).await?;
        for place in 0..max {
            let seconds = if place == 0 { wait.as_millis().div_ceil(1000) } else { 0 };
            self.link.put("reserve-with-timeout ").put_number(seconds).put("\r\n");
        }
        self.link.send(max).await?;
        let mut taken = Vec::with_capacity(max);
        for _ in 0..max {
            let reply = self.link.receive().await?;
            if !reply.starts_with(b"TIMED_OUT") {
                taken.push(read(&reply, |mut rest| {
                    let (id, length) = reserved(line(&mut rest)?)?;
                    Some(Taken {
                        id,
                        body: reply.slice_ref(payload(&mut rest, length)?),
                        handle: id,
                    })
                })?);
            }
        }
        Ok(taken)
    }

    async fn settle(&mut self, _: &str, locks: Vec<(u64, Outcome)>) -> Result<()> {
        for &(id, _) in &locks {
            self.link.put("delete ").put_number(id).put("\r\n");
        }
        self.link.send(locks.len()).await?;
        for _ in &locks {
            self.expect("DELETED").await?;
        }
        Ok(())
    }
}

/// A job's id and length.
fn reserved(line: &[u8]) -> Option<(u64, usize)> {
    let mut numbers = line.strip_prefix(b"RESERVED ")?.split(|&byte| byte == b' ').map(number);
    Some((numbers.next()??, numbers.next()?? as usize))
}

fn framing(input: &[u8]) -> Option<(usize, Addressee)> {
    let mut rest = input;
    if let Some((_, length)) = reserved(line(&mut rest)?) {
        payload(&mut rest, length)?;
    }
    Some((input.len() - rest.len(), Addressee::Next))
}
