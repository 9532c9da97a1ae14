//! Bots, the calendars that limit their hours, and the switch for all work.

use crate::Time;

crate::names! {
    #[derive(Default)]
    pub enum Switch { #[default] Enable, Disable, Toggle }

    /// Why starting a bot is not worth it.
    pub enum Hindrance { WorkDisabled, BotDisabled, OutsideHours, Paused, Stopped, Empty }
}

super::arguments! {
    /// Lists bots by name.
    pub struct ListBots {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    pub struct GetBot {
        pub bot: String,
    }

    /// Changes a bot, which need not have called yet. Absent fields stay as they are.
    pub struct UpdateBot {
        pub bot: String,
        pub enabled: Option<bool>,
        /// Limits the bot to this calendar's working hours. Empty text lifts the limit.
        pub calendar: Option<String>,
    }

    /// Forgets a bot and its settings. It is known again from its next call.
    pub struct DeleteBot {
        pub bot: String,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Asks whether starting a bot is worth it.
    pub struct OkToRun {
        /// The caller if absent.
        pub bot: Option<String>,
        /// Also asks whether this queue would hand out an item now.
        pub queue: Option<String>,
    }

    /// Tells whether any bot may lock items.
    pub struct GetWork {}

    /// Lets all bots lock items, or none. Held items can always be settled.
    pub struct SwitchWork {
        pub to: Switch,
    }

    /// Lists calendars by name.
    pub struct ListCalendars {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    pub struct GetCalendar {
        pub name: String,
    }

    /// Makes a calendar, or replaces the one of this name.
    pub struct SaveCalendar {
        pub name: String,
        /// Such as `Europe/Berlin`.
        pub time_zone: String,
        /// Shifts such as `mon-fri 09:00-17:00` or `sat,sun 22:00-06:00`.
        pub hours: Vec<String>,
        /// Days on which no shift starts, such as `2027-12-25` or `2027-08-02..2027-08-13`.
        #[serde(default)]
        pub holidays: Vec<String>,
        /// Check it, and save nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Refused while a bot has the calendar. Replies with it as it was.
    pub struct DeleteCalendar {
        pub name: String,
        #[serde(default)]
        pub dry_run: bool,
    }
}

super::replies! {
    pub struct BotList {
        pub bots: Vec<BotInfo>,
        pub next: Option<String>,
    }

    pub struct BotInfo {
        pub name: String,
        pub enabled: bool,
        pub calendar: Option<String>,
        /// What keeps it from locking items now.
        pub hindrance: Option<Hindrance>,
        /// Its last call of any kind.
        pub last_heard: Option<Time>,
        /// When it last added, completed, failed or updated an item.
        pub last_progress: Option<Time>,
        /// The queues that it used last, of those that the caller may see.
        pub queues: Vec<String>,
    }

    pub struct RunAdvice {
        pub ok: bool,
        pub reason: Option<Hindrance>,
        /// When the bot's next shift starts, or the queue's next item falls due.
        pub not_before: Option<Time>,
    }

    pub struct WorkSwitch {
        pub enabled: bool,
        pub changed: Option<Time>,
        pub changed_by: Option<String>,
    }

    pub struct CalendarList {
        pub calendars: Vec<CalendarInfo>,
        pub next: Option<String>,
    }

    pub struct CalendarInfo {
        pub name: String,
        pub time_zone: String,
        pub hours: Vec<String>,
        pub holidays: Vec<String>,
        pub saved: Time,
        pub saved_by: String,
    }
}
