import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Date;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Writes rows with Apache Avro and with Kafka Connect's JsonConverter. Each line of input is a job,
 * {verb, schema, rows}, with every value as text. Each line of output is a list of results in base64.
 */
public final class Writers {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final GenericData AVRO = new GenericData();
  private static final JsonConverter CONNECT = new JsonConverter();

  public static void main(String[] args) throws IOException {
    AVRO.addLogicalTypeConversion(new Conversions.DecimalConversion());
    AVRO.addLogicalTypeConversion(new Conversions.UUIDConversion());
    AVRO.addLogicalTypeConversion(new TimeConversions.DateConversion());
    AVRO.addLogicalTypeConversion(new TimeConversions.TimeMillisConversion());
    AVRO.addLogicalTypeConversion(new TimeConversions.TimeMicrosConversion());
    AVRO.addLogicalTypeConversion(new TimeConversions.TimestampMillisConversion());
    AVRO.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
    CONNECT.configure(Map.of("schemas.enable", "true"), false);

    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      JsonNode job = JSON.readTree(line);
      JsonNode schema = job.get("schema");
      JsonNode rows = job.get("rows");
      List<byte[]> results = switch (job.get("verb").asText()) {
        case "avro-records" -> avroRecords(new Schema.Parser().parse(schema.toString()), rows);
        case "avro-file" -> List.of(avroFile(new Schema.Parser().parse(schema.toString()), rows));
        case "connect" -> connect(schema, rows);
        default -> throw new IllegalArgumentException(line);
      };
      System.out.println(JSON.writeValueAsString(results));
    }
  }

  private static List<byte[]> avroRecords(Schema schema, JsonNode rows) throws IOException {
    var writer = new GenericDatumWriter<Object>(schema, AVRO);
    var records = new ArrayList<byte[]>();
    for (JsonNode row : rows) {
      var out = new ByteArrayOutputStream();
      writer.write(avroRecord(schema, row), EncoderFactory.get().directBinaryEncoder(out, null));
      records.add(out.toByteArray());
    }
    return records;
  }

  private static byte[] avroFile(Schema schema, JsonNode rows) throws IOException {
    var out = new ByteArrayOutputStream();
    try (var file = new DataFileWriter<Object>(new GenericDatumWriter<>(schema, AVRO))) {
      file.create(schema, out);
      for (JsonNode row : rows) {
        file.append(avroRecord(schema, row));
      }
    }
    return out.toByteArray();
  }

  private static Object avroRecord(Schema schema, JsonNode row) {
    var record = new GenericData.Record(schema);
    row.fieldNames().forEachRemaining(name -> {
      Schema type = schema.getField(name).schema();
      record.put(name, avroValue(type.isUnion() ? type.getTypes().get(1) : type, row.get(name).asText()));
    });
    return record;
  }

  private static Object avroValue(Schema type, String text) {
    String logical = type.getProp("logicalType");
    return switch (logical == null ? type.getType().getName() : logical) {
      case "int" -> Integer.valueOf(text);
      case "long" -> Long.valueOf(text);
      case "float" -> Float.valueOf(text);
      case "double" -> Double.valueOf(text);
      case "boolean" -> Boolean.valueOf(text);
      case "string" -> text;
      case "enum" -> new GenericData.EnumSymbol(type, text);
      case "bytes" -> ByteBuffer.wrap(bytes(text));
      case "fixed" -> new GenericData.Fixed(type, bytes(text));
      case "decimal" -> new BigDecimal(text);
      case "date" -> LocalDate.parse(text);
      case "time-millis", "time-micros" -> LocalTime.parse(text);
      case "timestamp-millis", "timestamp-micros" -> Instant.parse(text);
      // Avro 1.11 has no conversion for nanoseconds or a fixed UUID, so it gets their underlying values.
      case "timestamp-nanos" -> sinceEpoch(text, ChronoUnit.NANOS);
      case "uuid" ->
          type.getType() == Schema.Type.FIXED ? new GenericData.Fixed(type, bytes(text)) : UUID.fromString(text);
      default -> throw new IllegalArgumentException(type.toString());
    };
  }

  private static List<byte[]> connect(JsonNode envelopeSchema, JsonNode rows) {
    var schema = CONNECT.asConnectSchema(envelopeSchema);
    var records = new ArrayList<byte[]>();
    for (JsonNode row : rows) {
      // A record carries its schema, so it need not carry every other case's fields.
      var builder = SchemaBuilder.struct().name(schema.name());
      row.fieldNames().forEachRemaining(name -> builder.field(name, schema.field(name).schema()));
      var struct = new Struct(builder.build());
      for (var field : struct.schema().fields()) {
        struct.put(field, connectValue(field.schema(), row.get(field.name()).asText()));
      }
      records.add(CONNECT.fromConnectData("people", struct.schema(), struct));
    }
    return records;
  }

  private static Object connectValue(org.apache.kafka.connect.data.Schema type, String text) {
    return switch (type.name() == null ? type.type().getName() : type.name()) {
      case "int32" -> Integer.valueOf(text);
      case "int64" -> Long.valueOf(text);
      case "float32" -> Float.valueOf(text);
      case "float64" -> Double.valueOf(text);
      case "boolean" -> Boolean.valueOf(text);
      case "string", "io.debezium.data.Uuid", "io.debezium.data.Enum" -> text;
      case "bytes" -> bytes(text);
      case "org.apache.kafka.connect.data.Decimal" -> new BigDecimal(text);
      case "org.apache.kafka.connect.data.Date" ->
          Date.from(LocalDate.parse(text).atStartOfDay().toInstant(ZoneOffset.UTC));
      case "org.apache.kafka.connect.data.Time" -> new Date(LocalTime.parse(text).toNanoOfDay() / 1_000_000);
      case "org.apache.kafka.connect.data.Timestamp" -> Date.from(Instant.parse(text));
      case "io.debezium.time.MicroTime" -> LocalTime.parse(text).toNanoOfDay() / 1000;
      case "io.debezium.time.MicroTimestamp" -> sinceEpoch(text, ChronoUnit.MICROS);
      case "io.debezium.time.NanoTimestamp" -> sinceEpoch(text, ChronoUnit.NANOS);
      default -> throw new IllegalArgumentException(type.toString());
    };
  }

  private static long sinceEpoch(String instant, ChronoUnit unit) {
    return unit.between(Instant.EPOCH, Instant.parse(instant));
  }

  /** From hex, or from a UUID. */
  private static byte[] bytes(String text) {
    return HexFormat.of().parseHex(text.replace("-", ""));
  }
}
