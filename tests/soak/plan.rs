//! How many faults there are to be, and which comes next.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

pub struct Plan {
    /// Faults go on until there have been this many, `span` has passed, and each kind has had its turn.
    pub faults: usize,
    pub span: Duration,
    /// How long something may stay frozen or cut off.
    pub longest_pause: Duration,
    /// The signal that takes all brokers away at the end, and the least time that they stay away.
    pub outage: (&'static str, Duration),
    /// How soon the neighbour of a tenant that misbehaves must wake.
    pub wake_within: Duration,
}

pub struct Run {
    pub plan: Plan,
    seed: u64,
    start: Instant,
    done: RefCell<BTreeMap<String, usize>>,
    /// When the API server's last restart is over, with the time that its clients take to return.
    api_server_back: Cell<Instant>,
    slowest_wake: Cell<Duration>,
}

impl Run {
    pub fn start(plan: Plan) -> Result<Self> {
        let seed = std::env::var("SOAK_SEED").map_or(Ok(1), |seed| seed.parse())?;
        println!("SOAK_SEED={seed}");
        Ok(Self {
            plan,
            seed,
            start: Instant::now(),
            done: RefCell::default(),
            api_server_back: Instant::now().into(),
            slowest_wake: Cell::default(),
        })
    }

    /// Each line of faults has its own, so that its order does not depend on timing.
    pub fn rng(&self, line: u64) -> Rng {
        Rng::with_seed(self.seed.wrapping_mul(3) + line)
    }

    /// Gives each of `kinds` once, then shuffles `deck` again and again for as long as the plan asks.
    pub fn deal<'a, T: Copy>(
        &'a self,
        kinds: &[T],
        deck: &'a [T],
        mut rng: Rng,
    ) -> impl Iterator<Item = T> + use<'a, T> {
        let mut shuffled = move |cards: &[T]| {
            let mut cards = cards.to_vec();
            rng.shuffle(&mut cards);
            cards
        };
        let first = shuffled(kinds);
        let more = std::iter::repeat_with(move || shuffled(deck)).flatten();
        first.into_iter().chain(more.take_while(|_| !self.is_over()))
    }

    pub fn is_over(&self) -> bool {
        self.count() >= self.plan.faults && self.start.elapsed() >= self.plan.span
    }

    /// No operator can wake a group meanwhile, so such a wake is not timed.
    pub async fn restarting_api_server<T>(&self, restart: impl Future<Output = T>) -> T {
        self.api_server_back.set(Instant::now() + Duration::from_secs(3600));
        let outcome = restart.await;
        self.api_server_back.set(Instant::now() + Duration::from_secs(20));
        outcome
    }

    pub fn api_server_was_up_since(&self, moment: Instant) -> bool {
        self.api_server_back.get() <= moment
    }

    pub fn note_slowest_wake(&self, took: Duration) {
        self.slowest_wake.set(took);
    }

    pub fn check_wakes(&self) -> Result<()> {
        let slowest = self.slowest_wake.get();
        anyhow::ensure!(slowest <= self.plan.wake_within, "the neighbour took {slowest:?} to wake");
        Ok(())
    }

    /// Short pauses are the more common, in life as here.
    pub fn pause(&self, rng: &mut Rng) -> Duration {
        Duration::from_millis(500) + self.plan.longest_pause.mul_f64(rng.f64().powi(3))
    }

    pub fn note(&self, fault: String) {
        *self.done.borrow_mut().entry(fault.clone()).or_default() += 1;
        println!("{:>5}s fault {}: {fault}", self.start.elapsed().as_secs(), self.count());
    }

    fn count(&self) -> usize {
        self.done.borrow().values().sum()
    }

    pub fn report(&self) {
        println!("{} faults in {}s: {:#?}", self.count(), self.start.elapsed().as_secs(), self.done.borrow());
    }
}
