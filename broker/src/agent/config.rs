//! The agent's file: the only place that its commands come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use botq_protocol::Span;
use botq_protocol::admin::NodeOffer;
use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::template::Template;
use crate::cli::exit::Exit;
use crate::cli::toml_file::TomlFile;
use crate::service::check_bot_name;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The file's own, which its paths start from and its commands run in.
    #[serde(skip)]
    pub folder: PathBuf,
    pub name: Option<String>,
    pub url: Option<String>,
    pub token_file: Option<PathBuf>,
    /// For the bots that have none of their own.
    pub bot_token_file: Option<PathBuf>,
    labels: Vec<String>,
    pub interval: Span,
    pub max_runs: u32,
    pub command_timeout: Span,
    /// A path on the disk to report.
    pub disk: PathBuf,
    #[serde(deserialize_with = "size")]
    pub min_free_disk: ByteSize,
    #[serde(deserialize_with = "size")]
    pub min_free_memory: ByteSize,
    /// Succeeds while the desktop is locked.
    pub desktop_locked: Option<Template>,
    pub bots: BTreeMap<String, Bot>,
    pub containers: BTreeMap<String, Container>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bot {
    pub command: Template,
    pub token_file: Option<PathBuf>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Container {
    pub start: Template,
    pub stop: Template,
    #[serde(default)]
    labels: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            folder: PathBuf::new(),
            name: None,
            url: None,
            token_file: None,
            bot_token_file: None,
            labels: Vec::new(),
            interval: Span::seconds(2),
            max_runs: 4,
            command_timeout: Span::minutes(5),
            disk: ".".into(),
            min_free_disk: ByteSize::gib(1),
            min_free_memory: ByteSize::mib(256),
            desktop_locked: None,
            bots: BTreeMap::new(),
            containers: BTreeMap::new(),
        }
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let folder = std::path::absolute(path)?.with_file_name("");
        let config = Self { folder, ..TomlFile::read(path)?.parse()? };
        if config.interval == Span::ZERO || config.command_timeout == Span::ZERO {
            let message =
                format!("{}: interval and command_timeout must be above 0", path.display());
            bail!(Exit::Invalid.because(message));
        }
        if let Some(Err(why)) = config.name.as_ref().map(|name| check_bot_name("node name", name)) {
            bail!(Exit::Invalid.because(format!("{}: name: {}", path.display(), why.message)));
        }
        let disk = config.folder.join(&config.disk);
        fs4::statvfs(&disk).with_context(|| format!("disk: cannot measure {}", disk.display()))?;
        let of_bots = config.bots.values().map(|bot| &bot.token_file);
        for file in of_bots.chain([&config.token_file, &config.bot_token_file]).flatten() {
            config.token(file)?;
        }
        Ok(config)
    }

    /// Read each time, so that a token can be replaced while the agent runs.
    pub fn token(&self, file: &Path) -> Result<String> {
        let path = self.folder.join(file);
        botq_client::local::read_token(&path)
            .with_context(|| format!("cannot read the token in {}", path.display()))
    }

    pub fn offer(&self) -> NodeOffer {
        let containers = self.containers.iter().map(|(name, it)| (name.clone(), it.labels.clone()));
        NodeOffer {
            labels: self.labels.clone(),
            bots: self.bots.keys().cloned().collect(),
            containers: containers.collect(),
        }
    }
}

fn size<'de, D: Deserializer<'de>>(value: D) -> Result<ByteSize, D::Error> {
    String::deserialize(value)?.parse().map_err(D::Error::custom)
}
