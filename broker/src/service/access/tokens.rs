//! What admins do to tokens.

use std::sync::Arc;

use botq_protocol::admin::*;
use botq_protocol::{Refusal, Time, check_label, limits};

use super::account::{Account, Secret, TOKEN, check_grants};
use super::owner::is_owners;
use super::users::{ACCOUNTS_PER_PAGE, check_new};
use crate::service::{Call, Perform, Service, check_name};

fn info(token: &Account) -> TokenInfo {
    TokenInfo {
        name: token.name.clone(),
        grants: token.grants.clone(),
        labels: token.labels.clone(),
        rights: token.rights.clone(),
        bot: token.bot.clone(),
        expires: token.secrets.first().and_then(|secret| secret.expires),
        created: token.created,
        created_by: token.created_by.clone(),
    }
}

fn check(token: &Account) -> Result<(), Refusal> {
    check_grants(&token.grants)?;
    Refusal::check_limit("the number of labels", token.labels.len(), limits::GRANTS)?;
    Refusal::check_limit("the number of rights", token.rights.len(), limits::GRANTS)?;
    token.labels.iter().try_for_each(|label| check_label(label))?;
    token.bot.iter().try_for_each(|bot| check_name("bot", bot))?;
    match token.rights.iter().find(|right| !rights().any(|known| known == *right)) {
        Some(right) => Err(Refusal::invalid(format!(
            "\"{right:.64}\" cannot be given as a right; these can: {}",
            rights().collect::<Vec<_>>().join(", ")
        ))),
        None => Ok(()),
    }
}

impl Perform<ListTokens> for Service {
    async fn perform(&self, _: Call<'_>, list: ListTokens) -> Result<TokenList, Refusal> {
        let (tokens, next) = self.access.tokens.page(list.cursor.as_deref(), ACCOUNTS_PER_PAGE);
        Ok(TokenList { tokens: tokens.iter().map(|token| info(token)).collect(), next })
    }
}

impl Perform<GetToken> for Service {
    async fn perform(&self, _: Call<'_>, get: GetToken) -> Result<TokenInfo, Refusal> {
        self.access.tokens.require(&get.name).map(|token| info(&token))
    }
}

impl Perform<CreateToken> for Service {
    async fn perform(&self, call: Call<'_>, create: CreateToken) -> Result<NewToken, Refusal> {
        let CreateToken { name, grants, labels, rights, bot, expires } = create;
        let mut turn = self.access.tokens.turn().await;
        check_new(&self.access.tokens, "token", &name)?;
        let expires = expires.map(|when| when.resolve(Time::now())).transpose()?;
        let (token, secret) = Secret::new(TOKEN, &name, expires);
        if !secret.is_live() {
            return Err(Refusal::invalid("expires: that time has passed"));
        }
        let account = Account::new(&name, call.caller.name(), grants);
        let account = Account { labels, rights, bot, secrets: vec![secret], ..account };
        check(&account)?;
        let info = info(&account);
        turn.put(&name, account);
        turn.commit().await.map(|()| NewToken { token, info })
    }
}

impl Perform<UpdateToken> for Service {
    async fn perform(&self, _: Call<'_>, update: UpdateToken) -> Result<TokenInfo, Refusal> {
        let mut turn = self.access.tokens.turn().await;
        let mut token = Arc::unwrap_or_clone(self.access.tokens.require(&update.name)?);
        token.grants = update.grants.unwrap_or(token.grants);
        token.labels = update.labels.unwrap_or(token.labels);
        token.rights = update.rights.unwrap_or(token.rights);
        check(&token)?;
        if token.name == Role::Admin.to_string() && token.role_on_broker() != Some(Role::Admin) {
            let message = "the token in admin.token stays an admin, so that there always is one";
            return Err(Refusal::invalid(message));
        }
        let info = info(&token);
        turn.put(&info.name, token);
        turn.commit().await.map(|()| info)
    }
}

impl Perform<RevokeToken> for Service {
    async fn perform(&self, _: Call<'_>, revoke: RevokeToken) -> Result<TokenInfo, Refusal> {
        let mut turn = self.access.tokens.turn().await;
        let token = self.access.tokens.require(&revoke.name)?;
        if is_owners(&token.name) {
            return Err(Refusal::invalid(format!(
                "to replace this token, delete {}.token in the data folder and restart the broker; \
                 in a cluster, delete it on a running follower and hand over to that node",
                token.name
            )));
        }
        if !revoke.dry_run {
            turn.delete(&token.name);
            turn.commit().await?;
        }
        Ok(info(&token))
    }
}
