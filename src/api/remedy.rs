//! What to do about each reason. `cgscaler explain` and the table in docs/operating.md both come from here.

use crate::scaling::Reason;

/// `None` for a reason that is part of normal work.
pub fn remedy(reason: Reason) -> Option<&'static str> {
    use Reason::*;
    Some(match reason {
        OnTarget | Learning | DelayPredicted | SpareCapacity | LagPerReplica | OnePerPartition | Asleep
        | Waking | KeepingCommits | ScaleDownDelay | Settling | TryingMore | TryingFewer | RiseExpected
        | JobRunning | Schedule => return None,

        SleepUnsafe => {
            "If the consumers use `auto.offset.reset=earliest`, set `offsetReset: earliest`. Otherwise the \
             group sleeps once every partition has a recent commit. If commits vanished, raise the brokers' \
             `offsets.retention.minutes`, then set `minReplicas` to 1 and back to 0."
        }
        PartitionCap => "If messages are late, add partitions or make each consumer faster.",
        GroupCap => {
            "If messages are late, use an assignor that spreads all topics together (`cooperative-sticky`, \
             `roundrobin` or `uniform`), run fewer consumers in each pod, or add partitions."
        }
        Reserve => {
            "To save pods, lower `goal.onTimePercent`, raise `goal.maxDelay`, or make pods start sooner."
        }
        SharedGroup => "Stop the workload that is no longer needed, or add partitions.",
        MaxReplicas => "If messages are late, raise `maxReplicas` or remove it.",
        MinReplicas => "To save pods, lower `minReplicas`.",
        StepLimit => "To get there sooner, raise or remove `behavior.maxStepUp` and `behavior.maxStepDown`.",
        Fallback => "Mend what the `Ready` condition names. Scaling resumes when Kafka can be read.",

        Suspended => "Set `mode: Auto` to resume.",
        RivalAutoscaler => {
            "Delete the autoscaler that the message names, or set `mode: Observe` to run beside it."
        }
        StoppedByUser => "Scale the target to 1 or more to resume.",
        ManualAssignment => {
            "Have the consumers call `subscribe()` instead of `assign()`, or size the workload by hand."
        }
        NoCommits => "Have the consumers commit their offsets to Kafka under this group's id.",

        Connecting => "Wait a few seconds. If it lasts, check that the operator's pod can reach the brokers.",
        BrokersUnreachable => {
            "Check `kafka.bootstrapServers`, whether that port needs `tls` or `sasl`, the brokers' \
             `advertised.listeners`, and network policies between the operator and the brokers."
        }
        UnknownHost => {
            "Correct the host's name. It is looked up from the operator's pod, so a Service in another \
             namespace is `name.namespace`."
        }
        TlsFailed => {
            "Check that `kafka.tls.ca` holds the CA that signed the brokers' certificates, that those name \
             the brokers' hosts, and that the client certificate and its key match and have not expired."
        }
        AuthenticationFailed => "Check `kafka.sasl.mechanism` and the credentials in the Secret.",
        NotAuthorized => "Grant the scaler's Kafka user Describe on the group and on each of its topics.",
        GroupNotFound => {
            "Check that `consumerGroup` is the consumers' `group.id` and that they use this cluster. A new \
             group appears when its first consumer joins. Share groups are not supported."
        }
        TopicNotFound => "Create the topic, or correct `topics` or `topicPattern`.",
        PartialData => "If it lasts, look for a broker that is down or a partition without a leader.",
        TooManyPartitions => "Narrow `topics` or `topicPattern`, or split the group.",
        LimitExceeded => "Bring what the message names within the limit that it gives.",
        ReaderFailed => {
            "If it lasts, check that `kafka.bootstrapServers` are Kafka brokers, and any proxy before them."
        }
        PlainTextRefused => {
            "Add `kafka.tls`, and use `https` for a token URL. On a network that you trust, you can set \
             `kafka.allowPlainText: true` instead."
        }
        ConnectionUnusable => {
            "Create the connection, or have an administrator list this namespace in it. The chart's \
             `allowedConnections` says which forms of `kafka` are allowed."
        }
        SecretUnusable => {
            "Create the Secret that the message names, with that key, or set `key` to one that it has."
        }
        InvalidSpec => "Correct the field that the message names.",
        TargetNotFound => "Create the workload in the scaler's namespace, or correct `scaleTargetRef`.",
        TargetUnusable => {
            "Check `scaleTargetRef.apiVersion` and `kind`. A kind other than Deployment and StatefulSet needs \
             a `/scale` subresource, and the chart's values must grant it to the operator."
        }
        CloudIdentityRefused => {
            "Give keys in `kafka.sasl.aws`, or have an administrator allow this namespace and these brokers \
             to use the operator's cloud identity."
        }

        HotPartition => {
            "Spread the keys more evenly or make the consumer faster. More pods cannot share one partition."
        }
        StuckPartition => {
            "Read the log of the member that the message names. One record probably fails every time: mend \
             the handler, or move the commit past it."
        }
        ScalingIneffective => {
            "Look for a bottleneck that the pods share, such as a database or a rate limit. A higher count \
             is tried again later."
        }
        RebalanceLoop => {
            "Raise the consumers' `max.poll.interval.ms` or lower `max.poll.records`, and check that pods \
             are not restarting."
        }
        PodsNotStarting => "Run `kubectl describe` on a pod that is not ready, and mend what it shows.",
        GoalUnreachable => "Raise `goal.maxDelay` or `minReplicas`, or make pods start sooner.",
        StandingDelay => {
            "If the consumers hold records or commits on purpose, raise `goal.maxDelay` above that wait."
        }
        LingeringMembers => {
            "Lower the consumers' `session.timeout.ms`, or have them leave the group as they stop."
        }
        GracePeriodTooShort => "Raise the pods' `terminationGracePeriodSeconds` above the longest job.",
        RetentionRisk => "Raise the topic's retention until the group has caught up.",
        RetentionLoss => {
            "Records were deleted before they were read. Produce them again if they matter, and raise the \
             topic's retention."
        }
        ReplicasReset => {
            "Remove `replicas` from the workload's manifest. With Argo CD, you can instead list \
             `/spec/replicas` in `ignoreDifferences` and set `RespectIgnoreDifferences=true`."
        }
    })
}
