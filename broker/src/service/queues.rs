//! Making, showing, changing and deleting queues.

use botq_engine::Now;
use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal, Settings, SettingsPatch, limits};
use futures_util::future::join_all;

use super::{Call, Caller, Perform, Service};
use crate::actors::{Create, Delete, QueueActor, QueueHandle, stopping};

const QUEUES_PER_PAGE: usize = 200;

/// Runs `change`, and answers with the queue as it then is.
async fn change<F>(queue: QueueHandle, change: F) -> Result<QueueInfo, Refusal>
where
    F: FnOnce(&mut QueueActor, Now) -> Result<(), Refusal> + Send + 'static,
{
    queue.ask(|actor, now| Ok(change(actor, now).map(|()| actor.info(now))?)).await
}

/// `noun` is what is being named, such as `queue`.
pub fn check_name(noun: &str, name: &str) -> Result<(), Refusal> {
    Refusal::check_limit(
        &format!("the {noun} name's size in bytes"),
        name.len(),
        limits::NAME_BYTES,
    )?;
    let is_allowed = |letter: char| letter.is_alphanumeric() || " -_.:".contains(letter);
    if name.starts_with(char::is_alphanumeric)
        && !name.ends_with(' ')
        && name.chars().all(is_allowed)
    {
        return Ok(());
    }
    Err(Refusal::invalid(format!(
        "{name:?} cannot name a {noun}: start with a letter or digit, and go on with letters, \
         digits, inner spaces and - _ . :"
    )))
}

impl Service {
    async fn find_or_make(
        &self,
        caller: &Caller,
        name: String,
        patch: &SettingsPatch,
    ) -> Result<QueueHandle, Refusal> {
        if let Some(queue) = self.directory.find(&name) {
            return Ok(queue);
        }
        check_name("queue", &name)?;
        let settings = Settings::default().patched(patch)?;
        botq_engine::check_settings(&settings)?;
        let create = Create { name, settings, by: caller.name().into() };
        self.registry.send(create).await.map_err(|_| stopping())?
    }
}

impl Perform<CreateQueue> for Service {
    async fn perform(&self, call: Call<'_>, create: CreateQueue) -> Result<QueueInfo, Refusal> {
        let queue = self.find_or_make(call.caller, create.queue, &create.settings).await?;
        change(queue, move |actor, _| {
            let profile = actor.queue.profile();
            let (has, wanted) = (profile.settings.to_patch(), profile.settings.patched(&create.settings)?.to_patch());
            let Some((name, value)) = has.iter().find(|(name, value)| wanted.get(*name) != Some(value)) else {
                return Ok(());
            };
            let message = format!(
                "the queue {:?} exists with {name} = {value}; to change that, use `botq admin queue update`",
                profile.name
            );
            Err(Refusal::new(Code::Conflict, message))
        })
        .await
    }
}

impl Perform<PutQueue> for Service {
    async fn perform(&self, call: Call<'_>, put: PutQueue) -> Result<QueueInfo, Refusal> {
        let queue = self.find_or_make(call.caller, put.queue, &put.settings).await?;
        let by = call.caller.name().to_owned();
        change(queue, move |actor, now| actor.configure(&put.settings, &by, now)).await
    }
}

impl Perform<UpdateQueue> for Service {
    async fn perform(&self, call: Call<'_>, update: UpdateQueue) -> Result<QueueInfo, Refusal> {
        let by = call.caller.name().to_owned();
        change(self.directory.get(&update.queue)?, move |actor, now| {
            actor.configure(&update.settings, &by, now)
        })
        .await
    }
}

impl Perform<GetQueue> for Service {
    async fn perform(&self, _: Call<'_>, get: GetQueue) -> Result<QueueInfo, Refusal> {
        change(self.directory.get(&get.queue)?, |_, _| Ok(())).await
    }
}

impl Perform<PauseQueue> for Service {
    async fn perform(&self, call: Call<'_>, pause: PauseQueue) -> Result<QueueInfo, Refusal> {
        let by = call.caller.name().to_owned();
        change(self.directory.get(&pause.queue)?, move |actor, now| {
            actor.queue.pause_locks(pause.until, &by, now)
        })
        .await
    }
}

impl Perform<ResumeQueue> for Service {
    async fn perform(&self, call: Call<'_>, resume: ResumeQueue) -> Result<QueueInfo, Refusal> {
        let by = call.caller.name().to_owned();
        change(self.directory.get(&resume.queue)?, move |actor, now| {
            actor.queue.resume_locks(Some(&by), now);
            Ok(())
        })
        .await
    }
}

impl Perform<ReopenQueue> for Service {
    async fn perform(&self, call: Call<'_>, reopen: ReopenQueue) -> Result<QueueInfo, Refusal> {
        let (request, by) = (call.request, call.caller.name().to_owned());
        let queue = self.directory.get(&reopen.queue)?;
        queue
            .ask(move |actor, now| actor.queue.reopen(request, &by, now).map(|()| actor.info(now)))
            .await
    }
}

impl Perform<DeleteQueue> for Service {
    async fn perform(&self, call: Call<'_>, delete: DeleteQueue) -> Result<QueueInfo, Refusal> {
        self.registry
            .send(Delete(delete, call.caller.name().into()))
            .await
            .map_err(|_| stopping())?
    }
}

impl Perform<ListQueues> for Service {
    async fn perform(&self, call: Call<'_>, list: ListQueues) -> Result<QueueList, Refusal> {
        let mut handles = self.directory.list_visible(
            list.cursor.as_deref(),
            QUEUES_PER_PAGE + 1,
            call.caller.sight(),
        );
        let has_more = handles.len() > QUEUES_PER_PAGE;
        handles.truncate(QUEUES_PER_PAGE);
        let next = handles.last().filter(|_| has_more).map(|last| last.name().into());
        let infos = join_all(handles.into_iter().map(|queue| change(queue, |_, _| Ok(())))).await;
        let was_deleted = |info: &Result<_, Refusal>| {
            info.as_ref().is_err_and(|why| why.code == Code::UnknownQueue)
        };
        Ok(QueueList {
            queues: infos
                .into_iter()
                .filter(|info| !was_deleted(info))
                .collect::<Result<_, _>>()?,
            next,
        })
    }
}
