//! Scores the learned monitor and dead man's switches on generated histories, and prints the tables
//! of docs/monitors.md.

mod dice;
mod outage;
mod ranges;
mod subject;
mod tally;
mod watchers;

use std::process::ExitCode;

use dice::Dice;
use outage::{FAULTS, Fault};
use ranges::{HELD_OUT, Ranges, TUNING};
use subject::{PATTERNS, Subject};
use tally::{Summary, Tally};
use watchers::Watcher;

const WATCHERS: [(&str, Watcher); 4] = [
    ("learned", Watcher::Learned),
    ("switch, 2 h", Watcher::Switch(2.0)),
    ("switch, 26 h", Watcher::Switch(26.0)),
    ("switch, fitted", Watcher::FittedSwitch),
];

/// For each watcher, its tallies with a calendar and without.
fn score(ranges: &Ranges, subjects_a_pattern: usize, watchers: &[Watcher]) -> Vec<[Vec<Tally>; 2]> {
    let mut scores: Vec<_> = watchers.iter().map(|_| [Vec::new(), Vec::new()]).collect();
    let patterns = PATTERNS.into_iter().cycle().take(subjects_a_pattern * PATTERNS.len());
    for (pattern, seed) in patterns.zip(ranges.first_seed..) {
        let mut dice = Dice::new(seed);
        let mut subject = Subject::generate(pattern, ranges, &mut dice);
        let outages = outage::plant(&mut subject, &mut dice);
        for (watcher, [with, without]) in watchers.iter().zip(&mut scores) {
            let raises = watcher.raises(&subject, true);
            with.push(Tally::new(pattern, &subject, &outages, raises.clone()));
            // A subject that never rests has nothing to put in a calendar.
            let raises =
                if subject.rests_on_weekends { watcher.raises(&subject, false) } else { raises };
            without.push(Tally::new(pattern, &subject, &outages, raises));
        }
    }
    scores
}

fn percent(summary: &Summary) -> String {
    format!("{:.1}%", summary.caught * 100.0)
}

fn print_header(titles: &[&str]) {
    println!("\n| {} |\n|{}", titles.join(" | "), "---|".repeat(titles.len()));
}

fn print_row(labels: &str, summary: &Summary, extra: &str) {
    let Summary { false_a_month, noisy_subjects, worst_a_month, on_idle_weekends, .. } = summary;
    let delays = summary.delays.map(|[median, late]| (median / 60.0, late / 60.0));
    let delays =
        delays.map_or("none".into(), |(median, late)| format!("{median:.1} h, {late:.1} h"));
    println!(
        "| {labels} | {} | {extra} | {delays} | {false_a_month:.2} | {noisy_subjects} \
         ({worst_a_month:.1}) | {on_idle_weekends} |",
        percent(summary)
    );
}

fn print_tables(scores: &[[Vec<Tally>; 2]]) {
    let header = |first| {
        let alarms = ["False alarms a month", "Subjects above 1 (worst)", "On idle weekends"];
        let catches = ["Calendar", "Caught", "Silences caught", "Delay: median, 90%"];
        print_header(&[&[first][..], &catches, &alarms].concat());
    };
    let row = |name: &str, calendar: &str, tallies: Vec<&Tally>| {
        let silences = percent(&Summary::of(tallies.iter().copied(), Some(Fault::Silence)));
        print_row(&format!("{name} | {calendar}"), &Summary::of(tallies, None), &silences);
    };
    let learned = &scores[0];
    println!("{} subjects, {} outages", learned[0].len(), Summary::of(&learned[0], None).outages);
    header("Monitor");
    for ((name, _), score) in WATCHERS.iter().zip(scores) {
        for (calendar, tallies) in ["yes", "no"].into_iter().zip(score) {
            row(name, calendar, tallies.iter().collect());
        }
    }
    header("Learned, by pattern");
    for pattern in PATTERNS {
        for (calendar, tallies) in ["yes", "no"].into_iter().zip(learned) {
            let name = format!("{pattern:?}").to_lowercase();
            row(&name, calendar, tallies.iter().filter(|tally| tally.pattern == pattern).collect());
        }
    }
    print_header(&["Caught, with a calendar", "Silence", "Throughput", "Failures", "Work time"]);
    for pattern in PATTERNS {
        let tallies = || learned[0].iter().filter(|tally| tally.pattern == pattern);
        let shares = FAULTS.map(|fault| percent(&Summary::of(tallies(), Some(fault))));
        println!("| {} | {} |", format!("{pattern:?}").to_lowercase(), shares.join(" | "));
    }
}

fn main() -> ExitCode {
    let (ranges, subjects_a_pattern) = match std::env::args().nth(1).as_deref() {
        None => (HELD_OUT, 100),
        Some("tuning") => (TUNING, 100),
        Some(_) => {
            eprintln!("give no argument for the held-out set, or `tuning`");
            return ExitCode::FAILURE;
        }
    };
    print_tables(&score(&ranges, subjects_a_pattern, &WATCHERS.map(|(_, watcher)| watcher)));
    ExitCode::SUCCESS
}

#[test]
fn the_learned_monitor_keeps_its_score_on_the_tuning_set() {
    let scores = score(&TUNING, 6, &[Watcher::Learned]);
    let summary = Summary::of(&scores[0][0], None);
    assert!(summary.outages > 150, "{} outages", summary.outages);
    // So small a sample strays by a few points from the whole set.
    assert!(summary.caught >= 0.95, "caught {}", percent(&summary));
    assert!(summary.false_a_month <= 0.15, "{} false alarms a month", summary.false_a_month);
    assert_eq!(summary.noisy_subjects, 0);
    assert_eq!(summary.on_idle_weekends, 0);
}
