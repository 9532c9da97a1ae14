//! One timer for all queues' retries, deferrals and leases. It only wakes a queue; the engine decides.

use std::collections::BTreeSet;
use std::time::Duration;

use actix::WeakAddr;
use actix::prelude::*;
use hashbrown::HashMap;

use super::queue::{QueueActor, Wake};
use crate::clock;

const CLOCK_CHECK: Duration = Duration::from_secs(1);
/// More than the two clocks drift apart by themselves between checks.
const CLOCK_STEP_MILLIS: u64 = 250;

#[derive(Default)]
pub struct Scheduler {
    /// (steady time, queue)
    alarms: BTreeSet<(u64, u32)>,
    queues: HashMap<u32, (u64, WeakAddr<QueueActor>)>,
    timer: Option<SpawnHandle>,
    /// The wall clock less the steady one, as the alarms assume it.
    clock_offset: i64,
}

/// Replaces the queue's alarm.
pub struct WakeAt {
    pub steady: u64,
    pub number: u32,
    pub queue: WeakAddr<QueueActor>,
}

impl Message for WakeAt {
    type Result = ();
}

impl Actor for Scheduler {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.clock_offset = clock_offset();
        context.run_interval(CLOCK_CHECK, |scheduler, context| {
            // Due times are by the wall clock, so once it is set, every alarm may be wrong.
            if clock_offset().abs_diff(scheduler.clock_offset) > CLOCK_STEP_MILLIS {
                scheduler.clock_offset = clock_offset();
                scheduler.wake_until(u64::MAX, context);
            }
        });
    }
}

impl Handler<WakeAt> for Scheduler {
    type Result = ();

    fn handle(&mut self, WakeAt { steady, number, queue }: WakeAt, context: &mut Context<Self>) {
        if let Some((earlier, _)) = self.queues.insert(number, (steady, queue)) {
            self.alarms.remove(&(earlier, number));
        }
        self.alarms.insert((steady, number));
        if self.alarms.first() == Some(&(steady, number)) {
            self.wake_until(clock::now().steady, context);
        }
    }
}

impl Scheduler {
    fn wake_until(&mut self, steady: u64, context: &mut Context<Self>) {
        for (_, number) in self.alarms.extract_if(..=(steady, u32::MAX), |_| true) {
            if let Some(queue) = self.queues.remove(&number).and_then(|(_, queue)| queue.upgrade())
            {
                queue.do_send(Wake);
            }
        }
        if let Some(timer) = self.timer.take() {
            context.cancel_future(timer);
        }
        self.timer = self.alarms.first().map(|&(first, _)| {
            context.run_later(Duration::from_millis(first - steady), |scheduler, context| {
                scheduler.timer = None;
                scheduler.wake_until(clock::now().steady, context);
            })
        });
    }
}

fn clock_offset() -> i64 {
    let now = clock::now();
    now.wall.0.saturating_sub_unsigned(now.steady)
}
