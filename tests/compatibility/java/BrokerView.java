import java.io.DataInputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** What one broker knows of its cluster. Kafka's clients do not let their caller pick whom to ask. */
record BrokerView(byte[] metadata) {
  /** Metadata v1 for all topics, with correlation id 0 and no client id. */
  private static final byte[] REQUEST = {0, 3, 0, 1, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1};

  static BrokerView of(String address) throws IOException {
    return new BrokerView(ask(address, REQUEST));
  }

  /** Neither the request nor the response includes its length. */
  static byte[] ask(String address, byte[] request) throws IOException {
    String[] parts = address.split(":");
    try (var socket = new Socket(parts[0], Integer.parseInt(parts[1]))) {
      socket.setSoTimeout((int) Checks.PATIENCE.toMillis());
      var frame = ByteBuffer.allocate(Integer.BYTES + request.length).putInt(request.length).put(request);
      socket.getOutputStream().write(frame.array());
      var input = new DataInputStream(socket.getInputStream());
      return input.readNBytes(input.readInt());
    }
  }

  int brokers() {
    return ByteBuffer.wrap(metadata).getInt(Integer.BYTES);
  }

  boolean hasTopic(String name) {
    return new String(metadata, StandardCharsets.ISO_8859_1).contains("\0" + (char) name.length() + name);
  }
}
