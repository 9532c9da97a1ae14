//! A small real queue, with rows in every table.

use botq_engine::{Ask, RequestId};
use botq_protocol::admin::StartImport;
use botq_protocol::{
    Action, Completion, CompletionKind, Failure, Lock, NewItem, Priority, Settings, Span, Update,
    When,
};
use botq_simulation::Rig;

/// The first page is finished. The second has items in every state that bots can bring about.
pub fn queue() -> Rig {
    let mut rig = Rig::new(Settings::default(), 1 << 20);
    let plain = (0..256).map(|_| NewItem::new("1")).collect();
    rig.queue.add(RequestId::Anonymous, plain, false, rig.now).expect("an add");
    work(&mut rig, 1, vec![Action::complete(); 256]);

    let keyed = RequestId::Keyed { key: [2; 16], fingerprint: 3 };
    rig.queue.open_batch(keyed, "march".into(), "admin", rig.now).expect("a batch");
    let item = |number| {
        let item = NewItem::new(r#"{"name":"Zo\u00eb"}"#).key(format!("K-{number}"));
        let item = item.tag("région:eu").header("trace", "t");
        if number == 9 { item.defer(Span::days(1)) } else { item }
    };
    let items = (0..10).map(item).collect();
    rig.queue.add_to(numbered(2), None, Some(1), items, false, rig.now).expect("an add");
    let update = Update {
        status: Some("half".into()),
        data: Some("[]".into()),
        tags: Some(vec!["urgent".into()]),
        priority: Some(Priority::High),
    };
    let (result, code) = (Some("done".into()), Some("W".into()));
    let actions = vec![
        Action::Complete(Completion { kind: CompletionKind::Warning, result, code }),
        Action::Fail(Failure { reason: "timeout".into(), ..Failure::default() }),
        Action::Defer(When::In(Span::hours(2))),
        Action::Release,
        Action::Extend(Some(Span::hours(1))),
        Action::Update(Box::new(update)),
    ];
    work(&mut rig, 3, actions);

    let start = StartImport { name: "april.csv".into(), ..StartImport::default() };
    rig.queue.start_import(numbered(4), start, "admin", rig.now).expect("an import");
    rig.queue.upload_part(1, 0, b"id\n1\n", rig.now).expect("a part");
    rig.sync();
    rig
}

fn numbered(number: u64) -> RequestId {
    RequestId::Numbered { client: [1; 16], number, lowest_unanswered: 1 }
}

/// Locks an item for each action, and settles them over a minute later.
fn work(rig: &mut Rig, request: u64, actions: Vec<Action>) {
    let lock = Lock::new("work").max(actions.len() as u32);
    let ask = Ask::new(numbered(request), "bot".into(), &lock).expect("a sound lock");
    let items = rig.queue.lock(&ask, usize::MAX, rig.now).expect("a lock").items;
    rig.sync();
    rig.pass(Span::seconds(70));
    let calls = items.iter().map(|item| item.token).zip(actions).collect();
    rig.queue.settle(numbered(request), calls, rig.now).expect("a settle");
    rig.sync();
}
