//! Stored rows. An input is a backup file, or a list of damages to the rows of a real queue. The rows
//! are recovered and read. That may end in a fault, but not in a panic, a hang or a huge allocation.
#![no_main]

use std::io::Read;
use std::sync::{Arc, LazyLock};

use botq_engine::{Fault, Now, Trail, history, ids_of};
use botq_fuzz::{sample, sow, take, take_number};
use botq_protocol::admin::Period;
use botq_store::backup::{Backup, Cursor};
use botq_store::batches::{self, StoredFile};
use botq_store::catalog;
use botq_store::{Budget, Chronicle, Disk, MemoryDisk, Reader, Slice, Write};

type Rows = Vec<(Slice, Slice)>;

static SAMPLE: LazyLock<(Rows, Now)> = LazyLock::new(|| {
    let rig = sample::queue();
    rig.disk.commit([catalog::put_last_queue(8)]);
    rig.disk.commit(catalog::delete_queue(8));
    let rows = rig.disk.rows(Slice::from([0])..Slice::from([0xff]));
    (rows.collect::<Result<_, _>>().expect("sound rows"), rig.now)
});

/// A backup, and each row replaced by itself.
fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let (disk, mut backup, mut next) = (disk_of(SAMPLE.0.clone()), vec![], Some(Cursor::default()));
    while let Some(cursor) = next {
        let part;
        (part, next) = cursor.read(&*disk).expect("sound rows");
        backup.extend(part);
    }
    assert_eq!(read_backup(&backup).as_ref(), Some(&SAMPLE.0));
    let rows = (0..).zip(&SAMPLE.0);
    rows.map(|(row, (_, value))| [&[row, 0, 0, 0, 0xff, 0xff], &value[..]].concat()).chain([backup])
}

libfuzzer_sys::fuzz_target!(init: sow("records", seeds()), |input: &[u8]| {
    // The full page takes most of the time to read, so three inputs in four pass over it.
    let first_page = u64::from(!input.len().is_multiple_of(4));
    let (mut input, (mut rows, now)) = (input, SAMPLE.clone());
    if input.starts_with(b"botq") {
        let Some(restored) = read_backup(input) else { return };
        rows = restored;
    } else {
        while !input.is_empty() && !rows.is_empty() {
            damage(&mut rows, &mut input);
        }
    }
    let is_sound = rows == SAMPLE.0;
    let outcome = read_all(disk_of(rows), first_page, now);
    assert!(outcome.is_ok() || !is_sound, "{outcome:?}");
});

fn disk_of(rows: Rows) -> Arc<dyn Disk> {
    let disk = MemoryDisk::default();
    disk.commit(rows.into_iter().map(|(key, value)| Write::put(key, value)));
    Arc::new(disk)
}

fn read_backup(bytes: &[u8]) -> Option<Rows> {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, bytes).expect("room for it");
    let (mut backup, mut rows) = (Backup::open(file.path()).ok()?, Rows::new());
    loop {
        match backup.next_rows().ok()? {
            part if part.is_empty() => return Some(rows),
            part => rows.extend(part),
        }
    }
}

/// A damage is a row, a kind, a place, a length and as many bytes.
fn damage(rows: &mut Rows, input: &mut &[u8]) {
    let [row, kind, place, length] = [1, 1, 2, 2].map(|width| take_number(input, width));
    let (row, bytes) = (row % rows.len(), take(input, length));
    let splice = |old: &Slice, removed: usize| {
        let (before, after) = old.split_at(place % (old.len() + 1));
        Slice::from([before, bytes, after.get(removed..).unwrap_or_default()].concat())
    };
    let (key, value) = rows[row].clone();
    match kind % 7 {
        0 => rows[row].1 = splice(&value, usize::MAX),
        1 => rows[row].1 = splice(&value, bytes.len()),
        2 => rows[row].1 = splice(&value, 1),
        3 => rows[row].0 = splice(&key, bytes.len()),
        4 => rows[row].0 = splice(&key, usize::MAX),
        5 => rows.push((splice(&key, bytes.len()), value)),
        _ => drop(rows.remove(row)),
    }
}

fn read_all(disk: Arc<dyn Disk>, first_page: u64, now: Now) -> Result<(), Fault> {
    catalog::last_queue(&*disk)?;
    Chronicle::Events.read(&*disk, 0..u64::MAX).try_for_each(|event| event.map(drop))?;
    batches::unfinished_imports(&*disk)?;
    for purge in catalog::unfinished_purges(&*disk)? {
        purge.step(&*disk)?;
    }
    for queue in botq_store::recover_queues(&disk, &Budget::new(1 << 20), now, || [0; 32])? {
        queue.next_wake(now);
        queue.next_due();
        for &period in Period::ALL {
            queue.statistics(period, now);
        }
        for (batch, _) in queue.batches_from(0) {
            queue.batch_info(batch, now).expect("it is listed");
        }
        if let Ok(import) = queue.import(1) {
            // A file that cannot be read is no reason to leave the items unread.
            let _ = StoredFile::new(disk.clone(), queue.number(), import).read_to_end(&mut vec![]);
        }
        let mut reader = Reader::new(disk.clone(), queue.number());
        for (page, _) in queue.pages_from(first_page) {
            read_page(&mut reader, page, now)?;
        }
    }
    Ok(())
}

fn read_page(reader: &mut Reader, number: u64, now: Now) -> Result<(), Fault> {
    let page = reader.page(number)?;
    reader.any_data(number, |_| false)?;
    let slots = ids_of(number).zip(page.items()).zip(page.histories()?);
    // The full page's items are all alike.
    for ((id, item), changes) in slots.take(12) {
        let Some(item) = item else { continue };
        Trail::of(item, &changes, now.wall);
        history::describe(history::shorten(changes.clone()));
        history::describe(changes);
        for blob in [item.body, item.original_body].into_iter().chain(item.notes().result) {
            reader.blob(id, blob)?;
        }
    }
    Ok(())
}
