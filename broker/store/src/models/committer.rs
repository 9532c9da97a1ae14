//! The committer and its watchdog, over a disk in memory that notes what is done to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use botq_engine::Fault;
use loom::sync::Mutex;
use loom::thread::{self, JoinHandle};

use super::channel::TIMEOUTS;
use super::check;
use crate::committer::{Ending, Medium};
use crate::space::Gauge;
use crate::{Committer, Disk, MemoryDisk, Slice, Write};

/// Each piece of work is one byte, which is its row's key.
#[derive(Default, Clone)]
struct Seen {
    synced: Vec<u8>,
    /// How many of them the mark vouches for.
    marked: usize,
    is_mark_synced: bool,
    /// Whether each was acknowledged or refused.
    answers: Vec<(u8, bool)>,
}

struct Notebook {
    seen: Arc<Mutex<Seen>>,
    /// The commit with this work in it fails.
    bad_work: Option<u8>,
    given: usize,
}

impl Medium for Notebook {
    fn commits(&self) -> u64 {
        0
    }

    fn write_synced(&mut self, writes: &mut Vec<Write>) -> Result<(), Fault> {
        let work: Vec<u8> = writes.iter().map(|write| write.key[0]).collect();
        self.given += work.len();
        let mut seen = self.seen.lock().unwrap();
        if self.bad_work.is_some_and(|bad| work.contains(&bad)) {
            return Err(Fault("the disk failed".into()));
        }
        seen.synced.extend(work);
        Ok(())
    }

    fn write_mark(&mut self) -> Result<(), Fault> {
        let mut seen = self.seen.lock().unwrap();
        assert_eq!(self.given, seen.synced.len(), "the mark is ahead of the disk");
        seen.marked = self.given;
        Ok(())
    }

    fn sync_mark(&mut self) -> std::io::Result<()> {
        self.write_mark().unwrap();
        self.seen.lock().unwrap().is_mark_synced = true;
        Ok(())
    }

    fn snapshot(&self) -> Arc<dyn Disk> {
        let disk = MemoryDisk::default();
        disk.commit(self.seen.lock().unwrap().synced.iter().map(|&work| row(work)));
        Arc::new(disk)
    }
}

fn row(work: u8) -> Write {
    Write::put(Slice::from([work]), Slice::from([]))
}

#[derive(Clone)]
struct Scene {
    committer: Committer,
    seen: Arc<Mutex<Seen>>,
}

impl Scene {
    /// The watchdog looks `ticks` times, and takes any commit that it finds for a hung one.
    fn start(bad_work: Option<u8>, ticks: u32) -> (Self, JoinHandle<Ending>) {
        TIMEOUTS.set(ticks);
        let seen = Arc::new(Mutex::new(Seen::default()));
        let notebook = Notebook { seen: seen.clone(), bad_work, given: 0 };
        let gauge = Arc::new(Gauge::new("".into(), None));
        let (committer, watchdog) = Committer::start(notebook, gauge, Duration::ZERO).unwrap();
        (Self { committer, seen }, watchdog)
    }

    /// Checks what must hold of every answer, at the moment when it is given.
    fn commit(&self, work: u8) {
        let Self { committer, seen } = self.clone();
        self.committer.commit(vec![row(work)], move |outcome| {
            assert!(outcome.is_ok() || committer.fault().is_some(), "health hides a refusal");
            let mut seen = seen.lock().unwrap();
            if outcome.is_ok() {
                assert!(seen.synced[..seen.marked].contains(&work), "acknowledged too soon");
                assert!(seen.answers.iter().all(|(_, is_ok)| *is_ok), "acknowledged after a fault");
            }
            seen.answers.push((work, outcome.is_ok()));
        });
    }

    /// As dropping the store does.
    fn stop(self, watchdog: JoinHandle<Ending>) -> (Seen, Ending) {
        self.committer.stop();
        let ending = watchdog.join().unwrap();
        (self.seen.lock().unwrap().clone(), ending)
    }
}

impl Seen {
    fn answered(&self) -> Vec<u8> {
        self.answers.iter().map(|(work, _)| *work).collect()
    }
}

#[test]
fn work_is_committed_in_the_order_of_handing_over_and_none_is_lost_at_a_stop() {
    check(|| {
        let (scene, watchdog) = Scene::start(None, 0);
        scene.commit(1);
        let other = scene.clone();
        let other = thread::spawn(move || other.commit(2));
        scene.commit(3);
        other.join().unwrap();
        let (seen, _) = scene.stop(watchdog);
        assert!(matches!(seen.synced[..], [1, 2, 3] | [1, 3, 2]), "{:?}", seen.synced);
        assert_eq!(seen.answered(), seen.synced);
        assert!(seen.is_mark_synced);
    });
}

#[test]
fn a_snapshot_has_all_work_handed_over_before_it() {
    check(|| {
        let (scene, watchdog) = Scene::start(None, 0);
        let (found, finds) = super::channel::unbounded();
        scene.commit(1);
        scene.committer.snapshot(move |disk| found.send(disk.unwrap().get(&[1])).unwrap());
        scene.commit(2);
        scene.stop(watchdog);
        assert_eq!(finds.recv(), Ok(Ok(row(1).value)));
    });
}

#[test]
fn after_a_failed_write_nothing_is_written_acknowledged_or_shown() {
    check(|| {
        let (scene, watchdog) = Scene::start(Some(2), 0);
        let (found, finds) = super::channel::unbounded();
        (1..=3).for_each(|work| scene.commit(work));
        scene.committer.snapshot(move |disk| found.send(disk.is_ok()).unwrap());
        let (seen, _) = scene.stop(watchdog);
        assert!(matches!(seen.synced[..], [] | [1]), "{:?}", seen.synced);
        assert_eq!(seen.answers, [(1, seen.synced == [1]), (2, false), (3, false)]);
        assert_eq!((finds.recv(), seen.is_mark_synced), (Ok(false), false));
    });
}

#[test]
fn work_handed_over_after_another_thread_met_a_fault_is_refused() {
    check(|| {
        let (scene, watchdog) = Scene::start(None, 0);
        let other = scene.clone();
        let other = thread::spawn(move || {
            other.committer.fail(Fault("a read failed".into()));
            other.commit(2);
        });
        scene.commit(1);
        other.join().unwrap();
        let (seen, _) = scene.stop(watchdog);
        assert!(seen.answers.len() == 2 && seen.answers.contains(&(2, false)));
        assert!(!seen.synced.contains(&2));
    });
}

#[test]
fn a_slow_commit_is_answered_once_by_the_committer_or_the_watchdog() {
    static HAS_REFUSED: AtomicBool = AtomicBool::new(false);
    check(|| {
        let (scene, watchdog) = Scene::start(None, 1);
        (1..=2).for_each(|work| scene.commit(work));
        let (seen, ending) = scene.stop(watchdog);
        assert_eq!(seen.answered(), [1, 2]);
        let has_hung = matches!(ending, Ending::Hung);
        let is_refused = !seen.answers[1].1;
        assert!(has_hung || !is_refused);
        assert_eq!(seen.is_mark_synced, !has_hung);
        HAS_REFUSED.fetch_or(is_refused, Relaxed);
    });
    assert!(HAS_REFUSED.load(Relaxed), "the watchdog never got its turn");
}
