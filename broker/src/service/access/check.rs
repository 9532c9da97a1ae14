//! Whether a caller may make a call. A queue outside their roles is refused as a missing one is.

use std::collections::{BTreeMap, BTreeSet};

use botq_protocol::admin::{CreateQueue, Operation, PutQueue, Reach, Role, UpdateQueue};
use botq_protocol::{Code, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Caller;
use super::account::Account;
use crate::actors::QueueHandle;
use crate::service::Service;

/// The fields of any operation or reply, each as JSON.
pub struct Fields(pub BTreeMap<String, Box<RawValue>>);

impl Fields {
    pub fn of(value: &impl Serialize) -> Result<Self, Refusal> {
        let fields = serde_json::to_vec(value).and_then(|json| serde_json::from_slice(&json));
        fields.map(Self).map_err(|error| Refusal::invalid(error.to_string()))
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }
}

/// Whether it is a single right, and not the role, that allows `call`.
fn require(
    account: &Account,
    held: Option<Role>,
    (call, role): (&str, Role),
    place: &str,
) -> Result<bool, Refusal> {
    if held >= Some(role) {
        return Ok(false);
    }
    if held.is_some() && account.has_right(call) {
        return Ok(true);
    }
    let held = held.map_or("no role".into(), |held| format!("only the role {held}"));
    let name = &account.name;
    let message = format!("{call} needs the role {role} on {place}, but {name:?} has {held}");
    Err(Refusal::new(Code::Forbidden, message))
}

impl Service {
    /// Gives the caller that is to perform the operation, if a single right makes it another.
    pub(in crate::service) fn authorize<O: Operation>(
        &self,
        caller: &Caller,
        fields: &Fields,
    ) -> Result<Option<Caller>, Refusal> {
        let (account, call) = (caller.account()?, (O::NAME, O::ROLE));
        let name = fields.get::<String>("queue").unwrap_or_default();
        let is_by_right = match O::reach() {
            Reach::Own => false,
            Reach::Anywhere => require(&account, account.role_anywhere(), call, "some queue")?,
            Reach::Broker => require(&account, account.role_on_broker(), call, "the whole broker")?,
            Reach::Queue if [CreateQueue::NAME, PutQueue::NAME].contains(&O::NAME) => {
                let held = account.role_on(&name, self.directory.find(&name).as_ref());
                require(&account, held, call, "this queue")?
            }
            Reach::Queue => self.find_queue(caller, &account, call, &name)?.1,
        };
        if [CreateQueue::NAME, PutQueue::NAME, UpdateQueue::NAME].contains(&O::NAME) {
            self.check_labels(&account, &name, fields)?;
        }
        Ok(is_by_right.then(|| caller.lifted(O::ROLE)))
    }

    /// Labels give others roles on a queue, so they are for those who give roles.
    fn check_labels(&self, account: &Account, name: &str, fields: &Fields) -> Result<(), Refusal> {
        if !fields.0.contains_key("labels") {
            return Ok(());
        }
        let has = self.directory.find(name).map(|queue| queue.labels().iter().cloned().collect());
        // Anything but a list or null is refused later, as a bad setting.
        let wanted = fields.get::<BTreeSet<String>>("labels").unwrap_or_default();
        if wanted == has.unwrap_or_default() {
            return Ok(());
        }
        let call = ("changing a queue's labels", Role::Admin);
        require(account, account.role_on_broker(), call, "the whole broker").map(drop)
    }

    /// The queue, if the caller has the role on it that the named call needs.
    pub fn queue_for(
        &self,
        caller: &Caller,
        call: (&str, Role),
        name: &str,
    ) -> Result<QueueHandle, Refusal> {
        Ok(self.find_queue(caller, &*caller.account()?, call, name)?.0)
    }

    fn find_queue(
        &self,
        caller: &Caller,
        account: &Account,
        call: (&str, Role),
        name: &str,
    ) -> Result<(QueueHandle, bool), Refusal> {
        let queue = self.directory.find(name);
        let held = account.role_on(name, queue.as_ref());
        let is_by_right = held.map(|_| require(account, held, call, "this queue")).transpose()?;
        queue.zip(is_by_right).ok_or_else(|| self.directory.unknown(name, caller.sight()))
    }

    /// Finds the queues of lock tokens. A hidden one is `None`, as a deleted one is.
    pub(in crate::service) fn queues_to_settle(
        &self,
        caller: &Caller,
    ) -> Result<impl Fn(u32) -> Result<Option<QueueHandle>, Refusal>, Refusal> {
        let (account, call) = (caller.account()?, ("settle", Role::Bot));
        require(&account, account.role_anywhere(), call, "some queue")?;
        Ok(move |number| {
            let Some(queue) = self.directory.by_number(number) else { return Ok(None) };
            let held = account.role_on(queue.name(), Some(&queue));
            held.map(|_| require(&account, held, call, "this queue").map(|_| queue)).transpose()
        })
    }
}
