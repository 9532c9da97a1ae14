//! Telling a commit that was never finished from one that was acknowledged and then damaged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use botq_protocol::NewItem;
use botq_tests::{Broker, Ledger, Setup, files_in, put_files};
use serde_json::json;

use crate::{admin, start};

const JOURNAL: &str = "store/0.jnl";
const MARK: &str = "mark";

/// A killed broker whose last three commits each added ten items.
struct Scene {
    broker: Broker,
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// The journal's length and the mark, before each of those commits and after the last.
    stages: Vec<(usize, Vec<u8>)>,
}

/// Afterwards the logs make no commit of their own for a minute.
async fn settle_logs(broker: &Broker) {
    broker.admin().await.call(botq_protocol::admin::ListLogs::default()).await.unwrap();
}

impl Scene {
    async fn new() -> Self {
        let (mut broker, ledger) = start().await;
        // From now on the journal is only as long as its content.
        broker.restart().await;
        settle_logs(&broker).await;
        let (client, mut stages) = (broker.client().await, Vec::new());
        for stage in 0..4 {
            if stage > 0 {
                ledger.add(&client, 10, 1000).await.unwrap();
            }
            let read = |name| std::fs::read(broker.data().join(name)).unwrap();
            stages.push((read(JOURNAL).len(), read(MARK)));
        }
        broker.kill();
        Self { files: files_in(broker.data()), broker, stages }
    }

    /// Puts the files back with the mark of `stage`, as a power loss can, and changes the journal.
    fn arrange(&mut self, stage: usize, change: impl FnOnce(&mut Vec<u8>)) {
        self.broker.kill();
        let mut files = self.files.clone();
        files.insert(MARK.into(), self.stages[stage].1.clone());
        change(files.get_mut(Path::new(JOURNAL)).unwrap());
        put_files(self.broker.data(), &files);
    }

    async fn assert_refused(&mut self, file: &str) {
        let before = files_in(self.broker.data());
        let refusal = self.broker.try_restart().await.expect_err("it started");
        refusal.failed(8, file).failed(8, "botq admin salvage");
        admin(&self.broker, "verify data").await.failed(8, file);
        assert!(before == files_in(self.broker.data()), "the evidence was changed");
    }
}

/// Ways to spoil the commit from `start` to `end`: cut, with a hole, with a changed byte, and with a
/// changed count of rows.
fn spoil(way: usize, journal: &mut Vec<u8>, start: usize, end: usize) {
    match way {
        0 => journal.truncate(end - 1),
        1 => journal[start..start + 4096].fill(0),
        2 => journal[(start + end) / 2] ^= 1,
        _ => journal[start + 1] ^= 1,
    }
}

#[tokio::test]
async fn a_torn_commit_is_trimmed_unless_it_was_acknowledged() {
    let mut scene = Scene::new().await;
    let (start, end) = (scene.stages[2].0, scene.stages[3].0);
    for way in 0..4 {
        scene.arrange(3, |journal| spoil(way, journal, start, end));
        scene.assert_refused(JOURNAL).await;

        scene.arrange(2, |journal| spoil(way, journal, start, end));
        admin(&scene.broker, "verify data").await.succeeded();
        scene.broker.restart().await;
        scene.broker.client().await.add(Ledger::QUEUE, NewItem::new("1")).await.unwrap();
        scene.broker.restart().await;
        assert_eq!(scene.broker.queue(Ledger::QUEUE).await.counts.pending, 21);
    }
}

#[tokio::test]
async fn a_later_commit_shows_damage_that_is_past_the_mark() {
    let mut scene = Scene::new().await;
    let (start, end) = (scene.stages[1].0, scene.stages[2].0);
    for way in 1..4 {
        scene.arrange(0, |journal| spoil(way, journal, start, end));
        scene.assert_refused(JOURNAL).await;
    }
}

#[tokio::test]
async fn whole_commits_that_are_gone_and_changed_sequence_numbers_are_damage() {
    let mut scene = Scene::new().await;
    let (start, end) = (scene.stages[1].0, scene.stages[2].0);
    scene.arrange(3, |journal| journal.truncate(end));
    scene.assert_refused(JOURNAL).await;
    scene.arrange(3, |journal| drop(journal.drain(start..end)));
    scene.assert_refused(JOURNAL).await;
    for (byte, change) in [(5, 1), (5, u8::MAX), (12, 1)] {
        scene.arrange(3, |journal| {
            journal[start + byte] = journal[start + byte].wrapping_add(change)
        });
        scene.assert_refused(JOURNAL).await;
    }
}

#[tokio::test]
async fn either_of_two_journals_is_missed_by_name() {
    let mut scene = Scene::new().await;
    let (data, boundary) = (scene.broker.data().to_owned(), scene.stages[1].0);
    let later = scene.files[Path::new(JOURNAL)][boundary..].to_vec();
    for missing in ["0.jnl", "1.jnl"] {
        scene.arrange(3, |journal| journal.truncate(boundary));
        std::fs::write(data.join("store/1.jnl"), &later).unwrap();
        admin(&scene.broker, "verify data").await.succeeded();
        std::fs::remove_file(data.join("store").join(missing)).unwrap();
        scene.assert_refused(missing).await;
    }
}

#[tokio::test]
async fn a_missing_store_is_not_taken_for_a_new_one() {
    let mut scene = Scene::new().await;
    std::fs::remove_dir_all(scene.broker.data().join("store")).unwrap();
    scene.assert_refused("store is missing").await;
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let mut scene = Scene::new().await;
    std::fs::write(scene.broker.data().join("format"), "botq data folder, format 2\r\n").unwrap();
    let message = "has format 2, but this release of botq reads only format 1";
    scene.broker.try_restart().await.expect_err("it started").failed(3, message);
    for verb in ["verify", "compact", "salvage new"] {
        admin(&scene.broker, &format!("{verb} --data data")).await.failed(3, message);
    }
}

#[tokio::test]
async fn salvage_keeps_the_commits_around_a_damaged_one_and_reuses_no_id() {
    let mut scene = Scene::new().await;
    let (start, end) = (scene.stages[1].0, scene.stages[2].0);
    scene.arrange(3, |journal| spoil(2, journal, start, end));
    let before = files_in(scene.broker.data());
    let told = admin(&scene.broker, "salvage told --data data").await.succeeded().stdout;
    assert!(told.contains("0.jnl is damaged") && told.contains("earlier: 11-20"), "{told}");
    let report = admin(&scene.broker, "salvage new --data data --json").await.succeeded().json();
    assert!(told.contains("whole queues") && report["queues_may_be_missing"] == true, "{told}");
    assert_eq!(report["lost_commits"], 1);
    assert_eq!(report["losses"][0]["missing_ids"], json!([[11, 20]]));
    assert!(before == files_in(scene.broker.data()), "the evidence was changed");

    let saved = Setup::default().data(scene.broker.home().path().join("new")).start().await;
    assert_eq!(saved.bot_token(), scene.broker.bot_token());
    assert_eq!(saved.queue(Ledger::QUEUE).await.counts.pending, 20);
    let added = saved.client().await.add(Ledger::QUEUE, NewItem::new("1")).await.unwrap();
    assert!(added.id() == report["next_id"].as_u64() && added.id() > Some(30), "{added:?}");
}

#[tokio::test]
async fn a_journal_in_an_items_data_is_not_taken_for_commits() {
    let (mut other, _) = start().await;
    other.restart().await;
    for number in 0..12 {
        other.create_queue(&format!("foreign-{number}"), json!({})).await;
    }
    let foreign = std::fs::read(other.data().join(JOURNAL)).unwrap();

    let mut scene = Scene::new().await;
    let start = scene.stages[3].0;
    let data = [&foreign[..], &scene.files[Path::new(JOURNAL)], &[b'x'; 100]].concat();
    scene.broker.restart().await;
    settle_logs(&scene.broker).await;
    scene.broker.client().await.add(Ledger::QUEUE, NewItem::new(data)).await.unwrap();
    scene.broker.kill();
    scene.files = files_in(scene.broker.data());
    let end = scene.files[Path::new(JOURNAL)].len();
    scene.stages.push((end, scene.files[Path::new(MARK)].clone()));

    scene.arrange(4, |journal| spoil(3, journal, start, end));
    let report = admin(&scene.broker, "salvage new --data data --json").await.succeeded().json();
    assert_eq!((&report["saved"]["queues"], &report["lost_commits"]), (&json!(1), &json!(1)));

    scene.arrange(3, |journal| spoil(0, journal, start, end));
    scene.broker.restart().await;
    assert_eq!(scene.broker.queue(Ledger::QUEUE).await.counts.pending, 30);

    // Nor does another store's mark make this store's commits look foreign.
    scene.arrange(4, |_| ());
    std::fs::copy(other.data().join(MARK), scene.broker.data().join(MARK)).unwrap();
    scene.assert_refused("mark is damaged: it belongs to another store").await;
}

#[tokio::test]
async fn only_the_last_journal_can_end_in_a_torn_commit() {
    let mut scene = Scene::new().await;
    let boundary = scene.stages[1].0;
    let later = scene.files[Path::new(JOURNAL)][boundary..].to_vec();
    scene.arrange(3, |journal| journal.truncate(boundary + 100));
    std::fs::write(scene.broker.data().join("store/1.jnl"), later).unwrap();
    scene.assert_refused(JOURNAL).await;
}
