//! A command of the agent's file. Names reach it as variables or as whole arguments, so no name is
//! ever part of text that a shell or program parses.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use tokio::process::Command;

const PLACES: [&str; 5] = ["node", "bot", "run", "queue", "container"];

#[derive(Deserialize)]
#[serde(try_from = "Words")]
pub struct Template {
    program: String,
    arguments: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = r#"write a command as a list, such as ["python", "bot.py"]"#)]
enum Words {
    List(Vec<String>),
}

fn place_of(word: &str) -> Option<&str> {
    word.strip_prefix('{')?.strip_suffix('}').filter(|place| PLACES.contains(place))
}

fn variable_of(place: &str) -> String {
    format!("BOTQ_{}", place.to_uppercase())
}

impl TryFrom<Words> for Template {
    type Error = String;

    fn try_from(Words::List(mut words): Words) -> Result<Self, String> {
        match words.first() {
            None => return Err("a command needs at least a program".into()),
            // Between double quotes `C:\bots` holds a backspace.
            Some(program) if program.contains(char::is_control) => {
                return Err("write a path that has backslashes between single quotes".into());
            }
            Some(_) => {}
        }
        for (index, word) in words.iter().enumerate() {
            let inside = PLACES.into_iter().find(|place| word.contains(&format!("{{{place}}}")));
            if let Some(place) = inside.filter(|_| index == 0 || place_of(word).is_none()) {
                return Err(format!(
                    "{{{place}}} can only be a whole argument after the program; elsewhere use the \
                     variable {}",
                    variable_of(place)
                ));
            }
        }
        Ok(Self { program: words.remove(0), arguments: words })
    }
}

impl Template {
    /// `names` are by their places. The agent's own token is kept from the command.
    pub fn fill(&self, folder: &Path, names: &[(&str, &str)]) -> Result<Command> {
        let is_path = Path::new(&self.program).components().count() > 1;
        let mut command = match is_path {
            true => Command::new(folder.join(&self.program)),
            false => Command::new(&self.program),
        };
        for word in &self.arguments {
            let Some(place) = place_of(word) else {
                command.arg(word);
                continue;
            };
            let name = names.iter().find(|(named, _)| *named == place);
            command
                .arg(name.with_context(|| format!("its command needs a {place}, and has none"))?.1);
        }
        for variable in PLACES.map(variable_of) {
            command.env_remove(variable);
        }
        command.env_remove("BOTQ_TOKEN").env_remove(super::relaunch::HANDOVER).current_dir(folder);
        command.envs(names.iter().map(|(place, name)| (variable_of(place), name)));
        Ok(command)
    }

    pub fn cannot_start(&self) -> String {
        format!("cannot start {}", self.program)
    }
}
