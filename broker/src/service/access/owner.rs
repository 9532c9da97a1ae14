//! The two tokens that the data folder's owner finds in files.

use std::io::ErrorKind;

use anyhow::Context;
use botq_client::local::read_token;
use botq_protocol::admin::{Grant, Role};

use super::account::{Account, Presented, Secret, TOKEN};
use crate::Options;
use crate::private_file::write_private;
use crate::service::shelf::Shelf;

pub struct OwnerTokens {
    pub admin: String,
    pub bot: String,
}

pub fn is_owners(name: &str) -> bool {
    [Role::Admin, Role::Bot].map(<&str>::from).contains(&name)
}

/// Empty if a cluster's node has only an outdated copy of it.
pub async fn token(
    options: &Options,
    tokens: &Shelf<Account>,
    role: Role,
) -> anyhow::Result<String> {
    let (name, path) = (role.to_string(), options.data.join(format!("{role}.token")));
    let known = tokens.get(&name);
    let is_known = |token: &str| {
        let both = known.as_ref().zip(Presented::read(TOKEN, token));
        both.is_some_and(|(account, presented)| account.secret(&presented).is_some())
    };
    match read_token(&path) {
        Ok(token) if is_known(&token) => return Ok(token),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return Err(error).with_context(|| format!("cannot read {}", path.display()));
        }
        // The node may have been away when the token was replaced, and the bots have the new one.
        Ok(_) if known.is_some() && options.cluster.is_some() => {
            tracing::warn!("{} is not the cluster's token, which stays in force", path.display());
            return Ok(String::new());
        }
        _ if known.is_some() => {
            tracing::warn!(
                "{} is missing or changed; a new token replaces the old one",
                path.display()
            );
        }
        _ => {}
    }
    let (token, secret) = Secret::new(TOKEN, &name, None);
    write_private(&path, &format!("{token}\n"))?;
    let first = || Account::new(&name, "botq", vec![Grant::everywhere(role)]);
    let account = known.as_deref().cloned().unwrap_or_else(first);
    let mut turn = tokens.turn().await;
    turn.put(&name, Account { secrets: vec![secret], ..account });
    turn.commit().await?;
    Ok(token)
}
