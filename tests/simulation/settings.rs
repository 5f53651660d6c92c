//! What the goal and `behavior` change.

use simulation::scaling::{Behavior, Goal, Mode, Policy, Reason};
use simulation::simulate::{Incident, Trace, Workload};

use crate::scenario::*;

fn with(behavior: Behavior) -> Policy {
    Policy { behavior, ..Policy::default() }
}

#[test]
fn an_explicit_scale_down_delay_replaces_the_adaptive_one() {
    let trace = Trace::steps("falls", &[(3 * HOUR, 500.0), (3 * HOUR, 50.0)]);
    for delay in [30, 2 * HOUR] {
        let policy = with(Behavior { scale_down_delay: Some(secs(delay)), ..Behavior::default() });
        let mut run = start_with(&trace, &twelve(1), policy);
        run.counts_in(3 * HOUR);
        assert_eq!(run.replicas(), 6);
        assert_eq!(run.counts_in(delay - 10), [0; 0]);
        run.counts_in(2 * MINUTE);
        assert_eq!(run.replicas(), 1);
    }
}

#[test]
fn step_limits_slow_the_way_but_do_not_change_where_it_ends() {
    let trace = Trace::steps("step", &[(HOUR, 500.0), (HOUR, 50.0)]);
    let policy = with(Behavior { max_step_up: Some(2), max_step_down: Some(1), ..Behavior::default() });
    let mut run = start_with(&trace, &twelve(1), policy);
    run.counts_in(HOUR);
    assert_eq!(run.replicas(), 6);
    assert_eq!(run.counts_in(15 * MINUTE), [5, 4, 3, 2, 1]);
    assert!(run.rescales().iter().all(|step| step.to <= step.from + 2 && step.from <= step.to + 1));
}

#[test]
fn an_observer_keeps_saying_what_it_would_do() {
    let trace = level(250.0);
    let mut run = start_with(&trace, &twelve(1), Policy { mode: Mode::Observe, ..Policy::default() });
    assert_eq!(run.counts_in(HOUR), [0; 0]);
    let decision = run.decision().unwrap();
    assert_eq!((decision.replicas, decision.why.reason), (12, Reason::DelayPredicted));
}

#[test]
fn a_sleeping_group_wakes_to_the_size_that_its_backlog_needs() {
    let trace = Trace::steps("job", &[(5 * MINUTE, 250.0), (HOUR, 0.0)]);
    for (backlog, pods) in [(100.0, 1), (16_000.0, 6)] {
        let mut run = start_with(&trace, &twelve(1), Policy { min_replicas: 0, ..Policy::default() });
        run.counts_in(30 * MINUTE);
        assert_eq!(run.replicas(), 0);
        run.suffer(Incident::Backlog(backlog));
        assert_eq!(run.counts_in(90), [pods]);
        assert_eq!(run.report().late_percent, 0.0);
    }
}

#[test]
fn a_batch_that_follows_the_record_that_woke_the_group_does_not_wait_for_the_first_pod() {
    let trace = Trace::steps("job", &[(5 * MINUTE, 250.0), (HOUR, 0.0)]);
    let mut run = start_with(&trace, &twelve(1), Policy { min_replicas: 0, ..Policy::default() });
    run.counts_in(30 * MINUTE);
    run.suffer(Incident::Backlog(12.0));
    assert_eq!(run.counts_in(7), [1]);
    run.suffer(Incident::Backlog(25_000.0));
    assert_eq!(run.counts_in(7), [12]);
}

#[test]
fn a_goal_that_start_up_makes_unreachable_is_reported_while_messages_are_late() {
    for (goal, reported) in [(60, true), (300, false)] {
        let trace = level(250.0);
        let policy = Policy { goal: Goal::MaxDelay(secs(goal)), ..Policy::default() };
        let mut run = start_with(&trace, &Workload { startup: secs(120), ..twelve(1) }, policy);
        run.counts_in(HOUR);
        assert_eq!(run.ever_diagnosed().contains(&Reason::GoalUnreachable), reported);
        assert_eq!(run.diagnosis(Reason::GoalUnreachable), None);
    }
}
