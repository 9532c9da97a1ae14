//! The manual's state diagrams against the table that the engine obeys.

use std::collections::BTreeSet;

use botq_protocol::{Cause, TRANSITIONS};

/// Each as `from --> to: cause`.
fn drawn(diagram: &str) -> BTreeSet<String> {
    let lines = diagram.lines().take_while(|line| *line != "```");
    let arrows = lines.filter(|line| line.contains("-->") && !line.contains("[*]"));
    let arrows = arrows.map(|line| line.trim().split_once(": ").unwrap());
    arrows
        .flat_map(|(arrow, causes)| causes.split(", ").map(move |it| format!("{arrow}: {it}")))
        .collect()
}

fn possible(by_people: bool) -> BTreeSet<String> {
    let mut moves = BTreeSet::new();
    for it in TRANSITIONS.iter().filter(|it| matches!(it.cause, Cause::Person(_)) == by_people) {
        for from in it.from {
            moves.extend(it.to.iter().map(|to| format!("{from} --> {to}: {}", it.cause)));
        }
    }
    moves
}

#[test]
fn the_diagrams_have_every_move_and_no_other() {
    let diagrams = include_str!("../../../docs/states.md").split("```mermaid").skip(1);
    assert_eq!(Vec::from_iter(diagrams.map(drawn)), [possible(false), possible(true)]);
}
