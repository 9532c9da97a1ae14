//! Pins the stored format. After a deliberate change, rewrite the files with `BOTQ_BLESS=1`.

use botq_engine::Particulars;
use botq_protocol::admin::{RetryFrom, SampleVerdict, Verb};
use botq_protocol::*;
use botq_simulation::Rig;
use botq_store::Disk;

use crate::calls::*;
use crate::desk::*;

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

/// Leaves the rows and changes of steps, reviews, relatives and flow control.
fn flow_scenario() -> Rig {
    let mut rig = rig_with(
        r#"{"steps": ["a", {"name": "b", "four_eyes": true, "priority": "high"}],
            "approval_timeout": "1h", "sample": "100%", "max_rate": "100/1d"}"#,
    );
    let work = |rig: &mut Rig, id, bot, action: Action| {
        let token = rig.ask(bot, next().id(id).reserve()).unwrap().items[0].token;
        rig.act(token, Action::Start).unwrap();
        rig.act(token, action).unwrap();
    };
    let child = |queue: &str, item| FollowUp { queue: Some(queue.into()), item };
    let attachments = Attachments {
        reports: vec![Report { name: "r".into(), value: Some("v".into()) }],
        signals: vec![Signal { name: "s".into(), message: Some("m".into()) }],
        files: vec![File { name: "f".into(), data: "3".into() }],
    };
    let id = rig.add(plain().key("k").group("g").due(Span::minutes(1)));
    rig.add(plain().defer(Span::days(1)).expires(Span::minutes(1)));
    rig.ask("ann", next().reserve()).unwrap();
    rig.pass(Span::hours(1));
    work(&mut rig, id, "ann", End::AskApproval("why".into()).into());
    rig.pass(Span::hours(1));
    rig.by_hand(Verb::Manual, id);
    rig.by_hand(Verb::Retry, id);
    work(&mut rig, id, "ann", End::AskApproval("why".into()).into());
    rig.by_hand(Verb::Approve, id);
    let children = vec![child("work", NewItem::new("4").key("k")), child("other", plain())];
    work(&mut rig, id, "ann", End::Complete(done("1")).with(children, attachments));
    work(&mut rig, id, "bob", End::Manual("why".into()).into());
    let (from, reset_reports) = (RetryFrom::First, vec!["r".into()]);
    rig.order_with(Verb::Retry, id, Particulars { from, reset_reports, ..Default::default() });
    work(&mut rig, id, "ann", failure(FailureKind::Business));
    rig.by_hand(Verb::Pass, id);
    work(&mut rig, id, "bob", End::Finish(done("2")).into());
    let verdict = Some(SampleVerdict::Wrong);
    rig.order_with(Verb::Verdict, id, Particulars { verdict, ..Default::default() });
    let run = rig.order_with(Verb::Reprocess, id, Particulars::default()).added_ids[0];
    let back = Return { until: Span::days(1).into(), reason: Some("why".into()), data: None };
    work(&mut rig, run, "ann", End::Return(back).into());
    // The parcel stays in the outbox, and a copy of it leaves an inbox too.
    let shipment = rig.queue.next_shipment().unwrap().unwrap();
    rig.queue.receive(shipment, rig.now).unwrap();
    rig.sync();
    rig
}

#[test]
fn the_stored_rows_are_as_pinned() {
    check(&scenario(), "golden.txt");
}

#[test]
fn the_stored_rows_of_steps_and_relatives_are_as_pinned() {
    check(&flow_scenario(), "golden_flow.txt");
}

fn check(rig: &Rig, file: &str) {
    let path = format!("{}/tests/simulation/{file}", env!("CARGO_MANIFEST_DIR"));
    let rows = rig.disk.rows([0].as_slice().into()..[0xff].as_slice().into());
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    let lines = rows.map(Result::unwrap).map(|(key, row)| format!("{} {}\n", hex(&key), hex(&row)));
    let actual = String::from_iter(lines);
    if std::env::var_os("BOTQ_BLESS").is_some() {
        std::fs::write(&path, &actual).unwrap();
    }
    let pinned = std::fs::read_to_string(&path).unwrap();
    let changed = Vec::from_iter(actual.lines().filter(|line| !pinned.contains(line)));
    assert!(
        actual.lines().eq(pinned.lines()),
        "the stored format has changed; if that is meant, run \
         `BOTQ_BLESS=1 cargo test -p botq-simulation golden`. New rows: {changed:#?}"
    );
}
