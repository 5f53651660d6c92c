// Groups BROKERS COUNT MEMBERS SIZES: makes stable groups with commits, each on one of 50 topics.
// The topics take their numbers of partitions from the comma-separated SIZES in turn.

import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.serialization.*;

final int TOPICS = 50, RECORDS = 20;

void main(String[] args) throws Exception {
    Map<String, Object> config = Map.of("bootstrap.servers", args[0]);
    int[] sizes = Arrays.stream(args[3].split(",")).mapToInt(Integer::parseInt).toArray();
    var topics = IntStream.range(0, TOPICS)
        .mapToObj(t -> new NewTopic("topic-" + t, sizes[t % sizes.length], (short) 1)).toList();
    var text = new StringSerializer();
    try (var admin = Admin.create(config); var producer = new KafkaProducer<>(config, text, text)) {
        admin.createTopics(topics).all().get();
        for (var topic : topics)
            for (int p = 0; p < topic.numPartitions(); p++)
                for (int r = 0; r < RECORDS + p % 7; r++)
                    producer.send(new ProducerRecord<>(topic.name(), p, null, "record"));
    }
    var pool = Executors.newFixedThreadPool(16);
    try {
        var groups = IntStream.range(0, Integer.parseInt(args[1]));
        int members = Integer.parseInt(args[2]);
        for (var joined : groups.mapToObj(g -> pool.submit(() -> join(args[0], g, members))).toList()) joined.get();
    } finally {
        pool.shutdownNow();
    }
}

/** A static member stays in its group after it has closed, here for half an hour, and costs no CPU. */
void join(String brokers, int group, int members) {
    var consumers = new ArrayList<KafkaConsumer<String, String>>();
    var generations = new int[members];
    for (int m = 0; m < members; m++) {
        Map<String, Object> config = Map.of("bootstrap.servers", brokers, "group.id", "group-" + group,
            "group.instance.id", "group-" + group + "-" + m, "session.timeout.ms", 1_800_000,
            "heartbeat.interval.ms", 200, "enable.auto.commit", false, "fetch.max.wait.ms", 100,
            "enable.metrics.push", false);
        consumers.add(new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer()));
        consumers.get(m).subscribe(List.of("topic-" + group % TOPICS));
    }
    do {
        for (int m = 0; m < members; m++) {
            consumers.get(m).poll(Duration.ofMillis(20));
            generations[m] = consumers.get(m).groupMetadata().generationId();
        }
    } while (generations[0] < 1 || Arrays.stream(generations).distinct().count() > 1);
    for (var consumer : consumers) {
        consumer.commitSync(consumer.assignment().stream().collect(Collectors.toMap(
            partition -> partition, partition -> new OffsetAndMetadata((group + partition.partition()) % RECORDS))));
        consumer.close();
    }
}
