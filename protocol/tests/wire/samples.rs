//! A message for every opcode, between them using every field and variant.

use botq_protocol::*;
use bytes::{Bytes, BytesMut};

pub const HEADER: Header = Header { request: 7, lowest_unanswered: 5, age: 0 };
const TOKEN: Token = Token { item: 42, secret: 0x1122_3344_5566_7788, queue: 3 };
const TIME: Time = Time(1_800_000_000_000);

pub fn encode(message: &impl Message) -> BytesMut {
    let mut bytes = BytesMut::new();
    message.encode(HEADER, &mut bytes).expect("a small message");
    bytes
}

fn failure() -> Failure {
    Failure { kind: FailureKind::Business, reason: "no such account".into() }
}

fn refusal() -> Refusal {
    Refusal::new(Code::LockLost, "the lock has ended")
}

pub fn requests() -> Vec<(&'static str, Request)> {
    let hello =
        Hello { client: *b"0123456789abcdef", token: "open sesame".into(), bot: "b".into() };
    let full = NewItem::new("{}").key("K-1").tag("région").header("trace", "t").defer(TIME);
    let full =
        NewItem { status: Some("fresh".into()), ..full.priority(Priority::Lowest).label("eu") };
    let items = vec![NewItem::new("1"), full];
    let add = Add { queue: "invoices".into(), items, partial: true, batch: Some(4) };
    let lock = Lock::any(["a", "a longer name"]).max(9).wait(Span(10)).lease(Span(60_000));
    let result = Some(Bytes::from("done"));
    let update = Update {
        status: Some("half".into()),
        data: Some("[]".into()),
        tags: Some(vec!["x".into()]),
        priority: Some(Priority::High),
    };
    let actions = [
        Action::complete(),
        Action::Complete(Completion {
            kind: CompletionKind::Warning,
            result,
            code: Some("W".into()),
        }),
        Action::Fail(failure()),
        Action::Defer(When::In(Span(500))),
        Action::Release,
        Action::Extend(Some(Span(1000))),
        Action::Update(Box::new(update)),
    ];
    let items = actions.map(|action| (TOKEN, action)).into();
    vec![
        ("hello", Request::Hello(hello)),
        ("add", Request::Add(add)),
        ("plain lock", Request::Lock(Lock::new("invoices"))),
        ("lock", Request::Lock(lock.key("K-1").id(42).tags("-x"))),
        ("settle", Request::Settle(Settle { items, next: Some(Lock::new("q")) })),
        ("admin", Request::Admin(AdminCall { name: "status".into(), json: "{}".into() })),
        ("stop waiting", Request::StopWaiting(6)),
        ("ping", Request::Ping(())),
    ]
}

pub fn replies() -> Vec<(&'static str, Reply)> {
    let refused = Added::Refused(Box::new(refusal()));
    let added = vec![Added::Added(1), Added::Duplicate(2), Added::Conflict(3), refused];
    let item = LockedItem {
        id: 42,
        token: TOKEN,
        data: "{}".into(),
        key: Some("K-1".into()),
        tags: vec!["x".into()],
        headers: vec![("trace".into(), "t".into())],
        priority: Priority::Low,
        attempt: 2,
        status: Some("half".into()),
        last_failure: Some(Box::new(failure())),
        lease_ends: TIME,
        context: None,
    };
    let locked = Locked { queue: "invoices".into(), items: vec![item], ..Locked::default() };
    let nothing = Locked {
        reason: Some(EmptyReason::Deferred),
        next_due: Some(TIME),
        retries_waiting: true,
        ..Locked::default()
    };
    let items = vec![Ok(Receipt { state: State::Deferred, until: Some(TIME) }), Err(refusal())];
    let welcome =
        Welcome { broker_version: "1.2.3".into(), term: 3, members: vec!["botqs://a:1".into()] };
    let redirect = Redirect {
        refusal: Refusal::new(Code::NotLeader, "a leads"),
        leader: Some("botqs://a:1".into()),
    };
    vec![
        ("refused", Reply::Refused(refusal())),
        ("welcome", Reply::Welcome(welcome)),
        ("redirect", Reply::Redirect(redirect)),
        ("added", Reply::Added(added)),
        ("locked", Reply::Locked(locked)),
        ("locked nothing", Reply::Locked(nothing.clone())),
        ("settled", Reply::Settled(Settled { items, next: Some(Ok(nothing)) })),
        ("admin reply", Reply::Admin(r#"{"queues":[]}"#.into())),
        ("pong", Reply::Pong(())),
    ]
}
