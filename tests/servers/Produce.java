import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Arguments: servers, topic, files. Sends each file's lines with the codec that the file is named after. */
public class Produce {
    public static void main(String[] arguments) throws Exception {
        for (int index = 2; index < arguments.length; index++) {
            Path file = Path.of(arguments[index]);
            Map<String, Object> settings = Map.of(
                "bootstrap.servers", arguments[0], "compression.type", file.getFileName().toString(),
                "batch.size", 200_000, "linger.ms", 200);
            try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
                var sent = new ArrayList<Future<?>>();
                for (String line : Files.readAllLines(file)) {
                    sent.add(producer.send(new ProducerRecord<>(arguments[1], "key", line)));
                }
                for (Future<?> each : sent) {
                    each.get();
                }
            }
        }
    }
}
