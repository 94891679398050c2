import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Writes and reads a topic with Kafka's own client, which shares no code with librdkafka.
 *
 * <pre>KafkaRecords produce|dump TOPIC [CLIENT_PROPERTY=VALUE...]</pre>
 *
 * <p>A record is one line of JSON: {@code {partition, offset, timestamp, timestampType, key, value,
 * headers: [[name, value]]}}, with bytes in base64 or null. {@code produce} also takes the lines
 * {@code "begin"}, {@code "commit"}, {@code "abort"} and {@code "flush"}.
 */
public final class KafkaRecords {
  private static final ObjectMapper JSON = new ObjectMapper();

  private KafkaRecords() {}

  public static void main(String[] args) throws Exception {
    Map<String, Object> properties = new HashMap<>();
    for (int i = 2; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    switch (args[0]) {
      case "produce" -> produce(args[1], properties);
      case "dump" -> dump(args[1], properties);
      default -> throw new IllegalArgumentException("expected produce or dump, not " + args[0]);
    }
  }

  private static void produce(String topic, Map<String, Object> properties)
      throws IOException, InterruptedException, ExecutionException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var bytes = new ByteArraySerializer();
    List<Future<RecordMetadata>> sent = new ArrayList<>();
    try (var producer = new KafkaProducer<>(properties, bytes, bytes)) {
      if (properties.containsKey("transactional.id")) {
        producer.initTransactions();
      }
      for (String text = input.readLine(); text != null; text = input.readLine()) {
        JsonNode line = JSON.readTree(text);
        if (line.isObject()) {
          sent.add(producer.send(parse(topic, line)));
          continue;
        }
        // Without this an abort would discard its records before they reach the log.
        producer.flush();
        switch (line.asText()) {
          case "begin" -> producer.beginTransaction();
          case "commit" -> producer.commitTransaction();
          case "abort" -> producer.abortTransaction();
          case "flush" -> {}
          default -> throw new IllegalArgumentException("unknown step " + line);
        }
      }
    }
    for (Future<RecordMetadata> result : sent) {
      result.get();
    }
  }

  private static ProducerRecord<byte[], byte[]> parse(String topic, JsonNode line)
      throws IOException {
    Integer partition = line.hasNonNull("partition") ? line.get("partition").intValue() : null;
    Long timestamp = line.hasNonNull("timestamp") ? line.get("timestamp").longValue() : null;
    byte[] key = line.path("key").binaryValue();
    byte[] value = line.path("value").binaryValue();
    var record = new ProducerRecord<>(topic, partition, timestamp, key, value);
    for (JsonNode header : line.path("headers")) {
      record.headers().add(header.get(0).asText(), header.get(1).binaryValue());
    }
    return record;
  }

  private static void dump(String topic, Map<String, Object> properties) throws IOException {
    properties.putIfAbsent("isolation.level", "read_committed");
    properties.putIfAbsent("fetch.max.wait.ms", "50");
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(properties, bytes, bytes);
        var output = new BufferedOutputStream(System.out)) {
      List<TopicPartition> partitions =
          consumer.partitionsFor(topic).stream()
              .map(info -> new TopicPartition(topic, info.partition()))
              .toList();
      if (partitions.isEmpty()) {
        throw new IllegalArgumentException("no topic " + topic);
      }
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofMillis(200))) {
          print(record, output);
        }
      }
    }
  }

  private static void print(ConsumerRecord<byte[], byte[]> record, OutputStream output)
      throws IOException {
    ObjectNode line =
        JSON.createObjectNode()
            .put("partition", record.partition())
            .put("offset", record.offset())
            .put("timestamp", record.timestamp())
            .put("timestampType", record.timestampType().id)
            .put("key", record.key())
            .put("value", record.value());
    ArrayNode headers = line.putArray("headers");
    for (Header header : record.headers()) {
      headers.addArray().add(header.key()).add(header.value());
    }
    output.write(JSON.writeValueAsBytes(line));
    output.write('\n');
  }
}
