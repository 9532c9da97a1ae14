use botq_protocol::State::*;
use botq_protocol::*;
use botq_tests::eventually;
use serde_json::json;

use crate::office::{Office, fail, plain, visit_files};

#[tokio::test]
async fn each_setting_deletes_its_own_states_for_good_and_totals_stay() {
    let mut office = Office::open(json!({"on_expiry": "review"})).await;
    for &state in State::ALL {
        office.add_in(state).await;
    }
    let before = office.statistics().await;
    office.set(json!({"keep_completed": "1h", "keep_failed": "1h"})).await;
    let mut left = before.counts;
    for (settings, states) in [
        (json!({"keep_completed": "1ms"}), &[Completed][..]),
        (json!({"keep_failed": "1ms"}), &[Dropped, Cancelled]),
        (json!({"keep_failed_covers_unresolved": true}), &[Failed]),
    ] {
        assert_eq!(office.counts().await, left);
        office.set(settings).await;
        states.iter().for_each(|&state| left[state] = 0);
        eventually("they are deleted", async || office.counts().await == left).await;
    }
    office.set(json!({"keep_completed": null, "keep_failed": null})).await;
    office.broker.restart().await;
    let after = office.statistics().await;
    assert_eq!((after.counts, after.totals), (left, admin::Totals { deleted: 4, ..before.totals }));
    assert!(!office.has(8).await);
    assert_eq!(office.add(plain()).await, 9);
}

#[tokio::test]
async fn pages_that_were_finished_before_a_restart_go_and_free_their_keys() {
    let mut office = Office::open(json!({})).await;
    let keyed = |n: u64| NewItem::new(n.to_string()).key(n.to_string());
    office.run(3000, keyed, |id| if id == 700 { fail("no") } else { Action::complete() }).await;
    office.broker.restart().await;
    assert_eq!(office.add(keyed(5)).await, 6);
    office.set(json!({"keep_completed": "1ms"})).await;
    eventually("they are deleted", async || office.counts().await.total() == 1).await;
    assert_eq!(office.add(keyed(5)).await, 3001);
    office.broker.restart().await;
    assert_eq!(office.item(700).await.data_bytes().unwrap(), "699");
    assert_eq!((office.counts().await.total(), office.has(699).await), (2, false));
}

/// Bytes that compress no better than most data.
fn noise(seed: u64, size: usize) -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let states = std::iter::successors(Some(seed), next).skip(1);
    states.flat_map(|state| ((state >> 32) as u32).to_le_bytes()).take(size).collect()
}

/// `BOTQ_FULL_SIZE=1` passes ten million small items instead of a few large ones.
#[tokio::test]
async fn disk_use_levels_off_around_items_that_stay() {
    const ROUNDS: usize = 6;
    let is_full = std::env::var_os("BOTQ_FULL_SIZE").is_some();
    let (items, size) = if is_full { (1_700_000, 256) } else { (10_000, 10_000) };
    let mut office = Office::open(json!({"keep_completed": "1ms"})).await;
    office.add_failed(NewItem::new("1")).await;
    office.add(NewItem::new("2").defer(Span::days(365))).await;
    let bodies = Vec::from_iter((0..512).map(|seed| bytes::Bytes::from(noise(seed, size))));
    let mut sizes = Vec::new();
    for round in 0..ROUNDS {
        let item = |n| NewItem::new(bodies[n as usize % 512].clone()).key(format!("{round}-{n}"));
        office.run(items, item, |_| Action::complete()).await;
        eventually("they are deleted", async || office.counts().await.total() == 2).await;
        let mut bytes = 0;
        visit_files(office.broker.data(), &mut |file| {
            bytes += file.metadata().map_or(0, |it| it.len())
        });
        sizes.push(bytes >> 20);
    }
    println!("MiB on disk after each round: {sizes:?}");
    let passed = (ROUNDS as u64 * items * size as u64) >> 20;
    let (early, late) = sizes.split_at(ROUNDS / 2);
    let growth = late.iter().min().unwrap().saturating_sub(*early.iter().max().unwrap());
    assert!(
        growth < passed / 20 && late.iter().min() < Some(&(passed * 2 / 3)),
        "{sizes:?} of {passed}"
    );

    office.broker.restart().await;
    assert_eq!(office.statistics().await.totals.completed, ROUNDS as u64 * items);
    assert_eq!((office.item(1).await.state, office.item(2).await.state), (Failed, Deferred));
    assert_eq!(office.item(2).await.data_bytes().unwrap(), "2");
}
