//! Which pending and deferred items have each tag.

use std::borrow::Cow;

use hashbrown::HashMap;
use roaring::RoaringTreemap;

use crate::tag_filter::Pattern;
use crate::{TagFilter, fold_case};

/// A bitmap costs hundreds of bytes, too many for a tag that names a single customer.
const FEW: usize = 16;

enum Members {
    Few(Vec<u64>),
    Many(RoaringTreemap),
}

#[derive(Default)]
pub(crate) struct Tags {
    by_tag: HashMap<Box<str>, Members>,
    /// Every waiting item. Only filters that merely exclude need it, so the first one builds it.
    everything: Option<RoaringTreemap>,
}

impl Members {
    fn insert(&mut self, id: u64) {
        match self {
            Self::Few(ids) if ids.contains(&id) => {}
            Self::Few(ids) if ids.len() < FEW => ids.push(id),
            Self::Few(ids) => *self = Self::Many(ids.iter().copied().chain([id]).collect()),
            Self::Many(ids) => drop(ids.insert(id)),
        }
    }

    /// Whether any are left.
    fn remove(&mut self, id: u64) -> bool {
        match self {
            Self::Few(ids) => {
                ids.retain(|&other| other != id);
                !ids.is_empty()
            }
            Self::Many(ids) => {
                ids.remove(id);
                !ids.is_empty()
            }
        }
    }

    fn bitmap(&self) -> Cow<'_, RoaringTreemap> {
        match self {
            Self::Few(ids) => Cow::Owned(ids.iter().collect()),
            Self::Many(ids) => Cow::Borrowed(ids),
        }
    }
}

impl Tags {
    pub fn insert(&mut self, id: u64, tags: &[String]) {
        if let Some(everything) = &mut self.everything {
            everything.insert(id);
        }
        for tag in tags {
            let tag = fold_case(tag);
            match self.by_tag.get_mut(&*tag) {
                Some(members) => members.insert(id),
                None => drop(self.by_tag.insert(tag.into(), Members::Few(vec![id]))),
            }
        }
    }

    pub fn remove(&mut self, id: u64, tags: &[String]) {
        if let Some(everything) = &mut self.everything {
            everything.remove(id);
        }
        for tag in tags {
            let tag = fold_case(tag);
            if self.by_tag.get_mut(&*tag).is_some_and(|members| !members.remove(id)) {
                self.by_tag.remove(&*tag);
            }
        }
    }

    /// The items that pass `filter`. `waiting` lists all pending and deferred items.
    pub fn matching(
        &mut self,
        filter: &TagFilter,
        waiting: impl Iterator<Item = u64>,
    ) -> Cow<'_, RoaringTreemap> {
        let by_tag = &self.by_tag;
        let wanted = filter.wanted.iter().map(|pattern| having(by_tag, pattern));
        let mut ids = match wanted.reduce(|all, next| Cow::Owned(&*all & &*next)) {
            Some(ids) => ids,
            None => Cow::Borrowed(&*self.everything.get_or_insert_with(|| waiting.collect())),
        };
        for pattern in &filter.unwanted {
            *ids.to_mut() -= &*having(by_tag, pattern);
        }
        ids
    }
}

fn having<'a>(
    by_tag: &'a HashMap<Box<str>, Members>,
    pattern: &Pattern,
) -> Cow<'a, RoaringTreemap> {
    if let Pattern::Exact(tag) = pattern {
        return by_tag.get(tag.as_str()).map(Members::bitmap).unwrap_or_default();
    }
    let mut all = RoaringTreemap::new();
    for (_, members) in by_tag.iter().filter(|(tag, _)| pattern.matches(tag)) {
        match members {
            Members::Few(ids) => all.extend(ids),
            Members::Many(ids) => all |= ids,
        }
    }
    Cow::Owned(all)
}
