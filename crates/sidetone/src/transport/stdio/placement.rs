//! Whether a request runs in the task that read it, or in a new one.
//!
//! The first is cheaper, but holds up the reading. So once requests are slow they get new tasks, which other cores can take.

use std::time::Duration;

/// A build without optimization is that much slower throughout, and should place its requests as a release does.
const SLOWDOWN: u64 = if cfg!(debug_assertions) { 10 } else { 1 };
/// One request can take this long only because its write woke the client, so it takes two in a row to count.
const SLOW: Duration = Duration::from_micros(50 * SLOWDOWN);
const VERY_SLOW: Duration = Duration::from_millis(SLOWDOWN);
/// How many requests get new tasks before the reading task tries one again.
const NEW_TASKS: u32 = 128;
/// After this many requests in a row that waited for nothing, the next ones are expected to do the same.
const QUICK_IN_A_ROW: u64 = 64;
/// Of such requests only one in this many is timed, since reading the clock is a fair part of their cost.
const TIMED_ONE_IN: u64 = 7;

#[derive(Default)]
pub(super) struct Placement {
    new_tasks_left: u32,
    was_slow: bool,
    quick_in_a_row: u64,
}

impl Placement {
    pub fn after_slow_request() -> Self {
        Self { new_tasks_left: NEW_TASKS, was_slow: true, quick_in_a_row: 0 }
    }

    /// To be asked once for each request.
    pub fn takes_new_task(&mut self) -> bool {
        let takes = self.new_tasks_left > 0;
        self.new_tasks_left -= u32::from(takes);
        takes
    }

    /// Whether the next request that runs in the reading task is to be timed.
    pub fn wants_time(&self) -> bool {
        self.was_slow || !self.has_only_quick_requests() || self.quick_in_a_row.is_multiple_of(TIMED_ONE_IN)
    }

    /// Notes that a request has ended in the reading task, and how long it took if it was timed.
    pub fn note_run(&mut self, took: Option<Duration>) {
        let took = took.unwrap_or_default();
        self.quick_in_a_row += 1;
        if took > VERY_SLOW || (took > SLOW && self.was_slow) {
            *self = Self::after_slow_request();
        }
        self.was_slow = took > SLOW;
    }

    /// Notes that a request, or the reading, had to go through the runtime.
    pub fn note_wait(&mut self) {
        self.quick_in_a_row = 0;
    }

    /// Whether the latest requests all ended in the reading task, in their first turn.
    pub fn has_only_quick_requests(&self) -> bool {
        self.quick_in_a_row >= QUICK_IN_A_ROW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_tasks_after(runs: &[Duration]) -> usize {
        let mut placement = Placement::default();
        runs.iter().for_each(|took| placement.note_run(Some(*took)));
        (0..1_000).take_while(|_| placement.takes_new_task()).count()
    }

    #[test]
    fn requests_get_new_tasks_for_a_while_after_two_slow_ones_or_one_that_is_very_slow() {
        assert_eq!(new_tasks_after(&[2 * SLOW, Duration::ZERO, 2 * SLOW]), 0);
        assert_eq!(new_tasks_after(&[2 * SLOW, 2 * SLOW]), 128);
        assert_eq!(new_tasks_after(&[2 * VERY_SLOW]), 128);
    }

    fn run(placement: &mut Placement, took: Duration) {
        let timed = placement.wants_time().then_some(took);
        placement.note_run(timed);
    }

    #[test]
    fn requests_that_turn_slow_are_noticed_within_eight_however_many_were_quick() {
        for quick in 0..200 {
            let mut placement = Placement::default();
            (0..quick).for_each(|_| run(&mut placement, Duration::ZERO));
            assert_eq!(placement.has_only_quick_requests(), quick >= 64);
            let mut slow_in_place = 0;
            while !placement.takes_new_task() && slow_in_place < 100 {
                run(&mut placement, 2 * SLOW);
                slow_in_place += 1;
            }
            assert!(slow_in_place <= 8, "{slow_in_place} after {quick}");
            assert!(!placement.has_only_quick_requests());
        }
    }
}
