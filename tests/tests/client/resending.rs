//! A call whose reply is lost takes effect once, and gets its first answer.

use std::collections::HashSet;
use std::time::Duration;

use botq_client::admin::{DeleteQueue, Role};
use botq_client::*;
use botq_tests::Broker;
use futures_util::future::join_all;

use crate::proxy::Proxy;
use crate::scene::{LONG_WAIT, QUEUE, Scene, soon};

/// Makes `call`, loses the broker's first reply, and checks that the caller gets that same reply.
async fn through_a_loss<T: Clone>(
    proxy: &Proxy,
    crash: Option<&mut Broker>,
    call: impl Future<Output = Result<T>>,
    reply: impl Fn(T) -> Reply,
) -> T {
    proxy.mute();
    let (answer, first) = tokio::join!(soon(call), async {
        let first = proxy.swallowed().await;
        match crash {
            Some(broker) => broker.restart().await,
            None => proxy.cut(),
        }
        first
    });
    let answer = answer.unwrap();
    assert_eq!(reply(answer.clone()), first);
    answer
}

async fn lose_every_first_reply(crash: bool) {
    let mut scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    let broker = &mut scene.broker;

    let add = client.add_many(QUEUE, vec![NewItem::new("same"); 6]);
    through_a_loss(&proxy, crash.then_some(broker), add, Reply::Added).await;
    let lock = client.lock(Lock::new(QUEUE).max(4));
    let locked = through_a_loss(&proxy, crash.then_some(broker), lock, Reply::Locked).await;
    let actions = [
        Action::complete(),
        Action::Fail(Failure::default()),
        Action::Defer(Span::hours(1).into()),
        Action::Release,
    ];
    let items = locked.items.iter().map(|item| item.token).zip(actions).collect();
    let settle = client.settle(Settle { items, next: Some(Lock::new(QUEUE)) });
    through_a_loss(&proxy, crash.then_some(broker), settle, Reply::Settled).await;

    let counts = scene.counts().await;
    assert_eq!((counts.total(), counts.completed, counts.locked), (6, 1, 1));
    let headers = proxy.take_requests().into_iter().map(|(header, _)| header);
    let sendings: Vec<_> = headers.map(|header| (header.request, header.age > 0)).collect();
    assert_eq!(sendings, [(1, false), (1, true), (2, false), (2, true), (3, false), (3, true)]);
}

#[tokio::test]
async fn after_a_lost_connection() {
    lose_every_first_reply(false).await;
}

#[tokio::test]
async fn after_a_killed_broker() {
    lose_every_first_reply(true).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_load_amid_cuts_and_kills_each_item_passes_once() {
    const TASKS: u64 = 24;
    const ROUNDS: u64 = 40;
    let mut scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    proxy.state().cut_every = Some(23);
    let tasks = (0..TASKS).map(|task| {
        let client = client.clone();
        tokio::spawn(async move {
            let mut seen = Vec::new();
            for round in 0..ROUNDS {
                client.add(QUEUE, NewItem::new(format!("{task}/{round}"))).await.unwrap();
                let item = client.lock(Lock::new(QUEUE)).await.unwrap().items.remove(0);
                client.complete(item.token).await.unwrap();
                seen.push(item.data);
            }
            seen
        })
    });
    let (seen, ()) = tokio::join!(soon(join_all(tasks)), async {
        for done in [100, 400] {
            botq_tests::eventually("work goes on", async || scene.counts().await.completed > done)
                .await;
            scene.broker.restart().await;
        }
    });
    let distinct: HashSet<_> = seen.into_iter().flat_map(Result::unwrap).collect();
    let counts = scene.counts().await;
    assert_eq!([distinct.len() as u64, counts.completed, counts.total()], [TASKS * ROUNDS; 3]);
    assert!(proxy.state().connections > 5);
}

#[tokio::test]
async fn a_lock_outlives_its_connection_and_its_broker() {
    let mut scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    scene.add(["mine"]).await;
    let item = client.lock(Lock::new(QUEUE)).await.unwrap().items.remove(0);
    proxy.cut();
    assert_eq!(scene.client.lock(Lock::new(QUEUE)).await.unwrap().items, []);
    scene.broker.restart().await;
    assert_eq!(scene.client.lock(Lock::new(QUEUE)).await.unwrap().items, []);
    assert_eq!(soon(client.complete(item.token)).await.unwrap().state, State::Completed);
    assert_eq!(scene.item(1).await.attempt, 1);
}

#[tokio::test]
async fn a_silent_connection_is_pinged_and_replaced() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config().heartbeat(Duration::from_secs(1))).await;
    proxy.mute();
    assert_eq!(soon(client.add(QUEUE, NewItem::new("1"))).await, Ok(Added::Added(1)));
    assert!(proxy.take_requests().iter().any(|(_, request)| *request == Request::Ping(())));
    assert_eq!(scene.counts().await.total(), 1);
}

#[tokio::test]
async fn unavailable_is_no_answer() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    proxy.state().refuse_next = Some(Code::Unavailable);
    assert_eq!(soon(client.add(QUEUE, NewItem::new("1"))).await, Ok(Added::Added(1)));
    assert_eq!(proxy.state().connections, 2);
}

#[tokio::test]
async fn a_resent_lock_waits_for_the_rest_of_its_time_and_holds_back_the_forgetting() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    let (locked, _) = tokio::join!(soon(client.lock(Lock::new(QUEUE).wait(LONG_WAIT))), async {
        scene.until_waiting(1).await;
        proxy.cut();
        botq_tests::eventually("it is resent", async || proxy.state().requests.len() == 2).await;
        client.add(QUEUE, NewItem::new("1")).await.unwrap()
    });
    assert_eq!(locked.unwrap().items.len(), 1);
    let [_, (_, Request::Lock(resent)), (add, _)] = &proxy.take_requests()[..] else { panic!() };
    assert!(Span::ZERO < resent.wait && resent.wait < LONG_WAIT);
    assert_eq!(*add, Header { request: 2, lowest_unanswered: 1, age: 0 });
}

#[tokio::test]
async fn a_resent_delete_does_not_claim_that_nothing_happened() {
    let scene = Scene::new().await;
    let (proxy, admin) = scene.proxied(scene.broker.config(Role::Admin)).await;
    proxy.mute();
    let delete = admin.call(DeleteQueue { queue: QUEUE.into(), ..DeleteQueue::default() });
    let (deleted, ()) = tokio::join!(soon(delete), async {
        proxy.swallowed().await;
        proxy.cut();
    });
    assert!(deleted.unwrap_err().may_have_taken_effect());
}

#[cfg(unix)]
#[tokio::test]
async fn a_wait_goes_on_across_a_clean_restart() {
    let mut scene = Scene::new().await;
    scene.add([1]).await;
    let (client, items) =
        (scene.client.clone(), vec![(scene.lock().await.token, Action::complete())]);
    let next = Some(Lock::new(QUEUE).wait(LONG_WAIT));
    let (settled, ()) = tokio::join!(soon(client.settle(Settle { items, next })), async {
        scene.until_waiting(1).await;
        scene.broker.terminate().await.succeeded();
        scene.broker.restart().await;
        scene.add([2]).await;
    });
    let Settled { items, next } = settled.unwrap();
    assert_eq!(items[0].as_ref().unwrap().state, State::Completed);
    assert_eq!(next.unwrap().unwrap().items[0].id, 2);
}
