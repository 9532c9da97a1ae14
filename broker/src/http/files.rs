//! A file as the plain body of a request or a reply.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use botq_engine::RequestId;
use botq_protocol::admin::{Export, FileFormat, GetImport, ImportInfo, Operation, StartImport};
use botq_protocol::{Refusal, limits};
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;
use tokio::time::timeout;

use super::incoming::{Incoming, Sender, Texts};
use super::reply::{Refused, Reply};
use super::{Api, PATIENCE, arguments, body};
use crate::service::{Call, Caller, Perform, Service};

/// The other parameters of an import are its options.
const OWN_PARAMETERS: [&str; 5] = ["queue", "name", "dry_run", "partial", "again"];
const LOOK_AGAIN: Duration = Duration::from_millis(25);

/// Answers once the import has ended. If the client leaves after sending the file, it goes on.
pub async fn import(State(api): State<Arc<Api>>, request: Request) -> Result<Response, Refused> {
    let (head, file) = request.into_parts();
    let is_form = head
        .headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"));
    let incoming = Incoming::from_request(Request::from_parts(head, Body::empty()), &api).await?;
    let (sender, envelope, start) = incoming.read(|texts, _| parse(texts)).await?;
    if is_form {
        return Err(Refusal::invalid(
            "send the file itself as the body, as curl --data-binary @FILE does",
        )
        .into());
    }
    let declared = axum::body::HttpBody::size_hint(&file).lower();
    Refusal::check_limit("the file's size in bytes", declared, limits::FILE_BYTES)
        .map_err(|refusal| Refused(StatusCode::PAYLOAD_TOO_LARGE, refusal))?;
    let queue = start.queue.clone();
    let import = sender.service.call(&sender.caller, envelope, start).await?.import;
    let mut info = upload(&sender, &queue, import, file).await?;
    while !info.state.has_ended() {
        tokio::time::sleep(LOOK_AGAIN).await;
        let call = Call { caller: &sender.caller, request: RequestId::Anonymous };
        sender.service.queue_for(call.caller, (GetImport::NAME, GetImport::ROLE), &queue)?;
        info = sender.service.perform(call, GetImport { queue: queue.clone(), import }).await?;
    }
    // A refusal, with the import's fields beside its own, so that its rows can be listed.
    let status = info.refusal.clone().map_or(StatusCode::OK, |refusal| Refused::from(refusal).0);
    let ended = Ended { refusal: info.refusal.clone(), info };
    Ok((status, Reply::new(&sender.caller, 512, &ended)?).into_response())
}

#[derive(serde::Serialize)]
struct Ended {
    #[serde(flatten)]
    refusal: Option<Refusal>,
    #[serde(flatten)]
    info: ImportInfo,
}

/// The parameters that `parse` takes.
pub fn import_fields(generator: &mut SchemaGenerator) -> Schema {
    let mut own = StartImport::json_schema(generator);
    let options = own.pointer_mut("/properties/options/properties").map(Value::take);
    if let (Some(Value::Object(fields)), Some(Value::Object(options))) =
        (own.get_mut("properties"), options)
    {
        fields.remove("options");
        fields.extend(options);
    }
    own.remove("required");
    own
}

fn parse(texts: &Texts) -> Result<StartImport, Refusal> {
    let all = texts.iter().map(|(name, values)| (name.replace('-', "_"), values.clone()));
    let (mut own, options): (Texts, Texts) =
        all.partition(|(name, _)| OWN_PARAMETERS.contains(&&**name));
    own.entry("name".into()).or_insert_with(|| vec!["upload".into()]);
    Ok(StartImport {
        options: arguments::parse(&options, b"{}")?,
        ..arguments::parse(&own, b"{}")?
    })
}

async fn upload(
    sender: &Sender,
    queue: &str,
    import: u32,
    file: Body,
) -> Result<ImportInfo, Refused> {
    let (mut pieces, mut data, mut part) = (file.into_data_stream(), BytesMut::new(), 0);
    loop {
        while data.len() < limits::PART_BYTES {
            let Some(piece) =
                timeout(PATIENCE, pieces.next()).await.map_err(|_| body::stalled())?
            else {
                break;
            };
            data.extend_from_slice(&piece.map_err(body::cut_short)?);
        }
        let bytes = data.split_to(data.len().min(limits::PART_BYTES)).freeze();
        let is_last = bytes.len() < limits::PART_BYTES;
        let info = sender.service.upload(&sender.caller, queue, (import, part), bytes).await?;
        if is_last {
            return Ok(info);
        }
        part += 1;
    }
}

/// A download that is forgotten when its client leaves.
struct Reading {
    service: Arc<Service>,
    caller: Caller,
    download: String,
    part: u64,
}

impl Reading {
    /// The next bytes, unless the download has ended.
    async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        loop {
            let piece =
                self.service.downloads.read(&self.caller, &self.download, self.part).await?;
            if piece.is_last {
                return Ok(None);
            }
            self.part += 1;
            if !piece.bytes.is_empty() {
                return Ok(Some(piece.bytes));
            }
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.service.downloads.forget(&self.download);
    }
}

/// A refusal after the first bytes breaks the reply off, so that no client takes it for whole.
pub async fn export<O: Export>(incoming: Incoming) -> Result<Response, Refused>
where
    Service: Perform<O>,
{
    let (Sender { service, caller, .. }, envelope, export) =
        incoming.read(arguments::parse::<O>).await?;
    let started = service.call(&caller, envelope, export).await?;
    let mut reading = Reading { service, caller, download: started.download, part: 0 };
    let first = reading.next().await?;
    let rest = stream::try_unfold(reading, async |mut reading| {
        Ok::<_, Refusal>(reading.next().await?.map(|bytes| (bytes, reading)))
    });
    let name = started.name.unwrap_or_else(|| format!("export.{}", started.format));
    let headers = [
        (CONTENT_TYPE, media_type(started.format).into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ];
    Ok((headers, Body::from_stream(stream::iter(first.map(Ok)).chain(rest))).into_response())
}

pub fn media_type(format: FileFormat) -> &'static str {
    match format {
        FileFormat::Csv => "text/csv",
        FileFormat::Tsv => "text/tab-separated-values",
        FileFormat::Jsonl => "application/jsonl",
        FileFormat::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        FileFormat::Xls => "application/vnd.ms-excel",
        FileFormat::Ods => "application/vnd.oasis.opendocument.spreadsheet",
    }
}
