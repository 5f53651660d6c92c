// Hosts the pods of Spring for Apache Kafka. ../README.md has the commands.

import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.MessageListener;

final Duration GRACE_PERIOD = Duration.ofSeconds(30);
final Duration SESSION_TIMEOUT = Duration.ofSeconds(45);
/** By group. */
final Map<String, Integer> slowdowns = new ConcurrentHashMap<>();

void main() {
    Map<String, Pod> pods = new HashMap<>();
    IO.println("ready");
    new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" ")).forEach(words -> {
        switch (words[0]) {
            case "start" -> pods.put(words[1], new Pod(words[1], words[2], words[3].split(",")));
            case "stop" -> pods.remove(words[1]).stop();
            case "slow" -> slowdowns.put(words[1], Integer.valueOf(words[2]));
            default -> throw new IllegalArgumentException(words[0]);
        }
    });
    System.exit(0);
}

class Pod implements MessageListener<String, String> {
    final String name;
    final String group;
    final KafkaMessageListenerContainer<String, String> container;
    volatile Instant killed = Instant.MAX;

    Pod(String name, String group, String[] topics) {
        this.name = name;
        this.group = group;
        Map<String, Object> config =
            Map.of("bootstrap.servers", System.getenv("KAFKA_BOOTSTRAP"), "group.id", group, "client.id", name);
        var factory = new DefaultKafkaConsumerFactory<String, String>(config) {
            @Override
            protected Consumer<String, String> createRawConsumer(Map<String, Object> config) {
                return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer()) {
                    @Override
                    public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout) {
                        if (!isKilled()) super.commitSync(offsets, timeout);
                    }
                };
            }
        };
        var properties = new ContainerProperties(topics);
        properties.setMessageListener(this);
        container = new KafkaMessageListenerContainer<>(factory, properties);
        container.setBeanName(name);
        container.start();
    }

    /** A container that is told to stop first handles all that it has polled. */
    void stop() {
        killed = Instant.now().plus(GRACE_PERIOD);
        container.stop(() -> {});
    }

    /** Past its grace period a pod handles nothing and commits nothing. */
    boolean isKilled() {
        return Instant.now().isAfter(killed);
    }

    @Override
    public void onMessage(ConsumerRecord<String, String> record) {
        if (isKilled()) {
            // To its group a killed pod is a member that does nothing until its session ends.
            sleep(SESSION_TIMEOUT.toMillis());
            throw new Error(name + " was killed at the end of its grace period");
        }
        IO.println("began %s %s %s %d %d %d %d".formatted(name, group, record.topic(), record.partition(),
            record.offset(), record.timestamp(), System.currentTimeMillis()));
        sleep(Long.parseLong(record.value().split(" ")[0]) * slowdowns.getOrDefault(group, 1));
    }
}

void sleep(long milliseconds) {
    try {
        Thread.sleep(milliseconds);
    } catch (InterruptedException _) {
        Thread.currentThread().interrupt();
    }
}
