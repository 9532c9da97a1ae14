//! botq, through its Python package. Each connection is a process that runs `python.py`.
//!
//! Bodies travel to and from it by pipe, so that they are made and checked as for any other system.
//! That cost counts against Python.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use botq_protocol::Span;
use bytes::BytesMut;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::{Address, Botq, Driver, Taken};
use crate::items::{Items, Outcome};

const ENDED: &str =
    "the Python script has ended; does the `python3` on PATH have the botq package?";

pub struct Python {
    address: Address,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    _process: Child,
}

fn message(call: impl Serialize) -> Result<Vec<u8>> {
    let mut message = serde_json::to_vec(&call)?;
    message.push(b'\n');
    Ok(message)
}

impl Python {
    /// Sends a message, and gives the answer's ids and the lengths of the bodies that follow it.
    async fn call(&mut self, message: &[u8]) -> Result<(Vec<u64>, Vec<usize>)> {
        self.input.write_all(message).await.context(ENDED)?;
        self.input.flush().await.context(ENDED)?;
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line).await? > 0, ENDED);
        Ok(serde_json::from_str(&line)?)
    }
}

impl Driver for Python {
    type Handle = u64;

    async fn connect(address: &Address, tasks: usize) -> Result<Vec<Self>> {
        let Address::Local { port, token } = address else {
            bail!("the Python package is only measured by `compare`");
        };
        ensure!(tasks == 1, "the Python script makes one call at a time, so tasks cannot share it");
        let mut process = Command::new("python3")
            .args(["-P", "-c", include_str!("python.py")])
            .env("BOTQ_URL", format!("botq://127.0.0.1:{port}"))
            .env("BOTQ_TOKEN", token)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start `python3`")?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).context(ENDED)?;
        let output = BufReader::with_capacity(1 << 16, output);
        let mut python = Self { address: address.clone(), input, output, _process: process };
        // It answers once it has connected.
        python.call(b"").await?;
        Ok(vec![python])
    }

    async fn create(&mut self, queue: &str, items: &Items) -> Result<()> {
        Botq::connect(&self.address, 1).await?.remove(0).create(queue, items).await
    }

    async fn add(&mut self, queue: &str, items: &Items, numbers: &[u64]) -> Result<Vec<u64>> {
        let lengths: Vec<usize> = numbers.iter().map(|&number| items.length(number)).collect();
        let mut message = message(("add", queue, &lengths))?;
        message.reserve(lengths.iter().sum());
        numbers.iter().for_each(|&number| items.write_body(number, &mut message));
        Ok(self.call(&message).await?.0)
    }

    async fn lock(&mut self, queue: &str, max: usize, wait: Duration) -> Result<Vec<Taken<u64>>> {
        let (ids, lengths) = self.call(&message(("lock", queue, max, Span::from(wait)))?).await?;
        let mut bodies = BytesMut::zeroed(lengths.iter().sum());
        self.output.read_exact(&mut bodies).await.context(ENDED)?;
        let mut bodies = bodies.freeze();
        let taken = |(id, length)| Taken { id, body: bodies.split_to(length), handle: id };
        Ok(ids.into_iter().zip(lengths).map(taken).collect())
    }

    async fn settle(&mut self, _: &str, locks: Vec<(u64, Outcome)>) -> Result<()> {
        let ids: Vec<u64> = locks.into_iter().map(|(id, _)| id).collect();
        self.call(&message(("complete", ids))?).await.map(drop)
    }
}
