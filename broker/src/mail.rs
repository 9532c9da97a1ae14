//! Handing a mail to the SMTP server.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use botq_protocol::Refusal;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, SinglePart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::cli::table::shorten;
use crate::cli::text::escape;
use crate::service::Setback;

/// For a whole mail. lettre's own timeout covers only the connecting.
const TIMEOUT: Duration = Duration::from_secs(30);
const SUBJECT_LETTERS: usize = 200;

/// The SMTP server, as in the table `[mail]` of the configuration file.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MailOptions {
    pub host: String,
    /// 587, 465 or 25 if absent, as `security` suggests.
    pub port: Option<u16>,
    #[serde(default)]
    pub security: MailSecurity,
    pub from: String,
    pub user: Option<String>,
    pub password: Option<Password>,
    /// A PEM file of certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MailSecurity {
    /// Nothing is sent to a server that does not offer it.
    #[default]
    StartTls,
    Tls,
    None,
}

/// Shows in no log and no error.
#[derive(Clone)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

impl<'de> Deserialize<'de> for Password {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        let unquoted = |_| de::Error::custom("write the password or key in quotes");
        String::deserialize(value).map(Self).map_err(unquoted)
    }
}

/// Plain text for one reader.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mail {
    pub to: String,
    pub subject: String,
    pub body: String,
}

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

pub fn mailbox(text: &str) -> Result<Mailbox, Refusal> {
    text.trim().parse().ok().filter(|_| !text.contains(char::is_control)).ok_or_else(|| {
        Refusal::invalid(format!("{text:?} is not one mail address, such as ops@example.com"))
    })
}

impl Mailer {
    pub fn new(options: &MailOptions) -> anyhow::Result<Self> {
        let host = options.host.trim();
        let address = host.parse::<IpAddr>();
        ensure!(
            address.is_ok() || !host.is_empty() && !host.contains([':', '/', ' ']),
            "host is a name alone, such as \"smtp.example.com\"; the port has a key of its own"
        );
        let (tls, usual_port) = match options.security {
            MailSecurity::StartTls => (Tls::Required(tls(host, options)?), 587),
            MailSecurity::Tls => (Tls::Wrapper(tls(host, options)?), 465),
            MailSecurity::None => (Tls::None, 25),
        };
        let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host)
            .port(options.port.unwrap_or(usual_port))
            .tls(tls);
        ensure!(
            options.user.is_some() == options.password.is_some(),
            "give both user and password, or neither"
        );
        if let Some((user, Password(password))) = options.user.clone().zip(options.password.clone())
        {
            let is_local = host == "localhost" || address.is_ok_and(|ip| ip.is_loopback());
            ensure!(
                is_local || options.security != MailSecurity::None,
                "the password would cross the network unencrypted; set security to \"starttls\" or \"tls\""
            );
            transport = transport.credentials(Credentials::new(user, password));
        }
        Ok(Self { transport: transport.build(), from: mailbox(&options.from).context("from")? })
    }

    /// `id` is the same in each try, so that a mail program can tell a repeat.
    pub async fn send(&self, id: &str, mail: &Mail) -> Result<String, Setback> {
        let message = self.compose(id, mail).map_err(|why| Setback::Final(why.to_string()))?;
        match tokio::time::timeout(TIMEOUT, self.transport.send(message)).await {
            Ok(Ok(response)) => Ok(format!("the mail server took it ({})", response.code())),
            // Other permanent errors, such as a wrong password, pass once the settings are mended.
            Ok(Err(error)) if error.status().is_some_and(|code| u16::from(code) / 10 == 55) => {
                Err(Setback::Final(format!("the mail server refused it: {error}")))
            }
            Ok(Err(error)) => Err(Setback::Passing(format!("the mail server: {error}"))),
            Err(_) => Err(Setback::Passing(format!("the mail server took over {TIMEOUT:?}"))),
        }
    }

    fn compose(&self, id: &str, mail: &Mail) -> anyhow::Result<Message> {
        // lettre leaves what looks like an encoded word as it is, and a reader would decode it.
        let subject = shorten(&escape(&mail.subject), SUBJECT_LETTERS).replace("=?", "=\u{200b}?");
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let text = SinglePart::builder().header(ContentType::TEXT_PLAIN).body(mail.body.clone());
        Ok(Message::builder()
            .from(self.from.clone())
            .to(mailbox(&mail.to)?)
            .subject(subject)
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .raw_header(HeaderValue::new(automatic, "auto-generated".into()))
            .singlepart(text)?)
    }
}

fn tls(host: &str, options: &MailOptions) -> anyhow::Result<TlsParameters> {
    let mut tls = TlsParameters::builder(host.into());
    if let Some(path) = &options.ca_file {
        for certificate in botq_client::tls::read_certificates(path)? {
            tls = tls.add_root_certificate(Certificate::from_der(certificate.to_vec())?);
        }
    }
    Ok(tls.build_rustls()?)
}
