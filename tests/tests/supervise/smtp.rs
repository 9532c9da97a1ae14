//! An SMTP server on loopback, with TLS and a password.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use botq_tests::eventually_some;
use quoted_printable::ParseMode;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

pub const PASSWORD: &str = "a mail password";

#[derive(Debug, Clone)]
pub struct Mail {
    pub to: String,
    /// With folded lines joined.
    pub head: String,
    pub body: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Willing,
    /// Hangs up at once.
    Dead,
    /// Never says a word.
    Silent,
    /// Offers no STARTTLS.
    Plain,
}

#[derive(Default)]
pub struct State {
    pub mood: Mood,
    pub mails: Vec<Mail>,
    pub connections: usize,
    pub heard_in_clear: String,
}

#[derive(Clone)]
pub struct Smtp {
    pub port: u16,
    pub certificate: String,
    pub state: Arc<Mutex<State>>,
}

/// For `127.0.0.1`, with its certificate as PEM.
pub fn tls() -> (TlsAcceptor, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let config = ServerConfig::builder_with_provider(botq_client::tls::provider());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
    (Arc::new(config).into(), made.cert.pem())
}

impl Smtp {
    /// Unless it speaks TLS `at_once`, it wants STARTTLS. It knows no address that starts with `nobody`.
    pub async fn start(at_once: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let ((tls, certificate), port) = (tls(), listener.local_addr().unwrap().port());
        let server = Self { port, certificate, state: Arc::default() };
        let serving = server.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(socket, tls.clone(), at_once));
            }
        });
        server
    }

    pub fn set(&self, mood: Mood) {
        self.state.lock().unwrap().mood = mood;
    }

    pub fn mails(&self) -> Vec<Mail> {
        self.state.lock().unwrap().mails.clone()
    }

    pub async fn wait_for(&self, count: usize) -> Vec<Mail> {
        let enough = async || Some(self.mails()).filter(|mails| mails.len() >= count);
        eventually_some("the mail comes", enough).await
    }

    async fn serve(self, mut socket: TcpStream, tls: TlsAcceptor, at_once: bool) -> Option<()> {
        self.state.lock().unwrap().connections += 1;
        let mood = self.state.lock().unwrap().mood;
        match mood {
            Mood::Dead => return None,
            Mood::Silent => std::future::pending().await,
            _ if at_once => {}
            Mood::Plain => return self.talk(socket, "220 hello\r\n", "AUTH PLAIN", false).await,
            _ => self.talk(&mut socket, "220 hello\r\n", "STARTTLS", false).await?,
        }
        let greeting = if at_once { "220 hello\r\n" } else { "" };
        self.talk(tls.accept(socket).await.ok()?, greeting, "AUTH PLAIN", true).await
    }

    /// Ends well only at STARTTLS.
    async fn talk(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        greeting: &str,
        offer: &str,
        is_secure: bool,
    ) -> Option<()> {
        let mut lines = BufReader::new(stream).lines();
        let (mut reply, mut to, mut is_known) = (greeting.to_owned(), Vec::new(), false);
        let login = BASE64_STANDARD.encode(format!("\0botq\0{PASSWORD}"));
        loop {
            lines.get_mut().write_all(reply.as_bytes()).await.ok()?;
            lines.get_mut().flush().await.ok()?;
            let line = lines.next_line().await.ok()??;
            if !is_secure {
                self.state.lock().unwrap().heard_in_clear += &line;
            }
            reply = match line.get(..4)? {
                "EHLO" => format!("250-hello\r\n250 {offer}"),
                "STAR" => return lines.get_mut().write_all(b"220 go on\r\n").await.ok(),
                "AUTH" => {
                    is_known = line.ends_with(&login);
                    if is_known { "235 welcome" } else { "535 wrong password" }.into()
                }
                "QUIT" => "221 bye".into(),
                _ if !is_known => "530 sign in first".into(),
                "RCPT" if line.contains("<nobody") => "550 no such reader".into(),
                "RCPT" => {
                    to.push(line.split(['<', '>']).nth(1)?.to_owned());
                    "250 fine".into()
                }
                "DATA" => {
                    lines.get_mut().write_all(b"354 go on\r\n").await.ok()?;
                    lines.get_mut().flush().await.ok()?;
                    let mut text = String::new();
                    while let Some(line) = lines.next_line().await.ok()?.filter(|line| line != ".")
                    {
                        text += &format!("{}\r\n", line.strip_prefix('.').unwrap_or(&line));
                    }
                    self.state.lock().unwrap().mails.push(Mail::read(to.join(","), &text));
                    "250 taken".into()
                }
                _ => "250 fine".into(),
            } + "\r\n";
        }
    }
}

impl Mail {
    fn read(to: String, text: &str) -> Self {
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let mut mail = Self { to, head: head.replace("\r\n ", " "), body: String::new() };
        let body = match mail.header("Content-Transfer-Encoding") {
            Some("quoted-printable") => quoted_printable::decode(body, ParseMode::Robust).unwrap(),
            Some("base64") => BASE64_STANDARD.decode(body.replace("\r\n", "")).unwrap(),
            _ => body.into(),
        };
        mail.body = String::from_utf8(body).unwrap().replace("\r\n", "\n");
        mail
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}
