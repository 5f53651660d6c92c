apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: consumergroupscalers.cgscaler.io
spec:
  group: cgscaler.io
  names:
    kind: ConsumerGroupScaler
    plural: consumergroupscalers
    shortNames:
    - cgs
    singular: consumergroupscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scaleTargetRef.name
      name: Target
      type: string
    - jsonPath: .spec.consumerGroup
      name: Group
      priority: 1
      type: string
    - jsonPath: .status.partitions
      name: Partitions
      type: integer
    - jsonPath: .status.cap
      name: Cap
      type: integer
    - jsonPath: .status.lag
      name: Lag
      type: integer
    - jsonPath: .status.delay
      name: Delay
      type: string
    - jsonPath: .status.currentReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="OnTime")].status
      name: On-Time
      priority: 1
      type: string
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Keeps a Kafka consumer group up with its topics, on the fewest pods and with none idle.
        properties:
          spec:
            description: Scales the workload that runs a Kafka consumer group.
            properties:
              additionalGroups:
                description: Other groups that the same pods run, each with discovered topics. The largest demand and the largest cap count, and sleep needs all of them idle.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              behavior:
                description: Delays and step limits.
                properties:
                  idleTimeout:
                    description: 'How long a group with `minReplicas: 0` must be idle before it sleeps. By default 5m.'
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in whole hours, minutes and seconds, such as 30s, 5m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                  maxStepDown:
                    description: The most pods to remove in one step, with 30s between steps. By default there is no limit.
                    format: int32
                    maximum: 100000.0
                    minimum: 1.0
                    type: integer
                  maxStepUp:
                    description: The most pods to add in one step, with 30s between steps. By default there is no limit.
                    format: int32
                    maximum: 100000.0
                    minimum: 1.0
                    type: integer
                  scaleDownDelay:
                    description: How long fewer pods must have been enough before the count goes down. By default `maxDelay` adapts it to the traffic, and all else waits 5m.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in whole hours, minutes and seconds, such as 30s, 5m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                  wake:
                    description: 'With `minReplicas: 0`, when a sleeping group wakes. `Immediately`, the default, is at the first record. `WhenDue` is when the oldest record would otherwise be late, so that a trickle is handled in batches.'
                    enum:
                    - Immediately
                    - WhenDue
                    - null
                    type: string
                type: object
              consumerGroup:
                description: The consumers' `group.id`.
                maxLength: 255
                minLength: 1
                type: string
              consumersPerPod:
                description: The members that each pod adds to the group. By default this is observed.
                format: int32
                maximum: 10000.0
                minimum: 1.0
                type: integer
              excludeTopics:
                description: Topics to leave out of those that are discovered or that match `topicPattern`, such as a dead-letter topic. `*` stands for any part of a name. Their records neither add pods nor wake the group.
                items:
                  maxLength: 249
                  pattern: ^[a-zA-Z0-9._*-]+$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              fallback:
                description: A floor for when Kafka cannot be read. By default the count is held.
                properties:
                  after:
                    default: 2m
                    description: How long Kafka must have been unreadable.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in whole hours, minutes and seconds, such as 30s, 5m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                  replicas:
                    description: The count to rise to, within the last known cap. A higher count is kept.
                    format: int32
                    maximum: 100000.0
                    minimum: 1.0
                    type: integer
                required:
                - replicas
                type: object
              goal:
                description: 'What to scale for: one of three goals. By default, a `maxDelay` of 60s.'
                properties:
                  lagPerReplica:
                    description: One replica for this many messages of lag.
                    format: int64
                    minimum: 1.0
                    type: integer
                  maxDelay:
                    description: How long a message may wait. The operator learns what a pod can do, and picks the fewest that keep to this.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in whole hours, minutes and seconds, such as 30s, 5m or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,4}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                  onTimePercent:
                    description: Under `maxDelay`, the share of messages to keep on time through rises in traffic that come at random. A higher share keeps more pods in reserve. By default 99.
                    format: double
                    maximum: 100.0
                    minimum: 0.0
                    type: number
                  onePerPartition:
                    description: Always run at the cap, following partitions as they are added.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: set only one of maxDelay, lagPerReplica and onePerPartition
                  rule: '(has(self.maxDelay) ? 1 : 0) + (has(self.lagPerReplica) ? 1 : 0) + (has(self.onePerPartition) && self.onePerPartition ? 1 : 0) <= 1'
                - fieldPath: .maxDelay
                  message: 'no group can meet a maxDelay of zero: give at least 1s, or use onePerPartition'
                  rule: '!has(self.maxDelay) || self.maxDelay.matches(''[1-9]'')'
                - fieldPath: .onTimePercent
                  message: 'only maxDelay keeps a reserve: remove onTimePercent, or the other goal'
                  rule: '!has(self.onTimePercent) || !(has(self.lagPerReplica) || (has(self.onePerPartition) && self.onePerPartition))'
              kafka:
                description: How to reach the brokers.
                properties:
                  allowPlainText:
                    description: 'Allow a password or a token to travel unencrypted: PLAIN or OAUTHBEARER without `tls`, or an `http` token URL.'
                    type: boolean
                  bootstrapServers:
                    description: Brokers to connect to first, each as `host:port`.
                    items:
                      maxLength: 260
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-validations:
                    - message: write one broker in each item as host:port, such as kafka:9092, with no scheme or comma
                      rule: self.all(server, server.matches('^([A-Za-z0-9._-]+|\\[[0-9A-Fa-f:.]+\\]):[0-9]{1,5}$'))
                  connectionRef:
                    description: A connection that holds the brokers and the credentials, in place of every other field here.
                    properties:
                      kind:
                        default: KafkaConnection
                        description: A `KafkaConnection` is in the scaler's namespace. A `ClusterKafkaConnection` must name that namespace.
                        enum:
                        - KafkaConnection
                        - ClusterKafkaConnection
                        type: string
                      name:
                        description: The connection's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  sasl:
                    description: Authenticate with SASL.
                    properties:
                      aws:
                        description: The region and identity, for AWS_MSK_IAM.
                        properties:
                          accessKeyId:
                            description: The access key's id. Without keys the operator's own identity signs, where an administrator allows it. The usual key is `accessKeyId`.
                            properties:
                              key:
                                description: The key in the Secret, where it is not the usual one.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          region:
                            description: The cluster's region, such as `eu-west-1`.
                            maxLength: 32
                            pattern: ^[a-z0-9-]+$
                            type: string
                          secretAccessKey:
                            description: The access key's secret. The usual key is `secretAccessKey`.
                            properties:
                              key:
                                description: The key in the Secret, where it is not the usual one.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          sessionToken:
                            description: The session token of temporary keys. The usual key is `sessionToken`.
                            properties:
                              key:
                                description: The key in the Secret, where it is not the usual one.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - region
                        type: object
                        x-kubernetes-validations:
                        - message: set both accessKeyId and secretAccessKey, or no key at all to use the operator's own identity
                          rule: has(self.accessKeyId) == has(self.secretAccessKey) && (!has(self.sessionToken) || has(self.accessKeyId))
                      kerberos:
                        description: The principal and its keytab, for GSSAPI.
                        properties:
                          brokerRealm:
                            description: The brokers' realm, if it is not the principal's.
                            maxLength: 255
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                            type: string
                          kdcs:
                            description: The realm's KDCs, each as `host` or `host:port`. By default they are looked up in DNS.
                            items:
                              maxLength: 260
                              pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?$
                              type: string
                            maxItems: 16
                            type: array
                          keytab:
                            description: The principal's keytab. The usual key is `keytab`.
                            properties:
                              key:
                                description: The key in the Secret, where it is not the usual one.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          principal:
                            description: 'Who to log in as, with the realm: `cgscaler@EXAMPLE.COM`.'
                            maxLength: 255
                            pattern: ^[A-Za-z0-9_][A-Za-z0-9._/$-]*@[A-Za-z0-9][A-Za-z0-9._-]*$
                            type: string
                          serviceName:
                            default: kafka
                            description: The brokers' service name.
                            maxLength: 64
                            pattern: ^[A-Za-z0-9_][A-Za-z0-9._-]*$
                            type: string
                        required:
                        - keytab
                        - principal
                        type: object
                      mechanism:
                        description: The SASL mechanism.
                        enum:
                        - PLAIN
                        - SCRAM-SHA-256
                        - SCRAM-SHA-512
                        - OAUTHBEARER
                        - AWS_MSK_IAM
                        - GSSAPI
                        type: string
                      oauth:
                        description: OAuth client credentials, for OAUTHBEARER.
                        properties:
                          ca:
                            description: The PEM certificates to trust for the token endpoint instead of the public roots. The usual key is `ca.crt`.
                            properties:
                              key:
                                description: The key in the Secret, where it is not the usual one.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          clientId:
                            description: The client's id.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          clientIdFrom:
                            description: 'Instead of `clientId`: the id from a Secret. The usual key is `clientId`.'
                            properties:
                              key:
                                description: The key in the Secret, where it is not the usual one.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          clientSecret:
                            description: The client's secret. The usual key is `clientSecret`.
                            properties:
                              key:
                                description: The key in the Secret, where it is not the usual one.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          extensions:
                            additionalProperties:
                              type: string
                            description: SASL extensions to send to the broker, such as Confluent Cloud's `logicalCluster`.
                            type: object
                          scopes:
                            description: The scopes to ask for.
                            items:
                              type: string
                            maxItems: 64
                            type: array
                          tokenUrl:
                            description: The token endpoint.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: write an http or https URL with no user or password in it
                              rule: self.matches('^https?://[^/@ ]+(/[^ ]*)?$')
                        required:
                        - clientSecret
                        - tokenUrl
                        type: object
                        x-kubernetes-validations:
                        - message: set one of clientId and clientIdFrom
                          rule: has(self.clientId) != has(self.clientIdFrom)
                      password:
                        description: The password, for PLAIN and SCRAM. The usual key is `password`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      username:
                        description: The user, for PLAIN and SCRAM.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      usernameFrom:
                        description: 'Instead of `username`: the user from a Secret. The usual key is `username`.'
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - mechanism
                    type: object
                    x-kubernetes-validations:
                    - message: PLAIN and SCRAM need password, and one of username and usernameFrom
                      rule: self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM', 'GSSAPI'] || (has(self.password) && has(self.username) != has(self.usernameFrom))
                    - message: 'only PLAIN and SCRAM use a username and password: remove them, or change mechanism'
                      rule: '!(self.mechanism in [''OAUTHBEARER'', ''AWS_MSK_IAM'', ''GSSAPI'']) || !(has(self.password) || has(self.username) || has(self.usernameFrom))'
                    - message: set oauth when mechanism is OAUTHBEARER, and only then
                      rule: has(self.oauth) == (self.mechanism == 'OAUTHBEARER')
                    - message: set aws, with its region, when mechanism is AWS_MSK_IAM, and only then
                      rule: has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')
                    - message: set kerberos when mechanism is GSSAPI, and only then
                      rule: has(self.kerberos) == (self.mechanism == 'GSSAPI')
                  tls:
                    description: Connect with TLS. `{}` trusts the public roots.
                    properties:
                      ca:
                        description: The PEM certificates to trust instead of the public roots. The usual key is `ca.crt`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      certificate:
                        description: The PEM client certificate, for mutual TLS. The usual key is `tls.crt`, else `user.crt`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      key:
                        description: The client certificate's PEM private key. The usual key is `tls.key`, else `user.key`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      keyPassword:
                        description: The password of an encrypted private key. The usual key is `password`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      publicRoots:
                        description: Trust the public roots as well as `ca`, as KEDA does.
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: mutual TLS needs both certificate and key; they may name the same Secret
                      rule: has(self.certificate) == has(self.key)
                    - message: 'keyPassword has no key to decrypt: add certificate and key, or remove it'
                      rule: '!has(self.keyPassword) || has(self.key)'
                  trimSpaces:
                    description: Drop the spaces around each value that is read from a Secret, as KEDA does. Line ends are always dropped.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'AWS_MSK_IAM works only over TLS: add `tls: {}`'
                  rule: '!has(self.sasl) || self.sasl.mechanism != ''AWS_MSK_IAM'' || has(self.tls)'
                - message: set one of bootstrapServers and connectionRef
                  rule: has(self.bootstrapServers) != has(self.connectionRef)
                - message: 'connectionRef stands for every other field of kafka: move them to the connection'
                  rule: '!has(self.connectionRef) || !(has(self.tls) || has(self.sasl) || has(self.allowPlainText) || has(self.trimSpaces))'
              maxReplicas:
                description: The most replicas. By default only the cap limits them.
                format: int32
                maximum: 100000.0
                minimum: 1.0
                type: integer
              minAwakeReplicas:
                description: 'With `minReplicas: 0`, the fewest replicas while the group is awake.'
                format: int32
                maximum: 100000.0
                minimum: 1.0
                type: integer
              minReplicas:
                default: 1
                description: The fewest replicas. 0 lets the group sleep while it is idle. The cap wins over this. The scaler's `/scale` sets it, so an HPA that targets the scaler sets its floor.
                format: int32
                maximum: 100000.0
                minimum: 0.0
                type: integer
              mode:
                default: Auto
                description: '`Auto` scales. `Observe` decides and reports but never scales, so it can run beside another autoscaler. `Suspend` leaves the target alone.'
                enum:
                - Auto
                - Observe
                - Suspend
                type: string
              offsetReset:
                default: latest
                description: The consumers' `auto.offset.reset`, which brokers cannot show. It decides the lag of a partition without a commit, and whether the group may sleep with one.
                enum:
                - latest
                - earliest
                type: string
              scaleTargetRef:
                description: The workload that runs the consumers, in the scaler's namespace.
                properties:
                  apiVersion:
                    default: apps/v1
                    description: The workload's API group and version.
                    maxLength: 317
                    pattern: ^([a-z0-9][a-z0-9.-]*/)?[a-z0-9]+$
                    type: string
                  kind:
                    default: Deployment
                    description: '`Deployment`, `StatefulSet`, or another kind with `/scale` that the chart''s values grant.'
                    maxLength: 63
                    pattern: ^[A-Z][A-Za-z0-9]*$
                    type: string
                  name:
                    description: The workload's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              schedules:
                description: Times at which the floor is higher than `minReplicas`. Where they overlap, the highest counts.
                items:
                  properties:
                    end:
                      description: When it falls again, in the same form.
                      maxLength: 255
                      minLength: 1
                      type: string
                    minReplicas:
                      description: The fewest replicas from `start` until `end`. The cap wins over this.
                      format: int32
                      maximum: 100000.0
                      minimum: 0.0
                      type: integer
                    start:
                      description: 'When the floor rises, as a cron expression of five fields: `0 8 * * MON-FRI`.'
                      maxLength: 255
                      minLength: 1
                      type: string
                    timeZone:
                      default: UTC
                      description: The IANA time zone of both, such as `Europe/Berlin`.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - end
                  - minReplicas
                  - start
                  type: object
                maxItems: 64
                type: array
              spareReplicas:
                default: 0
                description: Idle standbys that run above the cap while the group is at it. The only way past the cap.
                format: int32
                maximum: 1000.0
                minimum: 0.0
                type: integer
              topicPattern:
                description: 'Instead of `topics`: a regular expression that matches the whole name of each topic that the group reads.'
                maxLength: 1024
                minLength: 1
                type: string
              topics:
                description: The topics that the group reads. By default they are discovered from its assignments, else from its commits.
                items:
                  maxLength: 249
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: set
                x-kubernetes-validations:
                - message: list one topic name in each item, of letters, digits, '.', '_' and '-'; for a regular expression use topicPattern
                  rule: self.all(topic, topic.matches('^[a-zA-Z0-9._-]+$'))
            required:
            - consumerGroup
            - kafka
            - scaleTargetRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .minReplicas
              message: 'minReplicas is above maxReplicas: lower the first or raise the second'
              optionalOldSelf: true
              rule: '!has(self.maxReplicas) || self.minReplicas <= self.maxReplicas || (oldSelf != null && oldSelf.hasValue() && has(oldSelf.value().maxReplicas) && oldSelf.value().maxReplicas == self.maxReplicas)'
            - fieldPath: .minAwakeReplicas
              message: 'minAwakeReplicas is above maxReplicas: lower the first or raise the second'
              rule: '!has(self.maxReplicas) || !has(self.minAwakeReplicas) || self.minAwakeReplicas <= self.maxReplicas'
            - fieldPath: .schedules
              message: 'a schedule''s minReplicas is above maxReplicas: lower the first or raise the second'
              rule: '!has(self.maxReplicas) || !has(self.schedules) || self.schedules.all(it, it.minReplicas <= self.maxReplicas)'
            - fieldPath: .topicPattern
              message: set topics or topicPattern, not both; with neither, the topics are discovered
              rule: '!(has(self.topics) && has(self.topicPattern))'
            - fieldPath: .offsetReset
              message: 'with topicPattern and minReplicas 0, a new topic''s first records would be skipped: give the consumers auto.offset.reset=earliest and set offsetReset to earliest, or raise minReplicas'
              rule: '!has(self.topicPattern) || self.minReplicas > 0 || self.offsetReset == ''earliest'''
            - fieldPath: .additionalGroups
              message: 'additionalGroups repeats consumerGroup: remove it from the list'
              rule: '!has(self.additionalGroups) || !(self.consumerGroup in self.additionalGroups)'
            - fieldPath: .fallback.replicas
              message: 'fallback.replicas is above maxReplicas: lower the first or raise the second'
              rule: '!has(self.fallback) || !has(self.maxReplicas) || self.fallback.replicas <= self.maxReplicas'
          status:
            description: The latest decision, its numbers, and what the operator has learned. A number that is unknown is absent.
            properties:
              arrivalRate:
                description: The messages produced each second.
                format: double
                type: number
              cap:
                description: The most pods that the group can keep busy.
                format: int32
                minimum: 0.0
                type: integer
              capMessage:
                description: Why the cap is what it is and, below the partition total, what would raise it.
                type: string
              conditions:
                description: '`Ready`, `ScalingActive`, `ScalingLimited`, `ConsumersHealthy` and `OnTime`.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              consumptionRate:
                description: The messages committed each second.
                format: double
                type: number
              currentReplicas:
                description: The target's count.
                format: int32
                minimum: 0.0
                type: integer
              delay:
                description: The same as text, such as `1m30s`.
                type: string
              delaySeconds:
                description: How long the oldest waiting message has waited.
                format: double
                type: number
              demand:
                description: What the goal asks for, before any limit. The `ScalingLimited` condition names the limit that binds.
                properties:
                  message:
                    description: Why, in one sentence.
                    type: string
                  reason:
                    description: Why, in one word.
                    type: string
                  replicas:
                    description: The count that would meet the goal.
                    format: int32
                    minimum: 0.0
                    type: integer
                required:
                - message
                - reason
                - replicas
                type: object
              desiredReplicas:
                description: The count that was decided.
                format: int32
                minimum: 0.0
                type: integer
              diagnoses:
                description: What is wrong with the consumers or their workload, the gravest first.
                items:
                  properties:
                    message:
                      description: What is wrong, in one sentence.
                      type: string
                    reason:
                      description: What is wrong, in one word.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              expectedRate:
                description: The messages a second that the group's past leads the scaler to expect now.
                format: double
                type: number
              idleMembers:
                description: The members that hold no partition.
                format: int32
                minimum: 0.0
                type: integer
              lag:
                description: The records that the consumers have yet to commit.
                format: int64
                minimum: 0.0
                type: integer
              lastScaleTime:
                description: When the operator last changed the count.
                format: date-time
                type: string
              learned:
                description: What the operator has learned, and reads back after a restart.
                properties:
                  adopted:
                    description: The target has run under this scaler, so a zero that the operator did not write is a person's.
                    type: boolean
                  asleepSince:
                    description: When the operator put the target to sleep.
                    format: date-time
                    type: string
                  commitsAtRisk:
                    description: Commits vanished during a sleep, so the group stays awake. Raising `minReplicas` clears this.
                    type: boolean
                  groups:
                    description: The main group, then the additional ones.
                    items:
                      properties:
                        assignor:
                          description: The assignor that its members chose.
                          type: string
                        capacity:
                          description: The messages that one member handles each second when it never waits.
                          format: double
                          type: number
                        capacityTime:
                          description: When the capacity was measured.
                          format: date-time
                          type: string
                        commitIntervalSeconds:
                          description: The time between a member's commits.
                          format: double
                          type: number
                        commitsRenewed:
                          description: Every commit was seen to be written since then.
                          format: date-time
                          type: string
                        consumersPerPod:
                          description: The members that each pod adds.
                          format: int32
                          minimum: 0.0
                          type: integer
                        fromEarliest:
                          description: Its members were seen to read from the log start where they have no commit.
                          type: boolean
                        jobSeconds:
                          description: How long one message takes, where commits show that.
                          format: double
                          type: number
                        leastCapacity:
                          description: The most messages that a member was seen to handle each second since then.
                          format: double
                          type: number
                        leftover:
                          description: A lag in each partition that more pods did not get committed. It counts as lag, but asks for no pods.
                          format: int64
                          minimum: 0.0
                          type: integer
                        lingerSeconds:
                          description: How long static members stay in the group after their pods have gone.
                          format: double
                          type: number
                        manualAssignment:
                          description: Its consumers call `assign()`.
                          type: boolean
                        markerTopics:
                          description: The topics in which the last offset of each partition is proven to be a transaction marker.
                          items:
                            type: string
                          type: array
                        name:
                          default: ''
                          description: The group's id.
                          type: string
                        occupiedPods:
                          description: The pods that its assignments showed it can occupy, where the assignor's name does not tell.
                          format: int32
                          minimum: 0.0
                          type: integer
                        readCommitted:
                          description: Whether its members were seen to wait for an open transaction, or to read into it.
                          type: boolean
                        rebalanceSeconds:
                          description: How long a rebalance stops consumption.
                          format: double
                          type: number
                        revision:
                          description: A hash of the pod template that the capacity was measured on.
                          type: string
                        sleptAt:
                          description: Sums over its partitions as it fell asleep.
                          properties:
                            commits:
                              description: The partitions that had a commit.
                              format: int32
                              minimum: 0.0
                              type: integer
                            lag:
                              description: From the commits to the log ends, with any transaction markers.
                              format: int64
                              minimum: 0.0
                              type: integer
                            logEnds:
                              description: The sum of the log ends.
                              format: int64
                              minimum: 0.0
                              type: integer
                            partitions:
                              description: The partition total.
                              format: int32
                              minimum: 0.0
                              type: integer
                          required:
                          - commits
                          - lag
                          - logEnds
                          - partitions
                          type: object
                        standingDelays:
                          additionalProperties:
                            format: double
                            type: number
                          description: For a topic, the seconds that its records wait however many pods there are.
                          type: object
                        startupSeconds:
                          description: From a scale-up until the new members work.
                          format: double
                          type: number
                        topics:
                          additionalProperties:
                            format: int32
                            minimum: 0.0
                            type: integer
                          description: Its topics, each with its partition count. A deleted one that is looked out for has 0.
                          type: object
                        traffic:
                          description: The main group's arrivals over up to two weeks, in base64. Each stretch of one rate is its length in tens of seconds (LEB128), then a byte b for a rate of 2^(b/8 - 10) a second, or 0 for none.
                          type: string
                        trafficUntil:
                          description: When the last stretch of `traffic` ends.
                          format: date-time
                          type: string
                        unreadFrom:
                          additionalProperties:
                            format: int64
                            minimum: 0.0
                            type: integer
                          description: For a topic, the offset from which its partitions without a commit have records to read.
                          type: object
                        warmUpSeconds:
                          description: The part of the start-up in which new members already hold partitions.
                          format: double
                          type: number
                      type: object
                    type: array
                  targetUid:
                    description: A hash of the target's UID. A target that is made anew is adopted anew.
                    type: string
                  template:
                    description: A hash of the pod template whose members were last seen. Another one runs a pod before any sleep.
                    type: string
                type: object
              members:
                description: The group's members.
                format: int32
                minimum: 0.0
                type: integer
              message:
                description: Why that count, in one sentence.
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              outlook:
                description: What the group's past says of the time ahead.
                properties:
                  reserve:
                    description: The pods that are kept for rises that come at random.
                    properties:
                      message:
                        description: Why, and what it costs.
                        type: string
                      replicas:
                        description: The count that is kept.
                        format: int32
                        minimum: 0.0
                        type: integer
                    required:
                    - message
                    - replicas
                    type: object
                  rise:
                    description: The next rise in traffic that recurs on a clock.
                    properties:
                      message:
                        description: The same in one sentence.
                        type: string
                      periodSeconds:
                        description: The time from one such rise to the next.
                        format: int64
                        minimum: 0.0
                        type: integer
                      rate:
                        description: The messages a second at its height.
                        format: double
                        type: number
                      time:
                        description: When it is expected.
                        format: date-time
                        type: string
                    required:
                    - message
                    - periodSeconds
                    - rate
                    - time
                    type: object
                type: object
              partitions:
                description: The partition total across the group's topics.
                format: int32
                minimum: 0.0
                type: integer
              podCapacity:
                description: The messages that one pod can handle each second.
                format: double
                type: number
              reason:
                description: Why that count, in one word.
                type: string
              rescales:
                description: The latest rescales, the newest last.
                items:
                  properties:
                    from:
                      description: The count before.
                      format: int32
                      minimum: 0.0
                      type: integer
                    message:
                      description: Why, in one sentence.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    time:
                      description: When the count changed.
                      format: date-time
                      type: string
                    to:
                      description: The count after.
                      format: int32
                      minimum: 0.0
                      type: integer
                  required:
                  - from
                  - message
                  - reason
                  - time
                  - to
                  type: object
                type: array
              selector:
                description: The label selector of the target's pods, for an HPA that targets this scaler.
                type: string
              subject:
                description: What `learned` is about. It is forgotten when the spec names something else.
                properties:
                  source:
                    description: A hash of the brokers' addresses and the groups' ids.
                    type: string
                  target:
                    description: The workload.
                    properties:
                      apiVersion:
                        default: apps/v1
                        description: The workload's API group and version.
                        maxLength: 317
                        pattern: ^([a-z0-9][a-z0-9.-]*/)?[a-z0-9]+$
                        type: string
                      kind:
                        default: Deployment
                        description: '`Deployment`, `StatefulSet`, or another kind with `/scale` that the chart''s values grant.'
                        maxLength: 63
                        pattern: ^[A-Z][A-Za-z0-9]*$
                        type: string
                      name:
                        description: The workload's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - source
                - target
                type: object
              updateTime:
                description: When the status was written. Live numbers are refreshed about every 90 seconds if they have changed, and less often past 1,000 scalers.
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: ConsumerGroupScaler
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.minReplicas
        statusReplicasPath: .status.currentReplicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kafkaconnections.cgscaler.io
spec:
  group: cgscaler.io
  names:
    kind: KafkaConnection
    plural: kafkaconnections
    singular: kafkaconnection
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.bootstrapServers[0]
      name: Broker
      type: string
    - jsonPath: .status.conditions[0].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[0].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[0].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Brokers and credentials that any scaler in the same namespace may use.
        properties:
          spec:
            description: Brokers and credentials. The Secrets are in the connection's namespace.
            properties:
              allowPlainText:
                description: 'Allow a password or a token to travel unencrypted: PLAIN or OAUTHBEARER without `tls`, or an `http` token URL.'
                type: boolean
              bootstrapServers:
                description: Brokers to connect to first, each as `host:port`.
                items:
                  maxLength: 260
                  type: string
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: write one broker in each item as host:port, such as kafka:9092, with no scheme or comma
                  rule: self.all(server, server.matches('^([A-Za-z0-9._-]+|\\[[0-9A-Fa-f:.]+\\]):[0-9]{1,5}$'))
              sasl:
                description: Authenticate with SASL.
                properties:
                  aws:
                    description: The region and identity, for AWS_MSK_IAM.
                    properties:
                      accessKeyId:
                        description: The access key's id. Without keys the operator's own identity signs, where an administrator allows it. The usual key is `accessKeyId`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      region:
                        description: The cluster's region, such as `eu-west-1`.
                        maxLength: 32
                        pattern: ^[a-z0-9-]+$
                        type: string
                      secretAccessKey:
                        description: The access key's secret. The usual key is `secretAccessKey`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      sessionToken:
                        description: The session token of temporary keys. The usual key is `sessionToken`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - region
                    type: object
                    x-kubernetes-validations:
                    - message: set both accessKeyId and secretAccessKey, or no key at all to use the operator's own identity
                      rule: has(self.accessKeyId) == has(self.secretAccessKey) && (!has(self.sessionToken) || has(self.accessKeyId))
                  kerberos:
                    description: The principal and its keytab, for GSSAPI.
                    properties:
                      brokerRealm:
                        description: The brokers' realm, if it is not the principal's.
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      kdcs:
                        description: The realm's KDCs, each as `host` or `host:port`. By default they are looked up in DNS.
                        items:
                          maxLength: 260
                          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?$
                          type: string
                        maxItems: 16
                        type: array
                      keytab:
                        description: The principal's keytab. The usual key is `keytab`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      principal:
                        description: 'Who to log in as, with the realm: `cgscaler@EXAMPLE.COM`.'
                        maxLength: 255
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9._/$-]*@[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      serviceName:
                        default: kafka
                        description: The brokers' service name.
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9._-]*$
                        type: string
                    required:
                    - keytab
                    - principal
                    type: object
                  mechanism:
                    description: The SASL mechanism.
                    enum:
                    - PLAIN
                    - SCRAM-SHA-256
                    - SCRAM-SHA-512
                    - OAUTHBEARER
                    - AWS_MSK_IAM
                    - GSSAPI
                    type: string
                  oauth:
                    description: OAuth client credentials, for OAUTHBEARER.
                    properties:
                      ca:
                        description: The PEM certificates to trust for the token endpoint instead of the public roots. The usual key is `ca.crt`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      clientId:
                        description: The client's id.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      clientIdFrom:
                        description: 'Instead of `clientId`: the id from a Secret. The usual key is `clientId`.'
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      clientSecret:
                        description: The client's secret. The usual key is `clientSecret`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      extensions:
                        additionalProperties:
                          type: string
                        description: SASL extensions to send to the broker, such as Confluent Cloud's `logicalCluster`.
                        type: object
                      scopes:
                        description: The scopes to ask for.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                      tokenUrl:
                        description: The token endpoint.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: write an http or https URL with no user or password in it
                          rule: self.matches('^https?://[^/@ ]+(/[^ ]*)?$')
                    required:
                    - clientSecret
                    - tokenUrl
                    type: object
                    x-kubernetes-validations:
                    - message: set one of clientId and clientIdFrom
                      rule: has(self.clientId) != has(self.clientIdFrom)
                  password:
                    description: The password, for PLAIN and SCRAM. The usual key is `password`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  username:
                    description: The user, for PLAIN and SCRAM.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  usernameFrom:
                    description: 'Instead of `username`: the user from a Secret. The usual key is `username`.'
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - mechanism
                type: object
                x-kubernetes-validations:
                - message: PLAIN and SCRAM need password, and one of username and usernameFrom
                  rule: self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM', 'GSSAPI'] || (has(self.password) && has(self.username) != has(self.usernameFrom))
                - message: 'only PLAIN and SCRAM use a username and password: remove them, or change mechanism'
                  rule: '!(self.mechanism in [''OAUTHBEARER'', ''AWS_MSK_IAM'', ''GSSAPI'']) || !(has(self.password) || has(self.username) || has(self.usernameFrom))'
                - message: set oauth when mechanism is OAUTHBEARER, and only then
                  rule: has(self.oauth) == (self.mechanism == 'OAUTHBEARER')
                - message: set aws, with its region, when mechanism is AWS_MSK_IAM, and only then
                  rule: has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')
                - message: set kerberos when mechanism is GSSAPI, and only then
                  rule: has(self.kerberos) == (self.mechanism == 'GSSAPI')
              tls:
                description: Connect with TLS. `{}` trusts the public roots.
                properties:
                  ca:
                    description: The PEM certificates to trust instead of the public roots. The usual key is `ca.crt`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  certificate:
                    description: The PEM client certificate, for mutual TLS. The usual key is `tls.crt`, else `user.crt`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  key:
                    description: The client certificate's PEM private key. The usual key is `tls.key`, else `user.key`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  keyPassword:
                    description: The password of an encrypted private key. The usual key is `password`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  publicRoots:
                    description: Trust the public roots as well as `ca`, as KEDA does.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: mutual TLS needs both certificate and key; they may name the same Secret
                  rule: has(self.certificate) == has(self.key)
                - message: 'keyPassword has no key to decrypt: add certificate and key, or remove it'
                  rule: '!has(self.keyPassword) || has(self.key)'
              trimSpaces:
                description: Drop the spaces around each value that is read from a Secret, as KEDA does. Line ends are always dropped.
                type: boolean
            required:
            - bootstrapServers
            type: object
            x-kubernetes-validations:
            - message: 'AWS_MSK_IAM works only over TLS: add `tls: {}`'
              rule: '!has(self.sasl) || self.sasl.mechanism != ''AWS_MSK_IAM'' || has(self.tls)'
          status:
            description: Whether the operator can log in with this connection.
            properties:
              conditions:
                description: '`Ready` alone.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: KafkaConnection
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterkafkaconnections.cgscaler.io
spec:
  group: cgscaler.io
  names:
    kind: ClusterKafkaConnection
    plural: clusterkafkaconnections
    singular: clusterkafkaconnection
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.bootstrapServers[0]
      name: Broker
      type: string
    - jsonPath: .spec.namespaces
      name: Namespaces
      priority: 1
      type: string
    - jsonPath: .status.conditions[0].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[0].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[0].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Brokers and credentials that scalers in the namespaces that it names may use, without seeing its Secrets.
        properties:
          spec:
            description: Brokers and credentials, and who may use them.
            properties:
              allowPlainText:
                description: 'Allow a password or a token to travel unencrypted: PLAIN or OAUTHBEARER without `tls`, or an `http` token URL.'
                type: boolean
              bootstrapServers:
                description: Brokers to connect to first, each as `host:port`.
                items:
                  maxLength: 260
                  type: string
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: write one broker in each item as host:port, such as kafka:9092, with no scheme or comma
                  rule: self.all(server, server.matches('^([A-Za-z0-9._-]+|\\[[0-9A-Fa-f:.]+\\]):[0-9]{1,5}$'))
              namespaces:
                description: The namespaces whose scalers may use this connection. `*` stands for all.
                items:
                  maxLength: 63
                  pattern: ^(\*|[a-z0-9]([a-z0-9-]*[a-z0-9])?)$
                  type: string
                maxItems: 10000
                type: array
              sasl:
                description: Authenticate with SASL.
                properties:
                  aws:
                    description: The region and identity, for AWS_MSK_IAM.
                    properties:
                      accessKeyId:
                        description: The access key's id. Without keys the operator's own identity signs, where an administrator allows it. The usual key is `accessKeyId`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      region:
                        description: The cluster's region, such as `eu-west-1`.
                        maxLength: 32
                        pattern: ^[a-z0-9-]+$
                        type: string
                      secretAccessKey:
                        description: The access key's secret. The usual key is `secretAccessKey`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      sessionToken:
                        description: The session token of temporary keys. The usual key is `sessionToken`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - region
                    type: object
                    x-kubernetes-validations:
                    - message: set both accessKeyId and secretAccessKey, or no key at all to use the operator's own identity
                      rule: has(self.accessKeyId) == has(self.secretAccessKey) && (!has(self.sessionToken) || has(self.accessKeyId))
                  kerberos:
                    description: The principal and its keytab, for GSSAPI.
                    properties:
                      brokerRealm:
                        description: The brokers' realm, if it is not the principal's.
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      kdcs:
                        description: The realm's KDCs, each as `host` or `host:port`. By default they are looked up in DNS.
                        items:
                          maxLength: 260
                          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?$
                          type: string
                        maxItems: 16
                        type: array
                      keytab:
                        description: The principal's keytab. The usual key is `keytab`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      principal:
                        description: 'Who to log in as, with the realm: `cgscaler@EXAMPLE.COM`.'
                        maxLength: 255
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9._/$-]*@[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      serviceName:
                        default: kafka
                        description: The brokers' service name.
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9._-]*$
                        type: string
                    required:
                    - keytab
                    - principal
                    type: object
                  mechanism:
                    description: The SASL mechanism.
                    enum:
                    - PLAIN
                    - SCRAM-SHA-256
                    - SCRAM-SHA-512
                    - OAUTHBEARER
                    - AWS_MSK_IAM
                    - GSSAPI
                    type: string
                  oauth:
                    description: OAuth client credentials, for OAUTHBEARER.
                    properties:
                      ca:
                        description: The PEM certificates to trust for the token endpoint instead of the public roots. The usual key is `ca.crt`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      clientId:
                        description: The client's id.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      clientIdFrom:
                        description: 'Instead of `clientId`: the id from a Secret. The usual key is `clientId`.'
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      clientSecret:
                        description: The client's secret. The usual key is `clientSecret`.
                        properties:
                          key:
                            description: The key in the Secret, where it is not the usual one.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      extensions:
                        additionalProperties:
                          type: string
                        description: SASL extensions to send to the broker, such as Confluent Cloud's `logicalCluster`.
                        type: object
                      scopes:
                        description: The scopes to ask for.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                      tokenUrl:
                        description: The token endpoint.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: write an http or https URL with no user or password in it
                          rule: self.matches('^https?://[^/@ ]+(/[^ ]*)?$')
                    required:
                    - clientSecret
                    - tokenUrl
                    type: object
                    x-kubernetes-validations:
                    - message: set one of clientId and clientIdFrom
                      rule: has(self.clientId) != has(self.clientIdFrom)
                  password:
                    description: The password, for PLAIN and SCRAM. The usual key is `password`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  username:
                    description: The user, for PLAIN and SCRAM.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  usernameFrom:
                    description: 'Instead of `username`: the user from a Secret. The usual key is `username`.'
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - mechanism
                type: object
                x-kubernetes-validations:
                - message: PLAIN and SCRAM need password, and one of username and usernameFrom
                  rule: self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM', 'GSSAPI'] || (has(self.password) && has(self.username) != has(self.usernameFrom))
                - message: 'only PLAIN and SCRAM use a username and password: remove them, or change mechanism'
                  rule: '!(self.mechanism in [''OAUTHBEARER'', ''AWS_MSK_IAM'', ''GSSAPI'']) || !(has(self.password) || has(self.username) || has(self.usernameFrom))'
                - message: set oauth when mechanism is OAUTHBEARER, and only then
                  rule: has(self.oauth) == (self.mechanism == 'OAUTHBEARER')
                - message: set aws, with its region, when mechanism is AWS_MSK_IAM, and only then
                  rule: has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')
                - message: set kerberos when mechanism is GSSAPI, and only then
                  rule: has(self.kerberos) == (self.mechanism == 'GSSAPI')
              secretNamespace:
                description: The namespace of the Secrets that this connection names. Needed if it names any.
                maxLength: 63
                pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                type: string
              tls:
                description: Connect with TLS. `{}` trusts the public roots.
                properties:
                  ca:
                    description: The PEM certificates to trust instead of the public roots. The usual key is `ca.crt`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  certificate:
                    description: The PEM client certificate, for mutual TLS. The usual key is `tls.crt`, else `user.crt`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  key:
                    description: The client certificate's PEM private key. The usual key is `tls.key`, else `user.key`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  keyPassword:
                    description: The password of an encrypted private key. The usual key is `password`.
                    properties:
                      key:
                        description: The key in the Secret, where it is not the usual one.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  publicRoots:
                    description: Trust the public roots as well as `ca`, as KEDA does.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: mutual TLS needs both certificate and key; they may name the same Secret
                  rule: has(self.certificate) == has(self.key)
                - message: 'keyPassword has no key to decrypt: add certificate and key, or remove it'
                  rule: '!has(self.keyPassword) || has(self.key)'
              trimSpaces:
                description: Drop the spaces around each value that is read from a Secret, as KEDA does. Line ends are always dropped.
                type: boolean
            required:
            - namespaces
            - bootstrapServers
            type: object
            x-kubernetes-validations:
            - message: 'AWS_MSK_IAM works only over TLS: add `tls: {}`'
              rule: '!has(self.sasl) || self.sasl.mechanism != ''AWS_MSK_IAM'' || has(self.tls)'
          status:
            description: Whether the operator can log in with this connection.
            properties:
              conditions:
                description: '`Ready` alone.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: ClusterKafkaConnection
        type: object
    served: true
    storage: true
    subresources:
      status: {}
