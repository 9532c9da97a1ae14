//! Answers kept so that an operation outside any queue takes effect once, however often it is sent.
//! Look one up and write it under the same [`Turn`](super::shelf::Turn) as its effect.

use botq_engine::RequestId;
use botq_protocol::{Code, Refusal, Span, Time};
use botq_store::{Documents, Write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Service;
use crate::actors::commit;

/// Named by day and request.
const RECEIPTS: Documents<Receipt> = Documents::new("receipt");
/// Besides today's, which leaves a day to spare for a clock that is set forward.
const DAYS_KEPT: i64 = 2;
const RECEIPTS_PER_SWEEP: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Receipt {
    fingerprint: u64,
    answer: Value,
}

fn today() -> i64 {
    Time::now().0 / Span::days(1).0 as i64
}

/// With the request's fingerprint.
fn name(request: RequestId, day: i64) -> Option<(String, u64)> {
    let (sender, number, fingerprint) = match request {
        RequestId::Anonymous => return None,
        RequestId::Numbered { client, number, .. } => (client, number, 0),
        RequestId::Keyed { key, fingerprint } => (key, 0, fingerprint),
    };
    Some((format!("{day:08}/{:x}/{number}", u128::from_be_bytes(sender)), fingerprint))
}

pub fn receipt(request: RequestId, answer: &impl Serialize) -> Option<Write> {
    let (name, fingerprint) = name(request, today())?;
    let answer = serde_json::to_value(answer).expect("replies are plain data");
    Some(RECEIPTS.put(&name, &Receipt { fingerprint, answer }))
}

impl Service {
    pub(super) fn first_answer<T: DeserializeOwned>(
        &self,
        request: RequestId,
    ) -> Result<Option<T>, Refusal> {
        let (disk, today) = (self.store.disk(), today());
        for (name, fingerprint) in (today - DAYS_KEPT..=today).filter_map(|day| name(request, day))
        {
            let Some(receipt) = RECEIPTS.get(&*disk, &name)? else { continue };
            let answer = T::deserialize(receipt.answer).ok();
            return answer.filter(|_| receipt.fingerprint == fingerprint).map(Some).ok_or_else(
                || {
                    let message =
                        "this Idempotency-Key was used for another request; use a new one";
                    Refusal::new(Code::Conflict, message)
                },
            );
        }
        Ok(None)
    }

    pub(super) async fn sweep_receipts(&self) -> Result<(), Refusal> {
        loop {
            let first_kept = format!("{:08}", today() - DAYS_KEPT);
            let old = self.read(move |disk| {
                let names = RECEIPTS.after(&*disk, "").map(|row| row.map(|(name, _)| name));
                let old = names.take_while(|name| !matches!(name, Ok(name) if *name >= first_kept));
                old.take(RECEIPTS_PER_SWEEP).map(|name| Ok(RECEIPTS.delete(&name?))).collect()
            });
            let deletions: Vec<Write> = old.await?;
            if deletions.is_empty() {
                return Ok(());
            }
            commit(self.store.committer(), deletions).await?;
        }
    }
}
