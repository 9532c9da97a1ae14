//! Which path leads where. A route is served and described from the same line.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::handler::Handler;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, MethodRouter, on};
use botq_protocol::admin::{self, Export, ImportInfo, Operation, Reach, Role, UserSession};
use botq_protocol::admin::{ExportBatch, ExportBatchFile, ExportItems, ExportRejects};
use botq_protocol::{Code, Receipt, Refusal, for_each_operation};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

use super::health::{Health, health};
use super::incoming::Incoming;
use super::lock::{LockBody, LockedJson, lock};
use super::openapi::{self, Answer, Entry};
use super::reply::{Refused, Reply};
use super::settle::{self, WithNext};
use super::verbs::{
    AskApproval, Attach, Complete, Defer, Extend, Fail, Finish, Manual, Release, Return, Start,
    Update, Verb,
};
use super::{Api, add, arguments, files, metrics, sign_in};
use crate::actors::stopping;
use crate::service::{Perform, Service};

struct Route {
    entry: Entry,
    handler: MethodRouter<Arc<Api>>,
}

pub fn all() -> Router<Arc<Api>> {
    let add = |router: Router<_>, route: Route| router.route(route.entry.path, route.handler);
    let router = routes().fold(Router::new(), add);
    router.method_not_allowed_fallback(wrong_method).fallback(unknown_route)
}

fn routes() -> impl Iterator<Item = Route> {
    macro_rules! table {
        ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
            vec![$(operation::<admin::$operation>()),*]
        };
    }
    for_each_operation!(table).into_iter().chain(work()).chain(plain_files()).chain(service())
}

fn work() -> [Route; 16] {
    [
        Route::new("POST /v1/queues/{queue}/items", "item.add", add::add)
            .about(Role::Bot, "Adds items. One bad item refuses all, unless `partial` is true.")
            .json::<add::Body<add::Item<'_>>, add::Outcomes>(),
        Route::new("POST /v1/queues/{queue}/lock", "lock.take", lock)
            .about(Role::Bot, "Hands out items under a lease. With none, `reason` says why.")
            .json::<LockBody, LockedJson>(),
        Route::new("POST /v1/lock", "lock.take_any", lock)
            .about(Role::Bot, "Hands out items of one of several `queues`, by their priority.")
            .json::<LockBody, LockedJson>(),
        Route::new("POST /v1/locks", "lock.settle", settle::many)
            .about(Role::Bot, "Settles many locks in one commit. Each gets a receipt or a refusal.")
            .json::<settle::Many, WithNext<settle::Receipts>>(),
        verb::<Complete>("POST /v1/locks/{token}/complete", "Completes the item, or its step."),
        verb::<Finish>("POST /v1/locks/{token}/finish", "Completes it, and skips further steps."),
        verb::<AskApproval>("POST /v1/locks/{token}/ask_approval", "Has it wait for an approval."),
        verb::<Manual>("POST /v1/locks/{token}/manual", "Hands the item to a person."),
        verb::<Return>("POST /v1/locks/{token}/return", "Cancels it for a deferred successor."),
        verb::<Start>("POST /v1/locks/{token}/start", "Begins the attempt of a reservation."),
        verb::<Attach>("POST /v1/locks/{token}/attach", "Adds reports, signals and files."),
        verb::<Fail>("POST /v1/locks/{token}/fail", "Fails the attempt. `until` tells of a retry."),
        verb::<Defer>("POST /v1/locks/{token}/defer", "Puts the item off, and uses no attempt."),
        verb::<Release>("POST /v1/locks/{token}/release", "Puts the item back in its old place."),
        verb::<Extend>("POST /v1/locks/{token}/extend", "Starts a new lease."),
        verb::<Update>("POST /v1/locks/{token}/update", "Changes the item, which stays locked."),
    ]
}

fn plain_files() -> [Route; 6] {
    let mut import = Route::new("POST /v1/queues/{queue}/import", "import.file", files::import)
        .about(Role::Bot, "Imports the file in the body, and answers when the import has ended.")
        .answer(Answer::json::<ImportInfo>());
    (import.entry.fields, import.entry.takes_file) = (files::import_fields, true);
    [
        import,
        export::<ExportItems>(),
        export::<ExportBatch>(),
        export::<ExportBatchFile>(),
        export::<ExportRejects>(),
        export::<admin::ExportLog>(),
    ]
}

fn service() -> [Route; 5] {
    [
        Route::new("POST /v1/sessions", "session.start", sign_in::sign_in)
            .about(None, "Signs a user in. The session's token serves as a bearer token.")
            .json::<sign_in::SignIn, UserSession>(),
        Route::new("POST /v1/resets", "session.ask_for_reset", sign_in::ask_for_reset)
            .about(
                None,
                "Mails a user a link to choose a new password. It tells nobody if they exist.",
            )
            .json::<sign_in::AskForReset, Map<String, Value>>(),
        Route::new("GET /metrics", "status.metrics", metrics::metrics)
            .about(Role::Viewer, "Figures for Prometheus, of the queues that the caller may see.")
            .answer(Answer::Metrics),
        Route::new("GET /health", "status.health", health)
            .about(None, "Says whether the broker can take writes.")
            .answer(Answer::Health(SchemaGenerator::subschema_for::<Health>)),
        Route::new("GET /openapi.json", "status.openapi", description)
            .about(None, "Describes this API."),
    ]
}

fn operation<O: Operation>() -> Route
where
    Service: Perform<O>,
{
    Route::at(O::METHOD, O::PATH, O::NAME, operate::<O>).like::<O>()
}

/// The file of `O` as a plain reply.
fn export<O: Export>() -> Route
where
    Service: Perform<O>,
{
    let route = Route::at("GET", O::PATH, &format!("{}_stream", O::NAME), files::export::<O>);
    route.like::<O>().answer(Answer::File)
}

fn verb<V: Verb + JsonSchema>(line: &'static str, about: &'static str) -> Route {
    let name = format!("lock.{}", line.rsplit('/').next().unwrap_or_default());
    Route::new(line, &name, settle::one::<V>).about(Role::Bot, about).json::<V, WithNext<Receipt>>()
}

impl Route {
    /// `line` is a method and a path.
    fn new<T: 'static>(line: &'static str, name: &str, handler: impl Handler<T, Arc<Api>>) -> Self {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        Self::at(method, path, name, handler)
    }

    fn at<T: 'static>(
        method: &'static str,
        path: &'static str,
        name: &str,
        handler: impl Handler<T, Arc<Api>>,
    ) -> Self {
        let filter = method.parse::<Method>().ok().and_then(|method| method.try_into().ok());
        let filter: MethodFilter = filter.expect("each route has a standard method");
        let entry = Entry {
            method,
            path,
            name: name.into(),
            role: None,
            reach: Reach::Queue,
            about: "",
            fields: <Map<String, Value>>::json_schema,
            takes_file: false,
            answer: Answer::json::<Map<String, Value>>(),
        };
        Self { entry, handler: on(filter, handler) }
    }

    fn about(mut self, role: impl Into<Option<Role>>, about: &'static str) -> Self {
        (self.entry.role, self.entry.about) = (role.into(), about);
        self
    }

    fn like<O: Operation>(mut self) -> Self {
        self.entry.reach = O::reach();
        self.about(O::ROLE, "").json::<O, O::Reply>()
    }

    fn json<Fields: JsonSchema, Reply: JsonSchema>(mut self) -> Self {
        self.entry.fields = Fields::json_schema;
        self.answer(Answer::json::<Reply>())
    }

    fn answer(mut self, answer: Answer) -> Self {
        self.entry.answer = answer;
        self
    }
}

async fn description() -> impl IntoResponse {
    static TEXT: LazyLock<String> =
        LazyLock::new(|| openapi::document(routes().map(|route| route.entry)).to_string());
    ([(CONTENT_TYPE, "application/json")], TEXT.as_str())
}

async fn operate<O: Operation>(incoming: Incoming) -> Result<Reply, Refused>
where
    Service: Perform<O>,
{
    let (sender, envelope, operation) = incoming.read(arguments::parse::<O>).await?;
    let is_reading = O::METHOD == "GET";
    let call = async move {
        let (sender, envelope) = (sender, envelope);
        let answer = sender.service.call(&sender.caller, envelope, operation).await?;
        let room = sender.caller.room.left();
        let reply = Reply::new(&sender.caller, 512, &answer)?;
        if is_reading && reply.as_ref().len() > room {
            let message = "too many large replies are under way; ask again soon, or for less";
            return Err(Refusal::new(Code::Unavailable, message));
        }
        Ok(reply)
    };
    // A change of several steps goes on to its end if the client leaves.
    Ok(if is_reading { call.await } else { tokio::spawn(call).await.map_err(|_| stopping())? }?)
}

async fn wrong_method(method: Method, uri: Uri) -> Refused {
    let message = format!("{} takes no {method}; the Allow header says what it takes", uri.path());
    Refused(StatusCode::METHOD_NOT_ALLOWED, Refusal::invalid(message))
}

async fn unknown_route(uri: Uri) -> Refused {
    let message = format!("there is no route {}; /openapi.json lists them", uri.path());
    Refusal::new(Code::NotFound, message).into()
}
