//! Checks that each item comes out once, with its own body, at two bits an item.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::items::{Items, Outcome};

#[derive(Default)]
pub struct Ledger {
    issued: u64,
    finished: u64,
    set_back: Bits,
    completed: Bits,
    /// A hash of each (number, id) pair added, less that of each completed. Bodies handed out
    /// under each other's ids leave it above zero.
    balance: u64,
    /// For each group, the id that came out last.
    last_ids: Vec<u64>,
}

impl Ledger {
    /// Numbers for items that are about to be added.
    pub fn issue(&mut self, count: u64) -> Range<u64> {
        self.issued += count;
        self.issued - count..self.issued
    }

    pub fn issued(&self) -> u64 {
        self.issued
    }

    pub fn finished(&self) -> u64 {
        self.finished
    }

    /// Notes the id that the system gave an item. The item may have come out already.
    pub fn added(&mut self, number: u64, id: u64) {
        self.balance = self.balance.wrapping_add(pair(number, id));
    }

    /// Notes that the system no longer holds the item under this id.
    pub fn removed(&mut self, number: u64, id: u64) {
        self.balance = self.balance.wrapping_sub(pair(number, id));
    }

    /// Checks an item that came out, and gives its number and how to end its lock.
    pub fn locked(&mut self, items: &Items, id: u64, body: &[u8]) -> Result<(u64, Outcome)> {
        let Some(number) = items.identify(body).filter(|&number| number < self.issued) else {
            let start = body[..body.len().min(40)].escape_ascii();
            bail!("wrong body: {} bytes came out that were never added: {start}", body.len());
        };
        if let Some(group) = items.group(number).map(|group| group as usize) {
            self.last_ids.resize(self.last_ids.len().max(group + 1), 0);
            let last = std::mem::replace(&mut self.last_ids[group], id);
            ensure!(last <= id, "disorder: in group {group}, id {id} came out after {last}");
        }
        let first = items.first_outcome(number);
        if first != Outcome::Complete && self.set_back.insert(number) {
            return Ok((number, first));
        }
        ensure!(self.completed.insert(number), "double: item {number} came out once too often");
        self.finished += 1;
        self.removed(number, id);
        Ok((number, Outcome::Complete))
    }

    /// The verdict, once nothing more comes out.
    pub fn close(&self) -> Result<()> {
        let Self { issued, finished, .. } = self;
        ensure!(issued == finished, "loss: {} of {issued} items never came out", issued - finished);
        ensure!(self.balance == 0, "wrong body: an item came out under another's id");
        Ok(())
    }
}

fn pair(number: u64, id: u64) -> u64 {
    xxh3_64_with_seed(&id.to_le_bytes(), number)
}

#[derive(Default)]
struct Bits(Vec<u64>);

impl Bits {
    /// Whether the number is new.
    fn insert(&mut self, number: u64) -> bool {
        let (word, bit) = ((number / 64) as usize, 1 << (number % 64));
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        let new = self.0[word] & bit == 0;
        self.0[word] |= bit;
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::items::Style;

    type Deliveries = Vec<(u64, Vec<u8>)>;

    /// Adds 200 items, and judges their deliveries after `tamper` has had its way with them.
    fn verdict(style: Style, tamper: impl FnOnce(&mut Deliveries)) -> String {
        let (items, mut ledger) = (Items::new(style), Ledger::default());
        let mut deliveries = Vec::new();
        for number in ledger.issue(200) {
            let (id, mut body) = (number + 1, Vec::new());
            items.write_body(number, &mut body);
            ledger.added(number, id);
            if items.first_outcome(number) != Outcome::Complete {
                deliveries.push((id, body.clone()));
            }
            deliveries.push((id, body));
        }
        tamper(&mut deliveries);
        let taken =
            deliveries.iter().try_for_each(|(id, body)| ledger.locked(&items, *id, body).map(drop));
        taken.and_then(|()| ledger.close()).map_or_else(|error| error.to_string(), |()| "ok".into())
    }

    fn check(expected: &str, tamper: impl Fn(&mut Deliveries)) {
        for style in [Style::Plain, Style::Mixed] {
            let verdict = verdict(style, &tamper);
            assert!(verdict.starts_with(expected), "{style:?}: {verdict}");
        }
    }

    #[test]
    fn only_the_order_within_a_group_counts() {
        let style = Style::Grouped { groups: 10 };
        assert_eq!(verdict(style, |all| all.swap(3, 4)), verdict(Style::Plain, |_| {}));
        assert!(verdict(style, |all| all.swap(3, 13)).starts_with("disorder"));
    }

    #[test]
    fn any_order_passes() {
        check("ok", |deliveries| deliveries.reverse());
    }

    #[test]
    fn a_loss_is_caught() {
        check("loss: 1 of 200", |deliveries| drop(deliveries.remove(70)));
    }

    #[test]
    fn a_double_is_caught_even_beside_a_loss() {
        check("double", |deliveries| deliveries.push(deliveries[70].clone()));
        check("double", |deliveries| deliveries[150] = deliveries[70].clone());
    }

    #[test]
    fn a_changed_or_cut_body_is_caught() {
        for place in [0, 8, 20, 99] {
            check("wrong body", |deliveries| deliveries[70].1[place] = b'!');
        }
        check("wrong body", |deliveries| deliveries[70].1.truncate(99));
        check("wrong body", |deliveries| deliveries[70].1.clear());
    }

    #[test]
    fn bodies_under_each_others_ids_are_caught() {
        check("wrong body", |deliveries| {
            for (id, _) in deliveries.iter_mut().filter(|(id, _)| [7, 8].contains(id)) {
                *id = 15 - *id;
            }
        });
    }
}
