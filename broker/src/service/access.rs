//! Tokens, and who holds them. The store has only their hashes.

use std::io::{ErrorKind, Write as _};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use botq_protocol::admin::Role;
use botq_protocol::{Code, Refusal, limits};
use botq_store::Store;
use botq_store::catalog::{self, StoredToken};
use hashbrown::HashMap;
use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

use crate::actors::{Room, commit};

pub struct Access {
    by_hash: HashMap<[u8; 32], Arc<StoredToken>>,
}

/// The tokens in the data folder's two files.
pub struct OwnerTokens {
    pub admin: String,
    pub bot: String,
}

/// Somebody who has signed in, on one connection.
pub struct Caller {
    token: Arc<StoredToken>,
    pub bot: Arc<str>,
    pub room: Room,
}

impl Caller {
    /// The name of their token, which unlike `bot` they cannot choose.
    pub fn name(&self) -> &str {
        &self.token.name
    }

    pub(super) fn require(&self, role: Role, operation: &str) -> Result<(), Refusal> {
        if self.token.role >= role {
            return Ok(());
        }
        let message = format!(
            "{operation} needs the role {role}, but this token has the role {}",
            self.token.role
        );
        Err(Refusal::new(Code::Forbidden, message))
    }
}

impl Access {
    /// Where a token's file is missing or wrong, a new token replaces the old one.
    pub async fn open(folder: &Path, store: &Store) -> anyhow::Result<(Self, OwnerTokens)> {
        let admin = owner_token(folder, store, Role::Admin).await?;
        let bot = owner_token(folder, store, Role::Bot).await?;
        let tokens = catalog::tokens(&*store.disk())?.into_iter();
        let by_hash = tokens.map(|token| (token.sha256, Arc::new(token))).collect();
        Ok((Self { by_hash }, OwnerTokens { admin, bot }))
    }

    pub(super) fn sign_in(&self, token: &str, bot: &str, room: Room) -> Result<Caller, Refusal> {
        let token = self.by_hash.get(&hash(token)).cloned().ok_or_else(|| {
            let message = "the token is not known here; use the text of bot.token or admin.token \
                           in the broker's data folder";
            Refusal::new(Code::Unauthenticated, message)
        })?;
        Refusal::check_limit("the bot name's size in bytes", bot.len(), limits::NAME_BYTES)?;
        let bot = if bot.is_empty() { &token.name } else { bot }.into();
        Ok(Caller { token, bot, room })
    }
}

fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token.trim()).into()
}

async fn owner_token(folder: &Path, store: &Store, role: Role) -> anyhow::Result<String> {
    let path = folder.join(format!("{role}.token"));
    let stored = |token: &str| StoredToken { name: role.to_string(), role, sha256: hash(token) };
    let known = catalog::tokens(&*store.disk())?;
    match std::fs::read_to_string(&path) {
        Ok(token) if known.contains(&stored(&token)) => return Ok(token.trim().into()),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return Err(error).with_context(|| format!("cannot read {}", path.display()));
        }
        _ if known.iter().any(|token| token.name == role.to_string()) => {
            tracing::warn!(
                "{} is missing or changed; a new token replaces the old one",
                path.display()
            );
        }
        _ => {}
    }
    let token = format!("botq_{}", Alphanumeric.sample_string(&mut rand::rng(), 40));
    write_private(&path, folder, &token)
        .with_context(|| format!("cannot write {}", path.display()))?;
    commit(store.committer(), vec![catalog::put_token(&stored(&token))]).await?;
    Ok(token)
}

fn write_private(path: &Path, folder: &Path, token: &str) -> std::io::Result<()> {
    // A temporary file is readable by its owner alone, and keeps that when it is renamed.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{token}")?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    #[cfg(unix)]
    std::fs::File::open(folder)?.sync_all()?;
    Ok(())
}
