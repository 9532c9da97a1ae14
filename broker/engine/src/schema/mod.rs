//! The JSON Schema that a queue's data must fit.

mod load;

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use botq_protocol::{Refusal, Settings};
use serde_json::Value;

const URL: &str = "botq://queue/schema.json";

pub(crate) struct Schema {
    all: Schemas,
    root: SchemaIndex,
    /// How deeply data may be nested, if the schema bounds that.
    levels: Option<usize>,
}

/// Why data does not fit.
pub(crate) struct Misfit {
    /// Names fields, but quotes no value.
    pub place: String,
    detail: String,
}

/// Refuses what [`Settings`] cannot judge by themselves.
pub fn check_settings(settings: &Settings) -> Result<(), Refusal> {
    Schema::of(settings).map(drop)
}

impl Schema {
    pub fn of(settings: &Settings) -> Result<Option<Box<Self>>, Refusal> {
        let Some(schema) = &settings.schema else { return Ok(None) };
        let (mut all, mut compiler) = (Schemas::new(), Compiler::new());
        // The default loader reads files. This one knows no scheme, so it loads nothing.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(URL, schema.clone()).expect("the URL is absolute");
        match compiler.compile(URL, &mut all) {
            Ok(root) => {
                let levels = load::most_levels(schema).map_err(|why| why.at("setting schema"))?;
                Ok(Some(Box::new(Self { all, root, levels })))
            }
            Err(boon::CompileError::LoadUrlError { url, .. }) => Err(Refusal::invalid(format!(
                "setting schema: it refers to {url:.200}, but nothing is loaded from files or \
                 URLs; put that part under $defs"
            ))),
            Err(why) => {
                Err(Refusal::invalid(format!("setting schema: {:.600}", format!("{why:#}"))))
            }
        }
    }

    pub fn misfit(&self, data: &[u8]) -> Option<Misfit> {
        let place = |at: &str| format!("the data does not fit the queue's schema{at}");
        let value = match serde_json::from_slice::<Value>(data) {
            Ok(value) => value,
            Err(why) => {
                return Some(Misfit {
                    place: place(", since it is not JSON"),
                    detail: why.to_string(),
                });
            }
        };
        if let Some(levels) = self.levels.filter(|&levels| load::levels_of(&value) > levels) {
            return Some(Misfit {
                place: place(", since it is nested too deeply"),
                detail: format!("this schema can check {levels} levels"),
            });
        }
        let error = self.all.validate(&value, self.root).err()?;
        let cause = std::iter::successors(Some(&error), |error| error.causes.first()).last()?;
        let at = cause.instance_location.to_string();
        let at = if at.is_empty() { at } else { format!(" at {at:.200}") };
        Some(Misfit { place: place(&at), detail: cause.kind.to_string() })
    }
}

impl From<Misfit> for Refusal {
    fn from(Misfit { place, detail }: Misfit) -> Self {
        Self::invalid(format!("{place}: {detail:.300}"))
    }
}
