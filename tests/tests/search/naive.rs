//! Random filters on randomly worked items, against a matcher that reads each item as it is shown.

use botq_protocol::FailureKind::{Business, System};
use botq_protocol::admin::{GetItem, ItemInfo, ListItems};
use botq_protocol::{Action, Completion, CompletionKind, NewItem, Priority, Span, Time};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Map, Value, json};

use crate::{Scene, fail, ids, list, work};

const ITEMS: u64 = 700;
const LETTERS: [&str; 8] = ["a", "A", "é", "É", "д", "Д", "*", "\""];
const BOTS: [&str; 3] = ["aé", "Éд", "ДA"];

struct Dice(StdRng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn word(&mut self, longest: usize) -> String {
        (0..self.0.random_range(1..=longest)).map(|_| self.pick(&LETTERS)).collect()
    }

    /// A JSON string, as some libraries write it or as the others do.
    fn data(&mut self) -> String {
        let word = self.word(5);
        let escaped: String = word.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        if self.0.random() { json!(word).to_string() } else { format!("\"{escaped}\"") }
    }

    fn item(&mut self) -> NewItem {
        let mut item = NewItem::new(self.data()).priority(self.pick(Priority::ALL));
        item.key = self.0.random_bool(0.8).then(|| self.word(3));
        item.status = self.0.random_bool(0.5).then(|| self.word(3));
        item.defer = self.0.random_bool(0.1).then(|| Span::hours(self.pick(&[1, 50])).into());
        item.tags = (0..self.pick(&[0, 1, 2])).map(|_| self.word(3)).collect();
        item
    }

    fn action(&mut self) -> Action {
        let (kind, result) = (self.pick(CompletionKind::ALL), Some(self.data().into()));
        match self.0.random_range(0..8) {
            0 | 1 => Action::Complete(Completion { kind, result, code: None }),
            2..5 => fail(System, &self.word(3)),
            5 => fail(Business, &self.word(3)),
            6 => Action::Release,
            _ => Action::Extend(None),
        }
    }

    fn bound(&mut self, value: impl std::fmt::Display) -> String {
        format!("{}{value}", self.pick(&[">", ">=", "<", "<= "]))
    }

    /// Times and keys come from `some` item, so that they lie where they matter.
    fn filter(&mut self, some: &ItemInfo) -> (&'static str, String) {
        let count = self.pick(&[0, 1, 2]);
        match self.0.random_range(0..12) {
            0 => {
                ("state", self.pick(&["pending", "deferred,locked", "failed", "completed"]).into())
            }
            1 => ("key", some.key.clone().unwrap_or("none".into())),
            2 => ("id", format!("{},{}", some.id, self.0.random_range(0..2 * ITEMS))),
            3 => ("priority", self.pick(Priority::ALL).to_string()),
            4 => ("kind", self.pick(&["ok", "warning", "system", "business"]).into()),
            5 | 6 => (self.pick(&["key-contains", "status", "bot", "reason"]), self.word(2)),
            7 => ("text", self.word(3).replace('"', "a")),
            8 => {
                let term = |dice: &mut Self| {
                    let (sign, word) = (dice.pick(&["", "+", "-"]), dice.word(2));
                    format!("{sign}{word}{}", dice.pick(&["", "*", "?"]))
                };
                ("tags", Vec::from_iter((0..=count.min(1)).map(|_| term(self))).join(" ; "))
            }
            9 if self.0.random() => ("attempt", count.to_string()),
            9 => ("attempt", format!("{}, {}", self.bound(count), self.bound(1))),
            _ => {
                let time = some.deferred_until.or(some.started).unwrap_or(some.added);
                (self.pick(&["added", "started", "finished", "deferred"]), self.bound(time))
            }
        }
    }
}

fn holds(item: &ItemInfo, name: &str, text: &str) -> bool {
    let is_one_of = |own: &dyn ToString| text.split(',').any(|choice| choice == own.to_string());
    let is_in = |own: Option<&String>| {
        own.is_some_and(|own| own.to_lowercase().contains(&text.to_lowercase()))
    };
    let is_at = |own: Option<Time>| own.is_some_and(|own| keeps_bounds(own, text));
    match name {
        "state" => is_one_of(&item.state),
        "key" => item.key.as_deref() == Some(text),
        "id" => is_one_of(&item.id),
        "priority" => is_one_of(&item.priority),
        "kind" => item.kind.as_ref().is_some_and(|kind| is_one_of(kind)),
        "key-contains" => is_in(item.key.as_ref()),
        "status" => is_in(item.status.as_ref()),
        "bot" => is_in(
            item.history
                .iter()
                .rfind(|entry| entry.attempt.is_some())
                .and_then(|lock| lock.by.as_ref()),
        ),
        "reason" => is_in(item.last_failure.as_ref().map(|failure| &failure.reason)),
        "text" => item.data.iter().chain(&item.result).any(|json| {
            is_in(Some(&json.get().into()))
                || is_in(Some(&serde_json::from_str(json.get()).unwrap()))
        }),
        "tags" => text.split(';').map(str::trim).all(|term| {
            let letters = |text: &str| Vec::from_iter(text.to_lowercase().chars());
            let pattern = letters(term.trim_start_matches(['+', '-']));
            item.tags.iter().any(|tag| fits(&pattern, &letters(tag))) != term.starts_with('-')
        }),
        "attempt" => keeps_bounds(item.attempt, text),
        "added" => is_at(Some(item.added)),
        "started" => is_at(item.started),
        "finished" => is_at(item.finished),
        "deferred" => is_at(item.deferred_until),
        _ => unreachable!("{name}"),
    }
}

fn keeps_bounds<T: Ord + std::str::FromStr>(own: T, bounds: &str) -> bool {
    bounds.split(',').map(str::trim).all(|bound| {
        let value: T = bound.trim_start_matches(['<', '>', '=', ' ']).parse().ok().unwrap();
        match own.cmp(&value) {
            std::cmp::Ordering::Less => bound.contains('<'),
            std::cmp::Ordering::Equal => bound.contains('=') || !bound.contains(['<', '>']),
            std::cmp::Ordering::Greater => bound.contains('>'),
        }
    })
}

fn fits(pattern: &[char], tag: &[char]) -> bool {
    match (pattern, tag) {
        ([], _) => tag.is_empty(),
        (['*', '*', rest @ ..], _) => tag.first() == Some(&'*') && fits(rest, &tag[1..]),
        (['*', rest @ ..], _) => (0..=tag.len()).any(|skipped| fits(rest, &tag[skipped..])),
        ([wanted, rest @ ..], [letter, tag @ ..]) => {
            [*letter, '?'].contains(wanted) && fits(rest, tag)
        }
        (_, []) => false,
    }
}

#[tokio::test]
async fn lists_and_counts_agree_with_a_naive_matcher() {
    let mut dice = Dice(StdRng::seed_from_u64(4));
    let mut scene = Scene::with(Vec::from_iter((0..ITEMS / 2).map(|_| dice.item()))).await;
    scene.add("q", Vec::from_iter((0..ITEMS / 2).map(|_| dice.item()))).await;
    for name in BOTS {
        let bot = scene.bot(name).await;
        for _ in 0..250 {
            // The last page is left alone, so that some states skip it.
            work(&bot, dice.0.random_range(1..=500), dice.action()).await;
        }
    }
    let mut all = Vec::new();
    for id in 1..=ITEMS {
        all.push(scene.admin.call(GetItem { queue: "q".into(), id }).await.unwrap());
    }
    let mut narrowing = 0;
    for round in 0..300 {
        if round == 150 {
            scene.broker.restart().await;
        }
        let some = all.choose(&mut dice.0).unwrap();
        let filters = (0..dice.pick(&[1, 2, 2, 3])).map(|_| dice.filter(some));
        let filters: Map<_, _> = filters.map(|(name, text)| (name.into(), text.into())).collect();
        let passes = |item: &&ItemInfo| {
            filters.iter().all(|(name, text)| holds(item, name, text.as_str().unwrap()))
        };
        let mut expected = Vec::from_iter(all.iter().filter(passes).map(|item| item.id));
        narrowing += usize::from((1..all.len()).contains(&expected.len()));
        let filters = Value::Object(filters);
        scene.check(filters.clone(), &expected).await;

        expected.reverse();
        let limit = Some(dice.0.random_range(20..300));
        let newest = ListItems { newest_first: true, limit, ..list(filters.clone()) };
        assert_eq!(ids(&scene.rows(newest).await), expected, "{filters}");
    }
    assert!(narrowing > 100, "only {narrowing} filters told any items apart");
}
