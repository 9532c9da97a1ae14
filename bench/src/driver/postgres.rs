//! PostgreSQL: a table a queue, and one prepared statement a call, with `SKIP LOCKED`.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use bytes::{Buf, BufMut, Bytes};

use super::link::{Addressee, Link, read};
use super::{Address, Driver, Taken};
use crate::items::{Items, Outcome};

/// Its length, protocol 3.0, and the user, who needs no password.
const GREETING: &[u8] = b"\0\0\0\x17\0\x03\0\0user\0postgres\0\0";
const BYTEA: u32 = 17;
const BIGINT: u32 = 20;

const CREATE: &str = "CREATE TABLE IF NOT EXISTS @ \
    (id bigserial PRIMARY KEY, locked bool NOT NULL DEFAULT false, body bytea NOT NULL); \
    ALTER TABLE @ ALTER body SET STORAGE EXTERNAL; \
    CREATE INDEX IF NOT EXISTS @_ready ON @ (id) WHERE NOT locked\0";

/// A name, and a text in which `@` stands for the table.
type Statement = (&'static str, &'static str);
const ADD: Statement = ("add", "INSERT INTO @ (body) SELECT unnest($1::bytea[]) RETURNING id");
const LOCK: Statement = (
    "lock",
    "UPDATE @ SET locked = true WHERE id = ANY(ARRAY(SELECT id FROM @ WHERE NOT locked \
     ORDER BY id LIMIT $1::bigint FOR UPDATE SKIP LOCKED)) RETURNING id, body",
);
const COMPLETE: Statement = ("complete", "DELETE FROM @ WHERE id = ANY($1::bigint[])");

pub struct Postgres {
    link: Link,
    prepared: HashSet<String>,
}

impl Postgres {
    fn message(&mut self, kind: u8, parts: &[&[u8]]) {
        self.link.out.put_u8(kind);
        self.link.out.put_u32(4 + parts.iter().map(|part| part.len() as u32).sum::<u32>());
        parts.iter().for_each(|part| self.link.out.put_slice(part));
    }

    /// Runs a statement with one argument as a transaction of its own, in binary both ways.
    async fn execute(&mut self, statement: Statement, queue: &str, value: &[u8]) -> Result<Answer> {
        let name = format!("{} {} {queue}\0", statement.0, self.link.task);
        if !self.prepared.contains(&name) {
            let text = on_table(statement.1, queue);
            self.message(b'P', &[name.as_bytes(), text.as_bytes(), b"\0\0\0"]);
            self.prepared.insert(name.clone());
        }
        let (binary, one, length) =
            (b"\0\x01\0\x01", b"\0\x01", (value.len() as u32).to_be_bytes());
        self.message(b'B', &[b"\0", name.as_bytes(), binary, one, &length, value, binary]);
        self.message(b'E', &[b"\0\0\0\0\0"]);
        self.message(b'S', &[]);
        Answer::parse(&self.link.call().await?)
    }
}

impl Driver for Postgres {
    type Handle = u64;

    async fn connect(address: &Address, tasks: usize) -> Result<Vec<Self>> {
        let mut links = Link::open(address, framing, GREETING, tasks).await?;
        Answer::parse(&links[0].receive().await?)?;
        Ok(links.into_iter().map(|link| Self { link, prepared: HashSet::new() }).collect())
    }

    async fn create(&mut self, queue: &str, _: &Items) -> Result<()> {
        self.message(b'Q', &[on_table(CREATE, queue).as_bytes()]);
        Answer::parse(&self.link.call().await?).map(drop)
    }

    async fn add(&mut self, queue: &str, items: &Items, numbers: &[u64]) -> Result<Vec<u64>> {
        let mut bodies = array(BYTEA, numbers.len());
        for &number in numbers {
            bodies.put_u32(items.length(number) as u32);
            items.write_body(number, &mut bodies);
        }
        Ok(self.execute(ADD, queue, &bodies).await?.rows.iter().map(|row| row.id).collect())
    }

    async fn lock(&mut self, queue: &str, max: usize, wait: Duration) -> Result<Vec<Taken<u64>>> {
        let deadline = Instant::now() + wait;
        loop {
            let rows = self.execute(LOCK, queue, &(max as u64).to_be_bytes()).await?.rows;
            if !rows.is_empty() || Instant::now() >= deadline {
                return Ok(rows);
            }
            // Polls, because NOTIFY would make the adders commit one at a time.
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    async fn settle(&mut self, queue: &str, locks: Vec<(u64, Outcome)>) -> Result<()> {
        let mut ids = array(BIGINT, locks.len());
        for &(id, _) in &locks {
            ids.put_u32(8);
            ids.put_u64(id);
        }
        let tag = self.execute(COMPLETE, queue, &ids).await?.tag;
        ensure!(tag == format!("DELETE {}\0", locks.len()), "the server said {tag:?}");
        Ok(())
    }
}

fn on_table(text: &str, queue: &str) -> String {
    text.replace('@', &queue.replace('-', "_"))
}

/// Begins an array: one dimension, no nulls, the elements' type, their count, the first index.
fn array(element: u32, count: usize) -> Vec<u8> {
    [1, 0, element, count as u32, 1].map(u32::to_be_bytes).concat()
}

#[derive(Default)]
struct Answer {
    /// An id, and a body if one was asked for.
    rows: Vec<Taken<u64>>,
    tag: Bytes,
}

impl Answer {
    fn parse(reply: &Bytes) -> Result<Self> {
        let (mut rest, mut answer) = (&reply[..], Self::default());
        while let Some((kind, content)) = take_message(&mut rest) {
            match kind {
                b'E' => bail!("the server said {}", content.escape_ascii()),
                b'C' => answer.tag = reply.slice_ref(content),
                // The count of columns, then each with its length before it.
                b'D' => answer.rows.push(read(content, |row| {
                    let id = row.get(6..14)?.get_u64();
                    let body = reply.slice_ref(row.get(18..).unwrap_or_default());
                    Some(Taken { id, body, handle: id })
                })?),
                _ => {}
            }
        }
        Ok(answer)
    }
}

fn take_message<'a>(input: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (kind, length) = (input.try_get_u8().ok()?, input.try_get_u32().ok()?);
    Some((kind, input.split_off(..(length as usize).checked_sub(4)?)?))
}

/// A reply runs up to the message that says the server is ready again.
fn framing(input: &[u8]) -> Option<(usize, Addressee)> {
    let mut rest = input;
    while take_message(&mut rest)?.0 != b'Z' {}
    Some((input.len() - rest.len(), Addressee::Next))
}
