//! The tag filter and the tag index, against a matcher that tries every way.

use botq_engine::TagFilter;
use botq_protocol::*;
use botq_simulation::{Choices, passes_tag_filter};

use crate::calls::*;

fn word(choices: &mut Choices, letters: &[char], longest: usize) -> String {
    (0..=choices.below(longest)).map(|_| choices.pick(letters)).collect()
}

fn tags(choices: &mut Choices) -> Vec<String> {
    (0..choices.below(4)).map(|_| word(choices, &['a', 'A', 'b', 'Ж', '*', '?'], 3)).collect()
}

fn filter(choices: &mut Choices) -> String {
    let terms = (0..=choices.below(3)).map(|_| {
        let sign = choices.pick(&["", "", "+", "-", " - "]);
        format!("{sign}{} ", word(choices, &['a', 'B', 'ж', '*', '*', '?'], 4))
    });
    Vec::from_iter(terms).join(";")
}

#[test]
fn the_filter_agrees() {
    let mut choices = Choices::from_seed(0);
    let mut passed = 0;
    for _ in 0..50_000 {
        let (filter, tags) = (filter(&mut choices), tags(&mut choices));
        let passes = filter.parse::<TagFilter>().unwrap().matches(&tags);
        assert_eq!(passes, passes_tag_filter(&filter, &tags), "{filter:?} on {tags:?}");
        passed += u32::from(passes);
    }
    assert!((5000..45_000).contains(&passed), "only {passed} passed, or failed");
}

#[test]
fn the_index_agrees_as_items_come_go_and_change_their_tags() {
    for seed in 0..6 {
        let (mut choices, mut rig) = (Choices::from_seed(seed), rig());
        let mut waiting = Vec::new();
        for _ in 0..60 {
            for _ in 0..choices.below(100) {
                let (tags, priority) = (tags(&mut choices), choices.pick(Priority::ALL));
                let item = NewItem { tags: tags.clone(), priority, ..plain() };
                waiting.push((priority, rig.add(item), tags));
            }
            waiting.sort();
            let (filter, max) = (filter(&mut choices), choices.pick(&[1, 10, 100]));
            let matches = waiting.iter().filter(|(.., tags)| passes_tag_filter(&filter, tags));
            let expected = Vec::from_iter(matches.map(|(_, id, _)| *id).take(max));
            let items = rig.lock(next().tags(&filter).max(max as u32));
            assert_eq!(Vec::from_iter(items.iter().map(|it| it.id)), expected, "{seed}: {filter}");

            waiting.retain(|(_, id, _)| !expected.contains(id));
            for item in items.iter().step_by(2) {
                let tags = tags(&mut choices);
                let update = Update { tags: Some(tags.clone()), ..Update::default() };
                rig.act(item.token, Action::Update(update.into())).unwrap();
                rig.act(item.token, Action::Release).unwrap();
                waiting.push((item.priority, item.id, tags));
            }
            if choices.one_in(20) {
                rig.sync();
                rig.crash(Span::ZERO);
            }
        }
    }
}
