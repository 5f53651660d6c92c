//! The fixed words that conditions, events, logs and metric labels give as reasons.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Reason {
            $($(#[$doc])* $name,)*
        }

        impl Reason {
            pub const ALL: &[Reason] = &[$(Self::$name,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }
    };
}

reasons! {
    // What demand asks for.
    /// The present count meets the goal.
    OnTarget,
    /// Too little has been seen to size the group.
    Learning,
    /// Messages would wait longer than `maxDelay`.
    DelayPredicted,
    /// Fewer pods would meet the goal.
    SpareCapacity,
    /// Messages are late and a pod's speed is not known, so more pods are tried.
    TryingMore,
    /// A pod may be faster than it has shown, so fewer are tried.
    TryingFewer,
    /// Pods start ahead of a rise in traffic that has come at this time before.
    RiseExpected,
    /// Pods stay for rises in traffic that come at random.
    Reserve,
    LagPerReplica,
    OnePerPartition,

    // Sleep.
    Asleep,
    Waking,
    /// A pod runs briefly so that the commits do not expire.
    KeepingCommits,
    /// Sleeping could skip records or lose commits.
    SleepUnsafe,

    // Limits and delays.
    PartitionCap,
    /// The assignor or the members in each pod leave fewer useful pods than partitions.
    GroupCap,
    /// Another workload runs members of the same group, so the two divide the cap.
    SharedGroup,
    MaxReplicas,
    MinReplicas,
    /// One of `schedules` raises the floor.
    Schedule,
    StepLimit,
    ScaleDownDelay,
    /// A step down now would cut a job short.
    JobRunning,
    /// The last rescale has not taken effect yet.
    Settling,
    Fallback,

    // Why the target is left alone.
    Suspended,
    RivalAutoscaler,
    StoppedByUser,
    /// The consumers call `assign()`, so more or fewer pods move no partition.
    ManualAssignment,
    NoCommits,

    // What cannot be read.
    /// The first reading has not arrived yet.
    Connecting,
    BrokersUnreachable,
    UnknownHost,
    TlsFailed,
    AuthenticationFailed,
    NotAuthorized,
    GroupNotFound,
    TopicNotFound,
    /// Some offsets are missing or stale.
    PartialData,
    TooManyPartitions,
    /// The scaler, or its cluster, is past one of the operator's limits of size.
    LimitExceeded,
    /// The process that reads this cluster ended, and is being started again.
    ReaderFailed,
    /// The connection would send a secret unencrypted, and the spec does not ask for that.
    PlainTextRefused,
    /// The connection that `connectionRef` names is missing, or this scaler may not use it.
    ConnectionUnusable,
    SecretUnusable,
    InvalidSpec,
    TargetNotFound,
    /// The target's kind is unknown or has no `/scale`, or the API server refuses to show or scale it.
    TargetUnusable,
    CloudIdentityRefused,

    // Diagnoses.
    HotPartition,
    StuckPartition,
    ScalingIneffective,
    RebalanceLoop,
    PodsNotStarting,
    /// Pods take too long to start for `maxDelay` to hold through a rise in traffic.
    GoalUnreachable,
    /// Messages wait although the members have time for them.
    StandingDelay,
    /// Members stay in the group after their pods have gone, and their partitions wait.
    LingeringMembers,
    /// Jobs take longer than a pod is given to stop.
    GracePeriodTooShort,
    RetentionRisk,
    RetentionLoss,
    /// Another tool keeps putting `replicas` back.
    ReplicasReset,
}

impl Reason {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|reason| reason.as_str() == name)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
