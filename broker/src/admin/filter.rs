//! The filters as flags, for every verb that selects items: `#[command(flatten)] filter: FilterFlags`.

use botq_protocol::admin::Filter;
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::TimeZone;

#[derive(Clone)]
pub struct FilterFlags {
    /// Only what was on the command line.
    pub typed: Box<Filter>,
}

impl FilterFlags {
    /// For the broker, which must know whose days are meant.
    pub fn to_filter(&self) -> Filter {
        let time_zone = self.typed.time_zone.clone().or_else(own_time_zone);
        Filter { time_zone, ..*self.typed.clone() }
    }
}

/// By its name or its rules, or else by its present offset.
pub fn own_time_zone() -> Option<String> {
    let (zone, printer) = (TimeZone::system(), DateTimePrinter::new());
    let offset = TimeZone::fixed(zone.to_offset(Timestamp::now()));
    let zones = [zone, offset].into_iter().filter(|zone| !zone.is_unknown());
    zones.into_iter().find_map(|zone| printer.time_zone_to_string(&zone).ok())
}

/// Each flag's name, value and help.
fn flags() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    Filter::FIELDS.iter().map(|field| (field.name, field.value, field.help.trim())).chain([
        ("time-zone", "ZONE", "Whose days are meant, such as Europe/Berlin [default: yours]"),
        ("date-order", "dmy|mdy", "How to read 09/03/2027 [default: the broker's setting]"),
    ])
}

impl clap::Args for FilterFlags {
    fn augment_args(command: Command) -> Command {
        command.args(flags().map(|(name, value, help)| {
            let flag = Arg::new(name).long(name).value_name(value).help(help);
            // `--tags -blocked`. Elsewhere `--text --dry-run` would swallow the second flag.
            flag.help_heading("Filters").allow_hyphen_values(name == "tags")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for FilterFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let refuse = |why| clap::Error::raw(ErrorKind::InvalidValue, why);
        let mut typed = Box::<Filter>::default();
        for (name, ..) in flags() {
            let text = matches.get_one::<String>(name).cloned();
            typed.set(name, text).map_err(|why| refuse(why.message))?;
        }
        if let Some(flag) = typed.tags.as_ref().filter(|tags| tags.starts_with("--")) {
            return Err(refuse(format!("--tags needs its terms before {flag}")));
        }
        Ok(Self { typed })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
