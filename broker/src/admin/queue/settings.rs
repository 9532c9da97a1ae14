//! Settings as they are typed and shown.

use botq_protocol::{Settings, SettingsPatch};
use serde_json::Value;

use crate::admin::name_and_value;
use crate::cli::table::fields;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = help())]
pub struct SetArguments {
    /// A setting, such as attempts=5, backoff=30s or labels=hr,eu. Can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    set: Vec<(String, String)>,
}

impl SetArguments {
    /// The broker judges names and values; this only gives each value its JSON type.
    pub fn patch(self) -> SettingsPatch {
        let defaults = Settings::default().to_patch();
        let typed = |(name, text): (String, String)| {
            let name = public_name(&name);
            let value = match defaults.get(&name) {
                Some(Value::String(_)) => text.into(),
                Some(Value::Array(_)) if !text.starts_with('[') && text != "null" => {
                    text.split(',').map(str::trim).filter(|part| !part.is_empty()).collect()
                }
                _ => serde_json::from_str(&text).unwrap_or_else(|_| text.into()),
            };
            (name, value)
        };
        self.set.into_iter().map(typed).collect()
    }
}

/// People who type flags all day also type `backoff-max`.
pub fn public_name(typed: &str) -> String {
    typed.replace('-', "_")
}

pub fn render(settings: &Settings) -> String {
    let plain = |value: &Value| match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        other => other.to_string(),
    };
    let lines = fields(settings.to_patch().iter().map(|(name, value)| (&**name, plain(value))));
    lines.lines().map(|line| format!("  {line}\n")).collect()
}

fn help() -> String {
    format!("Settings and their defaults:\n{}", render(&Settings::default()))
}
