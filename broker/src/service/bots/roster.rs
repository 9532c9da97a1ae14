//! Every known bot's signs of life. Calls store them in atomics, and a timer saves those that moved.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use botq_engine::{Fault, Permit};
use botq_monitor::Activity;
use botq_protocol::{Refusal, Time};
use botq_store::{Disk, Documents, Write};
use serde::{Deserialize, Serialize};

const SIGNS: Documents<Signs> = Documents::new("bot signs");
const QUEUES_KEPT: usize = 16;

/// Zero stands for never, and for no queue.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Signs {
    heard: i64,
    progress: i64,
    queues: [u32; QUEUES_KEPT],
}

/// Shared by all connections of one bot.
pub struct Pulse {
    pub permit: Permit,
    heard: AtomicI64,
    progress: AtomicI64,
    /// How many of its locks may be waiting for work.
    waits: AtomicU32,
    queues: [AtomicU32; QUEUES_KEPT],
    /// The fields of an [`Activity`], since the broker started.
    work: [AtomicU64; 3],
}

/// A lock that may wait. Its bot is heard when it ends, in whichever way.
pub struct Wait<'a>(&'a Pulse);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.hear();
        self.0.waits.fetch_sub(1, Relaxed);
    }
}

impl Pulse {
    pub fn begin_wait(&self) -> Wait<'_> {
        self.waits.fetch_add(1, Relaxed);
        Wait(self)
    }

    /// A bot that waits in a long lock makes no calls, but is there.
    pub fn hear_if_waiting(&self) {
        if self.waits.load(Relaxed) > 0 {
            self.hear();
        }
    }

    pub fn hear(&self) {
        self.heard.store(Time::now().0, Relaxed);
    }

    pub fn note_progress(&self) {
        self.progress.store(Time::now().0, Relaxed);
    }

    pub fn note_work(&self, Activity { attempts, failures, worked_millis }: Activity) {
        for (total, more) in self.work.iter().zip([attempts, failures, worked_millis]) {
            if more > 0 {
                total.fetch_add(more, Relaxed);
            }
        }
    }

    pub fn work(&self) -> Activity {
        let [attempts, failures, worked_millis] = self.work.each_ref().map(|it| it.load(Relaxed));
        Activity { attempts, failures, worked_millis }
    }

    pub fn note_queue(&self, number: u32) {
        let slot = self.queues.iter().find(|slot| [number, 0].contains(&slot.load(Relaxed)));
        slot.unwrap_or(&self.queues[number as usize % QUEUES_KEPT]).store(number, Relaxed);
    }

    pub fn last_heard(&self) -> Option<Time> {
        Some(Time(self.heard.load(Relaxed))).filter(|time| time.0 != 0)
    }

    pub fn last_progress(&self) -> Option<Time> {
        Some(Time(self.progress.load(Relaxed))).filter(|time| time.0 != 0)
    }

    /// By their numbers.
    pub fn queues(&self) -> impl Iterator<Item = u32> + use<> {
        self.signs().queues.into_iter().filter(|&number| number != 0)
    }

    fn signs(&self) -> Signs {
        let queues = self.queues.each_ref().map(|slot| slot.load(Relaxed));
        Signs { heard: self.heard.load(Relaxed), progress: self.progress.load(Relaxed), queues }
    }

    fn set(&self, signs: Signs) {
        self.heard.store(signs.heard, Relaxed);
        self.progress.store(signs.progress, Relaxed);
        self.queues.iter().zip(signs.queues).for_each(|(slot, number)| slot.store(number, Relaxed));
    }
}

pub struct Roster {
    /// The permit for all work, which each bot's is part of.
    pub work: Permit,
    most: usize,
    known: RwLock<Known>,
}

#[derive(Default)]
struct Known {
    /// Each with its signs as last saved.
    bots: BTreeMap<String, (Arc<Pulse>, Signs)>,
    forgotten: Vec<String>,
}

impl Roster {
    pub fn open(disk: &dyn Disk, most: usize) -> Result<Self, Fault> {
        let roster = Self { work: Permit::new(None), most, known: RwLock::default() };
        for row in SIGNS.after(disk, "") {
            let (name, signs) = row?;
            roster.write().bots.insert(name, (roster.new_pulse(signs), signs));
        }
        Ok(roster)
    }

    fn read(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Known> {
        self.known.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn new_pulse(&self, signs: Signs) -> Arc<Pulse> {
        let (heard, progress, waits, queues, work) = Default::default();
        let permit = Permit::new(Some(&self.work));
        let pulse = Pulse { permit, heard, progress, waits, queues, work };
        pulse.set(signs);
        Arc::new(pulse)
    }

    pub fn find(&self, name: &str) -> Option<Arc<Pulse>> {
        self.read().bots.get(name).map(|(pulse, _)| pulse.clone())
    }

    /// At the limit, those that have been silent longest make room, unless somebody holds their pulse.
    pub fn find_or_add(&self, name: &str) -> Result<Arc<Pulse>, Refusal> {
        if let Some(pulse) = self.find(name) {
            return Ok(pulse);
        }
        let mut known = self.write();
        if known.bots.len() >= self.most && !known.bots.contains_key(name) {
            known.forget_quietest(self.most.div_ceil(100));
            Refusal::check_limit("the number of bots", known.bots.len() + 1, self.most)?;
        }
        let blank = || (self.new_pulse(Signs::default()), Signs::default());
        Ok(known.bots.entry(name.into()).or_insert_with(blank).0.clone())
    }

    /// By name, after the one given.
    pub fn page(&self, after: Option<&str>, most: usize) -> Vec<(String, Arc<Pulse>)> {
        let names = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let known = self.read();
        let page = known.bots.range::<str, _>(names).take(most);
        page.map(|(name, (pulse, _))| (name.clone(), pulse.clone())).collect()
    }

    /// The pulse stays, for the connections that share it, but is as if never heard.
    pub fn blank(&self, name: &str) -> Write {
        if let Some((pulse, saved)) = self.write().bots.get_mut(name) {
            *saved = Signs::default();
            pulse.set(*saved);
        }
        SIGNS.delete(name)
    }

    /// What has changed since this was last asked.
    pub fn unsaved(&self) -> Vec<Write> {
        let mut known = self.write();
        let forgotten = std::mem::take(&mut known.forgotten);
        let mut moved = Vec::new();
        for (name, (pulse, saved)) in &mut known.bots {
            if std::mem::replace(saved, pulse.signs()) != *saved {
                moved.push((name.clone(), *saved));
            }
        }
        drop(known);
        let deletions = forgotten.iter().map(|name| SIGNS.delete(name));
        deletions.chain(moved.iter().map(|(name, signs)| SIGNS.put(name, signs))).collect()
    }
}

impl Known {
    fn forget_quietest(&mut self, count: usize) {
        let unheld = self.bots.iter().filter(|(_, (pulse, _))| Arc::strong_count(pulse) == 1);
        let mut unheld: Vec<_> =
            unheld.map(|(name, (pulse, _))| (pulse.last_heard(), name)).collect();
        unheld.sort_unstable();
        let names: Vec<_> = unheld.iter().take(count).map(|(_, name)| name.to_string()).collect();
        for name in names {
            self.bots.remove(&name);
            self.forgotten.push(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use botq_store::MemoryDisk;

    use super::*;

    #[test]
    fn at_the_limit_the_quietest_unheld_bot_makes_room_and_stays_forgotten() {
        let disk = MemoryDisk::default();
        let roster = Roster::open(&disk, 3).unwrap();
        let add = |name, heard| {
            let pulse = roster.find_or_add(name)?;
            pulse.set(Signs { heard, ..Signs::default() });
            disk.commit(roster.unsaved());
            Ok::<_, Refusal>(pulse)
        };
        let _held = add("held", 1).unwrap();
        add("recent", 3).and(add("quiet", 2)).unwrap();
        let _new = add("new", 4).unwrap();
        let reopened = Roster::open(&disk, 3).unwrap().page(None, 9);
        let names: Vec<_> = reopened.iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["held", "new", "recent"]);

        let _recent = roster.find("recent");
        assert!(add("one too many", 5).err().unwrap().message.contains("limit of 3"));
    }
}
