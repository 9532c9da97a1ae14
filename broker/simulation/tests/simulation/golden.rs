//! Pins the stored format. After a deliberate change, rewrite the file with `BOTQ_BLESS=1`.

use botq_protocol::*;
use botq_simulation::Rig;
use botq_store::Disk;

use crate::calls::*;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/simulation/golden.txt");

/// Leaves a row of each table that work writes, and a change of each kind that bots cause.
fn scenario() -> Rig {
    let mut rig = rig();
    let mut full_page = vec![NewItem::default(); 256];
    full_page[0].key = Some("first".into());
    rig.add_as(numbered(1, 1), full_page);
    for item in rig.lock(next().max(256)) {
        rig.act(item.token, Action::complete()).unwrap();
    }
    rig.sync();

    let rich = plain().key("k").tag("t").header("h", "v").priority(Priority::High);
    rig.add_as(keyed(2), vec![rich, plain().defer(Span::days(1))]);
    let update = Update { status: Some("s".into()), data: Some("1".into()), ..Update::default() };
    let (result, code) = (Some("2".into()), Some("c".into()));
    let lives = [
        vec![Action::Extend(None), Action::Update(update.into()), Action::Release],
        vec![Action::Defer(Span::seconds(1).into())],
        vec![Action::Fail(Failure { kind: FailureKind::System, reason: "r".into() })],
        vec![],
        vec![Action::Complete(Completion { kind: CompletionKind::Warning, result, code })],
    ];
    let mut tokens = Vec::new();
    for (actions, number) in lives.into_iter().zip(1..) {
        let token = rig.lock_as(numbered(3, number), next())[0].token;
        actions.into_iter().for_each(|action| _ = rig.act(token, action).unwrap());
        tokens.push(token);
        rig.pass(Span::hours(1));
        rig.sync();
    }
    rig.act(tokens[3], Action::complete()).unwrap_err();
    rig.sync();
    rig
}

#[test]
fn the_stored_rows_are_as_pinned() {
    let rows = scenario().disk.rows([0].as_slice().into()..[0xff].as_slice().into());
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    let lines = rows.map(Result::unwrap).map(|(key, row)| format!("{} {}\n", hex(&key), hex(&row)));
    let actual = String::from_iter(lines);
    if std::env::var_os("BOTQ_BLESS").is_some() {
        std::fs::write(PATH, &actual).unwrap();
    }
    let pinned = std::fs::read_to_string(PATH).unwrap();
    let changed = Vec::from_iter(actual.lines().filter(|line| !pinned.contains(line)));
    assert!(
        actual.lines().eq(pinned.lines()),
        "the stored format has changed; if that is meant, run \
         `BOTQ_BLESS=1 cargo test -p botq-simulation golden`. New rows: {changed:#?}"
    );
}
