//! What a process has used, as Linux tells it. Elsewhere these figures are absent.

#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub memory_mb: f64,
    pub peak_memory_mb: f64,
}

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds + other.cpu_seconds,
            memory_mb: self.memory_mb + other.memory_mb,
            peak_memory_mb: self.peak_memory_mb + other.peak_memory_mb,
        }
    }

    pub fn of(process: u32) -> Option<Self> {
        let file = |name| std::fs::read_to_string(format!("/proc/{process}/{name}")).ok();
        let (stat, status) = (file("stat")?, file("status")?);
        // User and system time, in hundredths of a second, counted from after the program's name.
        let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        let ticks: f64 = ticks.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<_>>()?;
        let megabytes = |label| {
            let kibibytes = status.split_once(label)?.1.split_whitespace().next()?;
            Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
        };
        Some(Self {
            cpu_seconds: ticks / 100.0,
            memory_mb: megabytes("VmRSS:")?,
            peak_memory_mb: megabytes("VmHWM:")?,
        })
    }
}
