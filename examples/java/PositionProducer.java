import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.uber.h3core.H3Core;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.URLConnection;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;

/**
 * A producer that follows a migration without linking hexshift.
 *
 * <p>Usage: PositionProducer BROKERS TOPIC LAYOUT_URL, where `hexshift serve` gives the URL. It
 * sends each line of standard input, a JSON object with event_id, vehicle_id, lat and lon.
 */
public class PositionProducer {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** One version of the layout. */
    record Layout(int resolution, int target, boolean bareKeys, Set<String> cutover, JsonNode salts) {
        static Layout fetch(URI url) throws IOException {
            URLConnection connection = url.toURL().openConnection();
            connection.setConnectTimeout(2000);
            connection.setReadTimeout(2000);
            JsonNode json = JSON.readTree(connection.getInputStream());
            if (json.path("format").asInt() != 1) {
                throw new IOException("the layout is of a format that this producer does not know");
            }
            if (!json.path("partitioner").asText().equals("murmur2")) {
                throw new IOException("this topic does not use Java's default partitioner");
            }
            Set<String> cutover = new HashSet<>();
            json.path("cutover").forEach(region -> cutover.add(region.asText()));
            return new Layout(json.path("resolution").asInt(), json.path("target").asInt(),
                    json.path("bare_keys").asBoolean(), cutover, json.path("salts"));
        }

        String key(H3Core h3, double lat, double lon, String asset) {
            String cell = h3.latLngToCellAddress(lat, lon, resolution);
            String key = bareKeys ? cell : resolution + ":" + cell;
            if (cutover.contains(cell)) {
                // Index the point again: it need not lie in a child of its region.
                cell = h3.latLngToCellAddress(lat, lon, target);
                key = target + ":" + cell;
            }
            int buckets = salts.path(cell).asInt();
            if (buckets == 0) {
                return key;
            }
            return key + "#" + Utils.toPositive(Utils.murmur2(asset.getBytes(UTF_8))) % buckets;
        }
    }

    /** A stale layout costs only balance, so a failed poll keeps the last one. */
    private static void poll(URI url, AtomicReference<Layout> layout) {
        try {
            layout.set(Layout.fetch(url));
        } catch (IOException failure) {
            System.err.println("Keeping the last layout: " + failure.getMessage());
        }
    }

    private static void send(String brokers, String topic, AtomicReference<Layout> layout)
            throws Exception {
        H3Core h3 = H3Core.newInstance();
        var failure = new AtomicReference<Exception>();
        Map<String, Object> settings = Map.of("bootstrap.servers", brokers, "enable.idempotence", true);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
                var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
            for (String line; failure.get() == null && (line = lines.readLine()) != null; ) {
                JsonNode event = JSON.readTree(line);
                String key = layout.get().key(h3, event.required("lat").asDouble(),
                        event.required("lon").asDouble(), event.path("vehicle_id").asText());
                producer.send(new ProducerRecord<>(topic, key, line),
                        (sent, error) -> failure.compareAndSet(null, error));
            }
        }
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    public static void main(String[] arguments) throws Exception {
        URI url = URI.create(arguments[2]);
        var layout = new AtomicReference<>(Layout.fetch(url));
        var poller = Executors.newSingleThreadScheduledExecutor();
        poller.scheduleWithFixedDelay(() -> poll(url, layout), 500, 500, TimeUnit.MILLISECONDS);
        try {
            send(arguments[0], arguments[1], layout);
        } finally {
            poller.shutdownNow();
        }
    }
}
