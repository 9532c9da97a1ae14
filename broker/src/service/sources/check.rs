//! What a source's definition must be.

use botq_engine::Sieve;
use botq_protocol::admin::SourceDefinition;
use botq_protocol::{Refusal, check_word};

/// Kafka's own limit.
const TOPIC_BYTES: usize = 249;

pub fn definition(source: &SourceDefinition) -> Result<(), Refusal> {
    let topic = &source.topic;
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if ["", ".", ".."].contains(&&**topic)
        || topic.len() > TOPIC_BYTES
        || !topic.chars().all(is_legal)
    {
        return Err(Refusal::invalid(format!(
            "\"{topic:.256}\" cannot name a Kafka topic; give one name of up to {TOPIC_BYTES} \
             ASCII letters, digits, `.`, `_` and `-`"
        )));
    }
    if source.max_waiting == 0 {
        return Err(Refusal::invalid(
            "max_waiting must be at least 1; to add nothing, stop the source",
        ));
    }
    source.record_header.as_deref().map_or(Ok(()), |name| check_word("record_header", name))?;
    Sieve::new(source).map(drop)
}

/// Its offsets are of one topic, and stored in one queue.
pub fn change(old: &SourceDefinition, new: &SourceDefinition) -> Result<(), Refusal> {
    if (&old.topic, &old.queue) == (&new.topic, &new.queue) {
        return Ok(());
    }
    Err(Refusal::invalid(format!(
        "this source reads {:?} into {:?}, which cannot change; give the new one another name, or \
         delete this one first",
        old.topic, old.queue
    )))
}
