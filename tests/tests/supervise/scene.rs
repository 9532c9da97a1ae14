//! A broker that sends its mail to a server of the test's own.

use botq_client::Client;
use botq_protocol::admin::*;
use botq_protocol::{Action, Failure, FailureKind, Lock, NewItem, Settle};
use botq_tests::{Broker, Finished, Home, Setup, eventually_some};
use serde_json::{Value, json};

use crate::smtp::{PASSWORD, Smtp};

pub struct Scene {
    pub broker: Broker,
    pub admin: Client,
    pub smtp: Smtp,
    /// Holds the broker's configuration file.
    pub files: Home,
}

pub fn mail_settings(smtp: &Smtp) -> String {
    format!(
        "[mail]\nhost = '127.0.0.1'\nport = {}\nfrom = 'botq <botq@example.com>'\nuser = 'botq'\n\
         password = '{PASSWORD}'\nca_file = 'mail.pem'\n",
        smtp.port
    )
}

impl Scene {
    /// With the queue `q`.
    pub async fn start() -> Self {
        Self::with(Setup::default(), Smtp::start(false).await, |settings| settings).await
    }

    pub async fn with(setup: Setup, smtp: Smtp, change: impl Fn(String) -> String) -> Self {
        let files = Home::default();
        files.write("mail.pem", &smtp.certificate);
        let config = files.write("botq.toml", change(mail_settings(&smtp)));
        let broker = setup.argument("--config").argument(config).start().await;
        broker.create_queue("q", json!({})).await;
        Self { admin: broker.admin().await, broker, smtp, files }
    }

    /// With the address `NAME@example.com`.
    pub async fn user(&self, name: &str, grant: &str, zone: &str) -> UserLink {
        let create = CreateUser {
            name: name.into(),
            email: Some(format!("{name}@example.com")),
            time_zone: Some(zone.into()),
            grants: vec![grant.parse().unwrap()],
        };
        self.admin.call(create).await.unwrap()
    }

    pub async fn try_rule(&self, name: &str, rule: Value) -> botq_client::Result<SavedRule> {
        let rule = serde_json::from_value(rule).unwrap();
        self.admin.call(SaveRule { name: name.into(), rule, dry_run: false }).await
    }

    pub async fn rule(&self, name: &str, rule: Value) -> SavedRule {
        self.try_rule(name, rule).await.unwrap()
    }

    /// A rule for the custom events that have its name.
    pub async fn on(&self, name: &str, actions: Value) -> SavedRule {
        let rule = json!({"event": "custom", "conditions": {"subject": name}, "actions": actions});
        self.rule(name, rule).await
    }

    pub async fn emit(&self, name: &str, details: Value) {
        let details = serde_json::from_value(details).unwrap();
        self.admin.call(EmitEvent { name: name.into(), queue: None, details }).await.unwrap();
    }

    /// Saves a rule, sets it off, and gives its actions' outcomes.
    pub async fn fire(&self, name: &str, actions: Value) -> Vec<ActionOutcome> {
        let count = actions.as_array().unwrap().len();
        self.on(name, actions).await;
        self.emit(name, json!({})).await;
        self.settled(name, count).await
    }

    /// Returns once rules have read every event so far, and the actions within the broker that those
    /// called for are done.
    pub async fn catch_up(&self) {
        let name = format!("catch-up-{}", rand::random::<u64>());
        self.fire(&name, json!([{"action": "resume_queue", "queue": "none of that name"}])).await;
        self.admin.call(DeleteRule { name, dry_run: false }).await.unwrap();
    }

    /// A rule's, or for "" those of the broker's own mail. Oldest first.
    pub async fn outcomes(&self, rule: &str) -> Vec<ActionOutcome> {
        let (mut all, mut next) = (Vec::new(), Some(None));
        while let Some(cursor) = next {
            let page =
                self.admin.call(ListOutcomes { cursor, ..Default::default() }).await.unwrap();
            all.extend(page.outcomes);
            next = page.next.map(Some);
        }
        all.into_iter().rev().filter(|it| it.rule.as_deref().unwrap_or("") == rule).collect()
    }

    /// The outcomes, once there are at least `count` and none waits.
    pub async fn settled(&self, rule: &str, count: usize) -> Vec<ActionOutcome> {
        eventually_some("the actions are over", async || {
            let all = self.outcomes(rule).await;
            (all.len() >= count && all.iter().all(|it| it.state != ActionState::Waiting))
                .then_some(all)
        })
        .await
    }

    /// The first outcome that waits after a setback.
    pub async fn set_back(&self, rule: &str) -> ActionOutcome {
        let is_set_back = |it: &ActionOutcome| it.state == ActionState::Waiting && it.tries > 0;
        eventually_some("a try fails", async || {
            self.outcomes(rule).await.into_iter().find(is_set_back)
        })
        .await
    }

    /// Those of these types, oldest first.
    pub async fn events(&self, kinds: &str) -> Vec<Event> {
        let list = ListEvents { kind: Some(kinds.into()), limit: Some(1000), ..Default::default() };
        self.admin.call(list).await.unwrap().events
    }

    pub async fn wait_for(&self, kinds: &str, count: usize) -> Vec<Event> {
        let enough = async || Some(self.events(kinds).await).filter(|all| all.len() >= count);
        eventually_some(&format!("there are {count} of {kinds}"), enough).await
    }

    /// Newest first.
    pub async fn alerts(&self) -> Vec<Alert> {
        self.admin.call(ListAlerts::default()).await.unwrap().alerts
    }

    /// The data of a queue's items.
    pub async fn data(&self, queue: &str) -> Vec<Value> {
        let list = ListItems { queue: queue.into(), limit: Some(1000), ..Default::default() };
        let items = self.admin.call(list).await.unwrap().items;
        items.iter().map(|item| json!(item)["data"].clone()).collect()
    }

    /// Adds an item, locks it and does `action` to it.
    pub async fn work(&self, queue: &str, item: NewItem, action: Action) {
        let id = self.admin.add(queue, item).await.unwrap().id().unwrap();
        let token = self.admin.lock(Lock::new(queue).id(id)).await.unwrap().items[0].token;
        let settle = Settle { items: vec![(token, action)], next: None };
        self.admin.settle(settle).await.unwrap().items.remove(0).unwrap();
    }

    /// Runs `botq admin` with arguments that hold no spaces.
    pub async fn run(&self, arguments: &str) -> Finished {
        self.broker.run(["admin"].into_iter().chain(arguments.split(' '))).await
    }
}

pub fn failure(kind: FailureKind, reason: &str) -> Action {
    Action::Fail(Failure { kind, reason: reason.into() })
}

#[track_caller]
pub fn assert_states(outcomes: &[ActionOutcome], expected: &[ActionState]) {
    let states: Vec<_> = outcomes.iter().map(|outcome| outcome.state).collect();
    assert_eq!(states, expected, "{outcomes:#?}");
}
