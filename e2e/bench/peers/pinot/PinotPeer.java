import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.pinot.core.minion.SegmentPurger;
import org.apache.pinot.segment.local.segment.creator.impl.SegmentIndexCreationDriverImpl;
import org.apache.pinot.segment.local.segment.readers.PinotSegmentRecordReader;
import org.apache.pinot.segment.spi.creator.SegmentGeneratorConfig;
import org.apache.pinot.spi.config.table.TableConfig;
import org.apache.pinot.spi.data.Schema;
import org.apache.pinot.spi.data.readers.GenericRow;
import org.apache.pinot.spi.data.readers.RecordReader;
import org.apache.pinot.spi.data.readers.RecordReaderConfig;
import org.apache.pinot.spi.utils.JsonUtils;

/**
 * The segment work of Pinot's minion tasks, one segment on each core, with no download, tar or upload.
 *
 * <pre>
 * load    SCHEMA TABLE JSONL_DIR OUT       one segment for each file
 * refresh SCHEMA TABLE SEGMENTS  OUT       reads each segment and builds it again, as RefreshSegmentTask does
 * purge   SCHEMA TABLE SEGMENTS  OUT CSV   SegmentPurger, on the one column that CSV names
 * </pre>
 *
 * The last line printed is JSON: the rows built or erased, and the seconds without the JVM's start.
 */
public final class PinotPeer {
  private static final ObjectMapper JSON = new ObjectMapper();

  private final Schema schema;
  private final TableConfig table;
  private final File out;

  private PinotPeer(String schemaFile, String tableFile, String outDirectory) throws IOException {
    schema = Schema.fromFile(new File(schemaFile));
    table = JsonUtils.fileToObject(new File(tableFile), TableConfig.class);
    out = new File(outDirectory);
    Files.createDirectories(out.toPath());
  }

  public static void main(String[] args) {
    int code = 0;
    try {
      System.out.println(JSON.writeValueAsString(run(args)));
    } catch (Exception error) {
      error.printStackTrace();
      code = 1;
    }
    System.exit(code); // The pool's threads would keep the JVM alive.
  }

  private static Map<String, Number> run(String[] args) throws Exception {
    PinotPeer peer = new PinotPeer(args[1], args[2], args[4]);
    List<Callable<Integer>> work = new ArrayList<>();
    for (File input : new File(args[3]).listFiles()) {
      work.add(switch (args[0]) {
        case "load" -> () -> peer.build(new JsonLines(input), input);
        case "refresh" -> () -> peer.build(rowsOf(input), input);
        case "purge" -> () -> peer.purge(input, Files.readAllLines(new File(args[5]).toPath()));
        default -> throw new IllegalArgumentException("unknown work: " + args[0]);
      });
    }
    long start = System.nanoTime();
    long rows = 0;
    int cores = Runtime.getRuntime().availableProcessors();
    for (Future<Integer> done : Executors.newFixedThreadPool(cores).invokeAll(work)) {
      rows += done.get();
    }
    return Map.of("rows", rows, "seconds", (System.nanoTime() - start) / 1e9);
  }

  private int build(RecordReader rows, File input) throws Exception {
    SegmentGeneratorConfig config = new SegmentGeneratorConfig(table, schema);
    config.setOutDir(out.getPath());
    config.setSegmentName(input.getName().replace('.', '_'));
    SegmentIndexCreationDriverImpl driver = new SegmentIndexCreationDriverImpl();
    driver.init(config, rows);
    driver.build();
    return driver.getSegmentStats().getTotalDocCount();
  }

  private int purge(File segment, List<String> csv) throws Exception {
    String column = csv.get(0);
    Set<Object> keys =
        csv.stream().skip(1).map(schema.getFieldSpecFor(column).getDataType()::convert).collect(Collectors.toSet());
    SegmentPurger purger =
        new SegmentPurger(segment, out, table, schema, row -> keys.contains(row.getValue(column)), null, null);
    purger.purgeSegment();
    return purger.getNumRecordsPurged();
  }

  private static RecordReader rowsOf(File segment) {
    PinotSegmentRecordReader rows = new PinotSegmentRecordReader();
    rows.init(segment, null, (RecordReaderConfig) null);
    return rows;
  }

  /** Stands in for Pinot's JSON input plugin, which is not published as a library. */
  private static final class JsonLines implements RecordReader {
    private static final long serialVersionUID = 1;

    private final File file;
    private transient MappingIterator<Map<String, Object>> lines;

    JsonLines(File file) throws IOException {
      this.file = file;
      rewind();
    }

    @Override
    public void init(File unused, Set<String> fields, RecordReaderConfig config) {}

    @Override
    public void rewind() throws IOException {
      lines = JSON.readerFor(Map.class).readValues(file);
    }

    @Override
    public boolean hasNext() {
      return lines.hasNext();
    }

    @Override
    public GenericRow next(GenericRow row) {
      lines.next().forEach(row::putValue);
      return row;
    }

    @Override
    public void close() throws IOException {
      lines.close();
    }
  }
}
