//! Hashing passwords, which takes 19 MiB and tens of milliseconds, away from all other work.

use std::sync::Arc;

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use botq_protocol::{Code, Refusal, limits};
use tokio::sync::Semaphore;

use crate::actors::stopping;

const AT_ONCE: usize = 2;
const WAITING: usize = 64;
const FEWEST_LETTERS: usize = 8;

pub struct Passwords {
    turns: Arc<Semaphore>,
    line: Semaphore,
}

impl Default for Passwords {
    fn default() -> Self {
        Self { turns: Arc::new(Semaphore::new(AT_ONCE)), line: Semaphore::new(WAITING) }
    }
}

impl Passwords {
    pub async fn hash(&self, password: &str) -> Result<String, Refusal> {
        if password.chars().count() < FEWEST_LETTERS {
            let message = format!("choose a password of at least {FEWEST_LETTERS} characters");
            return Err(Refusal::invalid(message));
        }
        let hash = self.run(password, |password| Argon2::default().hash_password(password)).await?;
        let failed = |why: argon2::password_hash::Error| {
            Refusal::new(Code::Unavailable, format!("cannot hash a password: {why}"))
        };
        Ok(hash.map_err(failed)?.to_string())
    }

    /// Takes as long without a hash, so that the time does not tell whether a user exists.
    pub async fn verify(&self, password: &str, hash: Option<String>) -> Result<bool, Refusal> {
        let verify = |password: &[u8]| match hash {
            Some(hash) => Argon2::default().verify_password(password, hash.as_str()).is_ok(),
            None => {
                let _ = std::hint::black_box(Argon2::default().hash_password(password));
                false
            }
        };
        self.run(password, verify).await
    }

    async fn run<T: Send + 'static>(
        &self,
        password: &str,
        work: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        Refusal::check_limit(
            "the password's size in bytes",
            password.len(),
            limits::PASSWORD_BYTES,
        )?;
        let _place = self.line.try_acquire().map_err(|_| {
            Refusal::new(Code::Unavailable, "too many passwords are being checked; try again soon")
        })?;
        let turn = self.turns.clone().acquire_owned().await.map_err(|_| stopping())?;
        let password = password.to_owned();
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(password.as_bytes())
        });
        working.await.map_err(|_| stopping())
    }
}
