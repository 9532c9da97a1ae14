//! A pipelined connection to a peer. One task owns the socket outright; several share it through a
//! multiplexer that joins whatever they have queued into one write.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Address;

/// Finds the length of the first reply in the input and whom it is for, once it is whole.
pub type Framing = fn(&[u8]) -> Option<(usize, Addressee)>;

pub enum Addressee {
    /// Whoever has waited longest.
    Next,
    Task(usize),
    Nobody,
}

pub struct Link {
    /// The commands of the next `send`.
    pub out: Vec<u8>,
    /// Tells apart the tasks that share a connection.
    pub task: usize,
    way: Way,
}

enum Way {
    Own(Socket),
    Shared(UnboundedSender<Commands>, UnboundedReceiver<Bytes>),
}

struct Commands {
    task: usize,
    bytes: Vec<u8>,
    replies: usize,
}

impl Link {
    /// Connects, sends `greeting`, and gives a link for each task.
    pub async fn open(
        address: &Address,
        framing: Framing,
        greeting: &[u8],
        tasks: usize,
    ) -> Result<Vec<Self>> {
        let Address::Local { port, .. } = *address else {
            bail!("a peer is only reached on a server that this program started");
        };
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        stream.set_nodelay(true)?;
        stream.write_all(greeting).await?;
        let socket = Socket { stream, input: BytesMut::new(), framing };
        let link = |task, way| Self { out: Vec::new(), task, way };
        if tasks == 1 {
            return Ok(vec![link(0, Way::Own(socket))]);
        }
        let (sender, commands) = unbounded_channel();
        let (mailboxes, inboxes): (_, Vec<_>) = (0..tasks).map(|_| unbounded_channel()).unzip();
        // If it fails, the tasks find their inboxes closed.
        tokio::spawn(socket.multiplex(commands, mailboxes));
        let ways = inboxes.into_iter().map(|inbox| Way::Shared(sender.clone(), inbox));
        Ok(ways.enumerate().map(|(task, way)| link(task, way)).collect())
    }

    pub fn put(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.out.extend_from_slice(bytes.as_ref());
        self
    }

    pub fn put_number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number))
    }

    /// Sends `out`, to which this many replies will come for [`Addressee::Next`].
    pub async fn send(&mut self, replies: usize) -> Result<()> {
        match &mut self.way {
            Way::Own(socket) => socket.stream.write_all(&self.out).await?,
            Way::Shared(sender, _) => {
                let commands = Commands { task: self.task, bytes: self.out.clone(), replies };
                sender.send(commands).ok().context(CLOSED)?;
            }
        }
        self.out.clear();
        Ok(())
    }

    pub async fn receive(&mut self) -> Result<Bytes> {
        match &mut self.way {
            Way::Own(socket) => loop {
                match socket.receive().await? {
                    (_, Addressee::Nobody) => {}
                    (reply, _) => return Ok(reply),
                }
            },
            Way::Shared(_, inbox) => inbox.recv().await.context(CLOSED),
        }
    }

    /// Sends one command and gives its reply.
    pub async fn call(&mut self) -> Result<Bytes> {
        self.send(1).await?;
        self.receive().await
    }
}

const CLOSED: &str = "the server closed the connection";

struct Socket {
    stream: TcpStream,
    input: BytesMut,
    framing: Framing,
}

impl Socket {
    /// Cancel safe.
    async fn receive(&mut self) -> Result<(Bytes, Addressee)> {
        loop {
            if let Some((length, addressee)) = (self.framing)(&self.input) {
                return Ok((self.input.split_to(length).freeze(), addressee));
            }
            self.input.reserve(self.input.len().max(128 * 1024));
            ensure!(self.stream.read_buf(&mut self.input).await? > 0, CLOSED);
        }
    }

    async fn multiplex(
        mut self,
        mut commands: UnboundedReceiver<Commands>,
        mailboxes: Vec<UnboundedSender<Bytes>>,
    ) -> Result<()> {
        let (mut queued, mut out, mut waiting) = (Vec::new(), Vec::new(), VecDeque::new());
        loop {
            tokio::select! {
                biased;
                received = self.receive() => {
                    let (reply, addressee) = received?;
                    let task = match addressee {
                        // The answer to a greeting goes to the first task.
                        Addressee::Next => waiting.pop_front().unwrap_or(0),
                        Addressee::Task(task) => task,
                        Addressee::Nobody => continue,
                    };
                    // A task that has ended needs no reply.
                    let _ = mailboxes.get(task).map(|mailbox| mailbox.send(reply));
                }
                count = commands.recv_many(&mut queued, usize::MAX) => {
                    if count == 0 {
                        return Ok(());
                    }
                    for Commands { task, bytes, replies } in queued.drain(..) {
                        out.extend_from_slice(&bytes);
                        waiting.extend(std::iter::repeat_n(task, replies));
                    }
                    self.stream.write_all(&out).await?;
                    out.clear();
                }
            }
        }
    }
}

/// Takes a line off `input`, and gives it without its CRLF.
pub fn line<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = input.iter().position(|&byte| byte == b'\r')?;
    payload(input, end)
}

/// Takes `length` bytes and their CRLF off `input`.
pub fn payload<'a>(input: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
    input.split_off(..length + 2).map(|bytes| &bytes[..length])
}

pub fn number(digits: &[u8]) -> Option<u64> {
    digits.iter().try_fold(0u64, |sum, &digit| {
        sum.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
    })
}

/// Reads a reply with `parse`, and quotes it if that fails.
pub fn read<'a, T>(reply: &'a [u8], parse: impl FnOnce(&'a [u8]) -> Option<T>) -> Result<T> {
    parse(reply)
        .ok_or_else(|| anyhow!("the server said {}", reply[..reply.len().min(300)].escape_ascii()))
}
