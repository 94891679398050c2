import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.DescriptorValidationException;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TextFormat;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Map;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Reads values with Java's Avro and Protobuf and with Kafka Connect's converter, for harness/consumers.py.
 *
 * <p>Each line of input is a job in JSON. Each line of output is the value as text in base64, or "!" and an error.
 */
public final class Consumers {
  private Consumers() {}

  public static void main(String[] args) throws IOException {
    var json = new ObjectMapper();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      try {
        JsonNode job = json.readTree(line);
        String text = job.has("schema") ? avro(job) : job.has("file") ? protobuf(job) : connect(job);
        System.out.println(Base64.getEncoder().encodeToString(text.getBytes(StandardCharsets.UTF_8)));
      } catch (IOException | DescriptorValidationException | RuntimeException error) {
        System.out.println("!" + error.toString().replace('\n', ' '));
      }
    }
  }

  private static byte[] bytes(JsonNode job, String field) {
    return job.get(field).asText().getBytes(StandardCharsets.ISO_8859_1);
  }

  /** {schema, data}, with the conversions that generated classes use. */
  private static String avro(JsonNode job) throws IOException {
    var schema = new Schema.Parser().parse(job.get("schema").toString());
    var model = new GenericData();
    model.addLogicalTypeConversion(new Conversions.DecimalConversion());
    model.addLogicalTypeConversion(new Conversions.UUIDConversion());
    byte[] data = bytes(job, "data");
    new GenericDatumReader<>(schema, schema, model).read(null, DecoderFactory.get().binaryDecoder(data, null));
    // Only the plain values print as JSON.
    var decoder = DecoderFactory.get().binaryDecoder(data, null);
    Object value = new GenericDatumReader<>(schema).read(null, decoder);
    if (!decoder.isEnd()) {
      throw new IOException("bytes are left over");
    }
    return GenericData.get().toString(value);
  }

  /** {file, data}: the file's first message, in Protobuf's text format. */
  private static String protobuf(JsonNode job) throws IOException, DescriptorValidationException {
    var file = FileDescriptor.buildFrom(FileDescriptorProto.parseFrom(bytes(job, "file")), new FileDescriptor[0]);
    var message = DynamicMessage.parseFrom(file.getMessageTypes().get(0), bytes(job, "data"));
    return TextFormat.printer().shortDebugString(message);
  }

  /** {data}. */
  private static String connect(JsonNode job) {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", true), false);
    return converter.toConnectData("topic", bytes(job, "data")).value().toString();
  }
}
