use botq_protocol::admin::*;
use botq_protocol::*;
use serde_json::json;

use crate::office::{Office, fail, ids, plain};

#[tokio::test]
async fn statistics_tell_what_happened_and_outlive_a_crash() {
    let mut office = Office::open(json!({})).await;
    assert_eq!(office.statistics().await.seconds_to_clear, Some(0.0));
    office.add(plain()).await;
    assert_eq!(office.statistics().await.seconds_to_clear, None);
    let slow = office.lock(1).await;
    let end = |id| match id {
        2..=4 => fail(&format!("trace\nno invoice {}", 10_000 + id)),
        5 => fail("closed"),
        6 => Action::Complete(Completion { kind: CompletionKind::Warning, ..Default::default() }),
        _ => Action::complete(),
    };
    office.run(9, |_| plain(), end).await;
    office.act(ResolveItems::default(), ids([2])).await;
    office.act(RetryItems::default(), ids([3])).await;
    office.act(DeleteItems::default(), ids([7])).await;
    tokio::time::sleep(Span(50).into()).await;
    assert!(office.statistics().await.held_seconds >= 0.05);
    office.broker.restart().await;
    assert!(office.statistics().await.held_seconds >= 0.05);
    office.admin.release(slow.token).await.unwrap();

    for _ in 0..2 {
        let found = office.statistics().await;
        let totals = json!({
            "added": 10, "completed": 5, "warnings": 1, "resolved": 1, "failed": 4, "dropped": 0,
            "cancelled": 0, "retried": 1, "deleted": 1, "erased": 0, "failures": 4, "locks": 10,
            "worked": found.totals.worked,
        });
        assert_eq!(office.api.get("/v1/queues/q/stats?period=day").await["totals"], totals);
        let locks = Vec::from_iter(found.work.iter().map(|(name, time)| (&**name, time.count)));
        assert_eq!(locks, [("business", 4), ("ok", 4), ("released", 1), ("warning", 1)]);
        let held = &office.item(1).await.history[1];
        assert_eq!(
            found.work["released"].p99_seconds,
            held.ended.unwrap().since(held.at).as_seconds()
        );
        let groups = Vec::from_iter(found.failures.iter().map(|it| (&*it.reason, it.count)));
        assert_eq!(groups, [("no invoice #", 3), ("closed", 1)]);
        assert_eq!(found.course.iter().map(|point| point.totals.added).sum::<u64>(), 10);
        assert_eq!(found.course.last().unwrap().counts, found.counts);
        assert!(found.held_seconds == 0.0 && found.oldest_pending_seconds >= 0.05, "{found:?}");
        assert!(
            found.per_minute.completed > 0.0 && found.seconds_to_clear > Some(0.0),
            "{found:?}"
        );
        office.broker.restart().await;
    }
}
