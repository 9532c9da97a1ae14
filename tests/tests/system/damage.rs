//! Every kind of file in a data folder is changed, cut and removed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use botq_client::Error;
use botq_protocol::{Code, Lock, NewItem, Span};
use botq_tests::{
    Broker, Ledger, Setup, count, eventually, files_in, put_files, seeded, serial_of,
};
use rand::Rng;
use serde_json::{Value, json};

/// Of the items, whose serial numbers are their ids, these are pending and the rest completed.
const PENDING: Range<u64> = 601..2501;

/// A killed broker with rows in tables, a blob file and a journal.
struct Sample {
    broker: Broker,
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// The files that hold acknowledged data, or are needed to find it.
    targets: Vec<PathBuf>,
}

impl Sample {
    async fn new() -> Self {
        let (mut broker, ledger) = (Broker::start().await, Ledger::default());
        broker.create_queue(Ledger::QUEUE, json!({})).await;
        let client = broker.client().await;
        for _ in 0..40 {
            ledger.add(&client, 25, 16).await.unwrap();
            ledger.work(&client, 15, Span::ZERO).await.unwrap();
        }
        for _ in 0..15 {
            ledger.add(&client, 100, 6_000).await.unwrap();
        }
        let tree = broker.data().join("store/keyspaces/1");
        let list_in_use = |tree: &Path| {
            tree.join(format!("v{}", std::fs::read(tree.join("current")).unwrap()[0]))
        };
        let is_flushed = async || list_in_use(&tree) != tree.join("v0");
        eventually("a memtable is flushed", is_flushed).await;
        // A start trims the journal to its content, and clears away files that are out of use.
        broker.restart().await;
        broker.terminate().await.succeeded();
        let lists = [list_in_use(&tree), list_in_use(&tree.with_file_name("0"))];

        let files = files_in(broker.data());
        let matters = |name: &&PathBuf| match name.file_name().unwrap().to_str().unwrap() {
            "lock" | "admin.token" | "bot.token" => false,
            "version" => true,
            log if log.ends_with(".csv") => false,
            // A kill can leave one behind.
            temporary if temporary.starts_with(".tmp") => false,
            last => !last.starts_with('v') || lists.contains(&broker.data().join(name)),
        };
        let targets: Vec<_> = files.keys().filter(matters).cloned().collect();
        assert!(targets.len() >= 11, "{targets:?}");
        Self { broker, files, targets }
    }

    /// Gives the file this content, or none. The broker must not hide it.
    async fn damage(&mut self, file: &Path, content: Option<Vec<u8>>) -> &'static str {
        self.broker.kill();
        let mut files = self.files.clone();
        match content {
            Some(content) => files.insert(file.into(), content),
            None => files.remove(file),
        };
        put_files(self.broker.data(), &files);
        let name = self.broker.data().join(file).to_string_lossy().into_owned();
        let data = self.broker.data().to_string_lossy().into_owned();
        let verified = self.broker.run(["admin", "verify", &data]).await;
        assert!(
            verified.status.success() || verified.stderr.contains(&name),
            "{name}: {verified:#?}"
        );
        if let Err(refusal) = self.broker.try_restart().await {
            assert!(
                refusal.stderr.contains(&name) && !verified.status.success(),
                "{name}: {refusal:#?}"
            );
            // Damage within a table is met only once the store is open, which renews the mark.
            let (after, is_early) =
                (files_in(self.broker.data()), refusal.stderr.contains("Nothing"));
            let is_kept =
                if is_early { after == files } else { after.get(file) == files.get(file) };
            assert!(is_kept, "the evidence was changed");
            return "refused at the start";
        }
        match lock_all(&self.broker).await {
            Err(error) => {
                assert!(error.code() == Some(Code::StorageFault) && !verified.status.success());
                assert!(error.to_string().contains(&name), "{name}: {error}");
                "found on reading"
            }
            Ok(ids) => {
                assert!(ids.into_iter().eq(PENDING), "{name}: items are lost");
                assert_eq!(self.broker.queue(Ledger::QUEUE).await.counts.total(), PENDING.end - 1);
                if verified.status.success() { "changed no data" } else { "found by verify alone" }
            }
        }
    }

    /// The salvaged folder starts, and has every pending item but those that it owns up to.
    async fn salvage(&mut self) -> Value {
        self.broker.kill();
        let new = tempfile::tempdir().unwrap();
        let arguments =
            ["admin", "salvage", "--data", "data", "--json", new.path().to_str().unwrap()];
        let report = self.broker.run(arguments).await.succeeded().json();
        let saved = Setup::default().data(new.path()).start().await;
        let ids = lock_all(&saved).await.unwrap();
        let loss = &report["losses"][0];
        let missing: Vec<(u64, u64)> =
            serde_json::from_value(loss["missing_ids"].clone()).unwrap_or_default();
        let is_told = |id| {
            missing.iter().any(|&(first, last)| (first..=last).contains(&id))
                || report["lost_commits"] != 0
                    && loss["last_known_id"].as_u64().is_some_and(|last| last < id)
        };
        assert!(PENDING.into_iter().all(|id| ids.contains(&id) != is_told(id)), "{report}");
        let added = saved.client().await.add(Ledger::QUEUE, NewItem::new("1")).await.unwrap();
        assert!(added.id() >= Some(PENDING.end), "{added:?}");
        report
    }
}

async fn lock_all(broker: &Broker) -> Result<BTreeSet<u64>, Error> {
    let (client, mut ids) = (broker.client().await, BTreeSet::new());
    loop {
        let items = client.lock(Lock::new(Ledger::QUEUE).max(1000)).await?.items;
        if items.is_empty() {
            return Ok(ids);
        }
        for item in items {
            assert!(serial_of(&item.data) == item.id && ids.insert(item.id), "item {}", item.id);
        }
    }
}

#[tokio::test]
async fn a_changed_byte_is_never_silent() {
    let (mut sample, mut random) = (Sample::new().await, seeded());
    let mut outcomes = BTreeMap::<_, u32>::new();
    // The large files have the most kinds of bytes.
    let is_large = |file: &&PathBuf| sample.files[*file].len() > 10_000;
    let large: Vec<_> = sample.targets.iter().filter(is_large).cloned().collect();
    let turns = [&sample.targets[..], &large, &large, &large].concat();
    for file in turns.iter().cycle().take(count("BOTQ_DAMAGES", 20) as usize) {
        let mut content = sample.files[file].clone();
        // Both ends are mostly structure, and the middle mostly data.
        let (length, near) = (content.len(), content.len().min(2000));
        let places = [0..length, 0..length, 0..near, length - near..length];
        let place = places[random.random_range(0..places.len())].clone();
        let at = random.random_range(place);
        content[at] ^= random.random_range(1..=u8::MAX);
        println!("byte {at} of {}", file.display());
        *outcomes.entry(sample.damage(file, Some(content)).await).or_default() += 1;
    }
    println!("{outcomes:?}");
}

#[tokio::test]
async fn a_cut_or_missing_file_stops_the_start_and_salvage_tells_what_is_lost() {
    let mut sample = Sample::new().await;
    for file in sample.targets.clone() {
        let half = sample.files[&file][..sample.files[&file].len() / 2].to_vec();
        for content in [Some(half), None] {
            assert_eq!(sample.damage(&file, content).await, "refused at the start", "{file:?}");
        }
        let report = sample.salvage().await;
        // The journal has all that was flushed, so only its own loss costs anything.
        let is_journal = file.extension().is_some();
        assert_eq!(report["losses"] != json!([]), is_journal, "{file:?}: {report}");
    }
}

#[tokio::test]
async fn a_changed_blob_is_found_on_reading_and_costs_only_its_items() {
    let mut sample = Sample::new().await;
    let (blobs, journal) = (Path::new("store/keyspaces/1/blobs/0"), Path::new("store/0.jnl"));
    let mut content = sample.files[blobs].clone();
    content[4_000_000] ^= 1;
    assert_eq!(sample.damage(blobs, Some(content.clone())).await, "found on reading");

    // Without the journal there is no second copy.
    sample.files.insert(blobs.into(), content);
    sample.damage(journal, None).await;
    let report = sample.salvage().await;
    // One pack holds twelve of these items.
    let first_run = &report["losses"][0]["missing_ids"][0];
    assert!(first_run[1].as_u64().unwrap() - first_run[0].as_u64().unwrap() < 12, "{report}");
}

#[tokio::test]
async fn changed_links_from_a_table_to_blob_files_stop_the_start() {
    let mut sample = Sample::new().await;
    let table = Path::new("store/keyspaces/1/tables/0");
    let sound = sample.files[table].clone();
    // In the table of contents, a section's place, length and length of name come before its name.
    let name = sound.windows(17).rposition(|word| word == b"linked_blob_files").unwrap();
    let links = u64::from_le_bytes(*sound[name - 18..].first_chunk().unwrap()) as usize;
    // The number of links, a blob file's number, and a count that only the file's checksum covers.
    for (byte, problem) in [(3, "changed links"), (4, "changed links"), (12, "checksum")] {
        let mut content = sound.clone();
        content[links + byte] ^= 0x40;
        assert_eq!(sample.damage(table, Some(content)).await, "refused at the start");
        sample.broker.run(["admin", "verify", "data"]).await.failed(8, problem);
    }
}

#[tokio::test]
async fn a_changed_last_commit_is_damage_even_if_the_tables_have_it() {
    let (mut broker, ledger) = (Broker::start().await, Ledger::default());
    broker.create_queue(Ledger::QUEUE, json!({})).await;
    broker.restart().await;
    let (client, journal) = (broker.client().await, broker.data().join("store/0.jnl"));
    // The add that takes the memtable past 8 MiB is the last.
    for _ in 0..6 {
        ledger.add(&client, 100, 15_000).await.unwrap();
    }
    let current = broker.data().join("store/keyspaces/1/current");
    eventually("it is flushed", async || std::fs::read(&current).unwrap()[0] > 0).await;
    broker.kill();
    let mut content = std::fs::read(&journal).unwrap();
    let at = content.len() - 20;
    content[at] ^= 1;
    std::fs::write(&journal, content).unwrap();
    broker.run(["admin", "verify", "data"]).await.failed(8, "0.jnl");
    broker.try_restart().await.expect_err("it started").failed(8, "0.jnl");
    let report = broker.run(["admin", "salvage", "new", "--data", "data", "--json"]).await;
    assert_eq!(report.succeeded().json()["lost_commits"], 0);
}
