// Runs many Java consumers and Streams applications in one JVM, which is far lighter than one each.
//
// Reads "ID KIND TOPIC,TOPIC PROPERTY=VALUE..." to start one and "ID" to close it. Prints "ID COUNT"
// when the number of partitions that one holds changes. A consumer with the property "speed" handles that
// many records a second, and prints "ID waited MILLISECONDS" for each.

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.Stores;

final Map<String, Integer> HELD = new ConcurrentHashMap<>();

void main() {
    for (String line; (line = IO.readln()) != null; ) {
        String[] words = line.split(" ");
        String id = words[0];
        if (words.length == 1) {
            HELD.remove(id);
            continue;
        }
        Properties properties = new Properties();
        for (String pair : List.of(words).subList(3, words.length)) {
            properties.put(pair.split("=")[0], pair.split("=")[1]);
        }
        List<String> topics = List.of(words[2].split(","));
        HELD.put(id, 0);
        Runnable member = words[1].equals("consumer")
            ? () -> consume(id, topics, properties)
            : () -> stream(id, words[1].equals("join"), topics, properties);
        new Thread(member).start();
    }
    Runtime.getRuntime().halt(0);
}

/** Returns whether the member should go on. */
boolean report(String id, int held) {
    Integer before = HELD.replace(id, held);
    if (before != null && before != held) {
        IO.println(id + " " + held);
    }
    return before != null;
}

void consume(String id, List<String> topics, Properties properties) {
    long cost = (long) (1e9 / Double.parseDouble(properties.getProperty("speed", "Infinity")));
    long freeAt = System.nanoTime();
    try (var consumer = new KafkaConsumer<>(properties, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
        consumer.subscribe(topics);
        do {
            for (var record : consumer.poll(Duration.ofMillis(500))) {
                // Oversleeping is made up for, so that the speed holds on a busy machine.
                freeAt = Math.max(freeAt, System.nanoTime() - 200_000_000) + cost;
                LockSupport.parkNanos(freeAt - System.nanoTime());
                IO.println(id + " waited " + (System.currentTimeMillis() - record.timestamp()));
            }
        } while (report(id, consumer.assignment().size()));
    }
}

void stream(String id, boolean join, List<String> topics, Properties properties) {
    properties.put("default.key.serde", Serdes.ByteArraySerde.class);
    properties.put("default.value.serde", Serdes.ByteArraySerde.class);
    StreamsBuilder builder = new StreamsBuilder();
    KStream<byte[], byte[]> first = builder.stream(topics.get(0));
    if (join) {
        var store = Materialized.<byte[], byte[]>as(Stores.inMemoryKeyValueStore("table"));
        first.join(builder.table(topics.get(1), store), (left, _) -> left).foreach((_, _) -> {});
    } else {
        first.foreach((_, _) -> {});
        builder.stream(topics.get(1)).foreach((_, _) -> {});
    }
    try (KafkaStreams streams = new KafkaStreams(builder.build(), properties)) {
        streams.start();
        int held;
        do {
            Thread.sleep(500);
            held = streams.metadataForLocalThreads().stream()
                .flatMap(thread -> thread.activeTasks().stream())
                .mapToInt(task -> task.topicPartitions().size())
                .sum();
        } while (report(id, held));
    } catch (InterruptedException _) {
        Thread.currentThread().interrupt();
    }
}
