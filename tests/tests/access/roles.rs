//! Every operation, under every role and with no token, on both protocols.

use botq_protocol::admin::{Reach, Role};
use botq_protocol::*;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::raw::{Raw, hello, numbered};
use crate::scene::{Scene, rows};

/// What the roles are meant to allow, written down apart from the table of operations.
#[rustfmt::skip]
const MEANT: &[(Role, Reach, &str)] = &[
    (Role::Viewer, Reach::Own, "me.show me.time_zone me.password me.sign_out"),
    (Role::Viewer, Reach::Anywhere,
        "status queue.list view.list view.show item.list_all item.count_all download.read event.list
         alert.list source.list source.show source.passed_over"),
    (Role::Viewer, Reach::Queue,
        "queue.show queue.stats item.list item.count item.show item.file item.export batch.list batch.show
         batch.stats batch.export batch.file import.show import.rows import.rejects
         import.preview"),
    (Role::Bot, Reach::Queue,
        "batch.open batch.seal batch.reserve batch.extend batch.release batch.close import.start
         import.upload import.discard"),
    (Role::Editor, Reach::Anywhere, "view.save view.delete"),
    (Role::Editor, Reach::Queue,
        "queue.pause queue.resume queue.reopen item.unlock item.abort item.fail item.defer
         item.cancel item.retry item.resolve item.drop batch.set_state
         item.approve item.reject item.verdict item.manual item.pass"),
    (Role::Viewer, Reach::Anywhere,
        "work.show bot.list bot.show bot.ok_to_run calendar.list calendar.show monitor.list monitor.show
         run.list run.show run.log run.file"),
    (Role::Bot, Reach::Anywhere,
        "event.emit run.start run.beat run.end run.needless run.write_log run.attach"),
    (Role::Editor, Reach::Anywhere, "run.request run.stop source.start source.stop"),
    (Role::Viewer, Reach::Broker, "node.list node.show"),
    (Role::Bot, Reach::Broker, "node.report"),
    (Role::Viewer, Reach::Broker, "cluster.status"),
    (Role::Admin, Reach::Broker,
        "cluster.add cluster.remove cluster.replace cluster.hand_over cluster.compare"),
    (Role::Editor, Reach::Broker, "work.switch node.relaunch container.start container.stop"),
    (Role::Admin, Reach::Broker,
        "bot.update bot.delete calendar.save calendar.delete node.update node.delete"),
    (Role::Editor, Reach::Broker, "event.command"),
    (Role::Admin, Reach::Broker, "log.list log.export shipping.show shipping.backup shipping.logs"),
    (Role::Admin, Reach::Anywhere, "audit.list monitor.save monitor.delete source.delete"),
    (Role::Admin, Reach::Queue,
        "queue.create queue.put queue.update queue.delete item.reprocess item.edit item.delete item.erase
         batch.delete"),
    (Role::Admin, Reach::Broker,
        "backup.start backup.read backup.end user.list user.show user.create user.update user.reset
         user.delete token.list token.show token.create token.update token.revoke
         rule.list rule.show rule.save rule.switch rule.delete rule.try rule.outcomes source.save"),
];

/// These need their role on the queue that they are given, or without one on the whole broker.
const TAKE_A_QUEUE: [&str; 7] = [
    "bot.ok_to_run",
    "event.emit",
    "monitor.list",
    "run.list",
    "run.request",
    "run.start",
    "source.list",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Place {
    Broker,
    Queue,
    Label,
    Elsewhere,
}

struct Case {
    name: String,
    role: Role,
    reach: Reach,
    request: Request,
    route: String,
    body: Value,
}

fn cases(caller: &str, lock: Token) -> Vec<Case> {
    let operations = rows().into_iter().map(|row| {
        let meant = MEANT.iter().find(|(.., all)| all.split_whitespace().any(|it| it == row.name));
        let &(role, reach, _) = meant.unwrap_or_else(|| panic!("add {} to MEANT", row.name));
        let (route, mut body) = row.call("mine", &format!("of-{caller}"));
        if TAKE_A_QUEUE.contains(&row.name) {
            body["queue"] = json!("mine");
        }
        let request = Request::Admin(AdminCall { name: row.name.into(), json: body.to_string() });
        Case { name: row.name.into(), role, reach, request, route, body }
    });
    let add =
        Add { queue: "mine".into(), items: vec![NewItem::new("1")], partial: false, batch: None };
    let settle = Settle { items: vec![(lock, Action::Extend(None))], next: None };
    let extend = json!({"items": [{"token": lock, "extend": {}}]});
    let work = [
        ("add", Request::Add(add), "/v1/queues/mine/items", json!({"items": [{"data": 1}]})),
        ("lock", Request::Lock(Lock::new("mine")), "/v1/queues/mine/lock", json!({})),
        ("settle", Request::Settle(settle), "/v1/locks", extend),
    ];
    let work = work.into_iter().map(|(name, request, path, body)| {
        let reach = if name == "settle" { Reach::Anywhere } else { Reach::Queue };
        let route = format!("POST {path}");
        Case { name: name.into(), role: Role::Bot, reach, request, route, body }
    });
    work.chain(operations).collect()
}

fn expected(case: &Case, held: Option<(Role, Place)>) -> Option<Code> {
    let is_creation = ["queue.create", "queue.put"].contains(&&*case.name);
    match (case.reach, held) {
        (Reach::Own, _) => None,
        (Reach::Queue, None | Some((_, Place::Elsewhere))) if !is_creation => {
            Some(Code::UnknownQueue)
        }
        (Reach::Queue, Some((_, Place::Elsewhere))) | (_, None) => Some(Code::Forbidden),
        (Reach::Broker, Some((_, place))) if place != Place::Broker => Some(Code::Forbidden),
        (_, Some((role, _))) if role < case.role => Some(Code::Forbidden),
        (_, Some((_, Place::Elsewhere))) if TAKE_A_QUEUE.contains(&&*case.name) => {
            Some(Code::UnknownQueue)
        }
        _ => None,
    }
}

/// Any other refusal comes from the operation itself, and so from beyond the check.
fn denial(code: Code) -> Option<Code> {
    [Code::Unauthenticated, Code::Forbidden, Code::UnknownQueue].contains(&code).then_some(code)
}

async fn by_wire(raw: &mut Raw, number: u64, case: &Case) -> Option<Code> {
    match raw.ask(numbered(number), &case.request).await {
        Reply::Refused(refusal) => denial(refusal.code),
        _ => None,
    }
}

async fn by_http(caller: &Caller, case: &Case) -> Option<Code> {
    let response = caller.send(&case.route, case.body.to_string()).await;
    (response.status >= 400).then_some(())?;
    denial(serde_json::from_str::<Refusal>(&response.body).expect("a refusal").code)
}

#[tokio::test]
async fn each_role_reaches_just_the_operations_meant_for_it() {
    let scene = Scene::start().await;
    let places = [
        (Place::Broker, ""),
        (Place::Queue, ":queue=mine"),
        (Place::Label, ":label=team"),
        (Place::Elsewhere, ":queue=secret"),
    ];
    let held = Role::ALL.iter().flat_map(|&role| places.map(|(place, text)| (role, place, text)));
    let mut wrong = Vec::new();
    for (index, held) in held.map(Some).chain([None]).enumerate() {
        let grant = held.map(|(role, _, place)| format!("{role}{place}"));
        let (name, held) = (format!("t{index}"), held.map(|(role, place, _)| (role, place)));
        let token = scene.token(&name, grant.as_deref().as_slice()).await;
        let (http, mut raw) = (scene.http(&token), Raw::open(&scene.broker).await);
        assert!(matches!(raw.ask(numbered(0), &hello(1, &token)).await, Reply::Welcome(_)));
        let lock = Token { queue: u32::MAX, item: 1, secret: 1 };
        for (number, case) in (1..).zip(cases(&name, lock)) {
            for protocol in ["wire", "http"] {
                let got = match protocol {
                    "wire" => by_wire(&mut raw, number, &case).await,
                    _ => by_http(&http, &case).await,
                };
                let wanted = expected(&case, held);
                if got != wanted {
                    let name = &case.name;
                    wrong.push(format!(
                        "{name} by {protocol} as {grant:?}: {got:?}, not {wanted:?}"
                    ));
                }
                if case.name == "queue.delete" {
                    scene.broker.create_queue("mine", json!({"labels": ["team"]})).await;
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn no_operation_works_without_a_token() {
    let scene = Scene::start().await;
    let nobody = Caller::new(&scene.broker);
    for case in cases("nobody", Token { queue: 1, item: 1, secret: 1 }) {
        let on_wire = by_wire(&mut Raw::open(&scene.broker).await, 1, &case).await;
        let both = [on_wire, by_http(&nobody, &case).await];
        assert_eq!(both, [Some(Code::Unauthenticated); 2], "{}", case.name);
    }
}

#[test]
fn the_list_of_meant_roles_names_only_operations_that_exist() {
    let rows = rows();
    for name in MEANT.iter().flat_map(|(.., names)| names.split_whitespace()) {
        assert!(rows.iter().any(|row| row.name == name), "{name}");
    }
}
