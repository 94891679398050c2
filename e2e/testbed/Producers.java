import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.Base64;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.storage.StringConverter;

/**
 * Writes values with Java's Avro and with Kafka Connect's converters, for harness/producers.py.
 *
 * <p>Each line of input is a job in JSON. Each line of output is its bytes in base64, or "!" and an error.
 */
public final class Producers {
  private Producers() {}

  public static void main(String[] args) throws IOException {
    var json = new ObjectMapper();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      try {
        JsonNode job = json.readTree(line);
        System.out.println(Base64.getEncoder().encodeToString(job.has("schemas") ? avro(job) : connect(job)));
      } catch (IOException | RuntimeException error) {
        System.out.println("!" + error.toString().replace('\n', ' '));
      }
    }
  }

  /** {schemas, rows, codec}. Earlier schemas are references of the last. A codec asks for a container file. */
  private static byte[] avro(JsonNode job) throws IOException {
    // Confluent's registry does not check defaults either.
    var parser = new Schema.Parser().setValidateDefaults(false);
    Schema schema = null;
    for (JsonNode text : job.get("schemas")) {
      schema = parser.parse(text.toString());
    }
    var out = new ByteArrayOutputStream();
    var writer = new GenericDatumWriter<Object>(schema);
    if (!job.has("codec")) {
      writer.write(datum(schema, job.get("rows").get(0)), EncoderFactory.get().directBinaryEncoder(out, null));
      return out.toByteArray();
    }
    try (var file = new DataFileWriter<>(writer)) {
      file.setCodec(CodecFactory.fromString(job.get("codec").asText())).create(schema, out);
      for (JsonNode row : job.get("rows")) {
        file.append(datum(schema, row));
      }
    }
    return out.toByteArray();
  }

  private static Object datum(Schema schema, JsonNode row) throws IOException {
    return new GenericDatumReader<>(schema).read(null, DecoderFactory.get().jsonDecoder(schema, row.toString()));
  }

  /** {converter, fields: [[name, type, text]]}. */
  private static byte[] connect(JsonNode job) {
    var builder = SchemaBuilder.struct();
    for (JsonNode field : job.get("fields")) {
      builder.field(field.get(0).asText(), switch (field.get(1).asText()) {
        case "decimal" -> Decimal.schema(new BigDecimal(field.get(2).asText()).scale());
        case "date" -> Date.SCHEMA;
        case "timestamp" -> Timestamp.SCHEMA;
        case "int64" -> SchemaBuilder.int64().build();
        case "bytes" -> SchemaBuilder.bytes().build();
        default -> SchemaBuilder.string().build();
      });
    }
    var struct = new Struct(builder.build());
    for (JsonNode field : job.get("fields")) {
      String text = field.get(2).asText();
      struct.put(field.get(0).asText(), switch (field.get(1).asText()) {
        case "decimal" -> new BigDecimal(text);
        case "date" -> java.util.Date.from(Instant.parse(text + "T00:00:00Z"));
        case "timestamp" -> java.util.Date.from(Instant.parse(text));
        case "int64" -> Long.valueOf(text);
        case "bytes" -> java.util.HexFormat.of().parseHex(text);
        default -> text;
      });
    }
    if (job.get("converter").asText().equals("string")) {
      return new StringConverter().fromConnectData("topic", struct.schema(), struct);
    }
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", job.get("converter").asText().equals("json-with-schema")), false);
    return converter.fromConnectData("topic", struct.schema(), struct);
  }
}
