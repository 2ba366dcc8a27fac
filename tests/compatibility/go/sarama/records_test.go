package sarama_test

import (
	"testing"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

func TestEveryCodec(t *testing.T) {
	play(t, func(s scenario) {
		s.createTopic([]int32{0, 1, 2})
		codecs := []sarama.CompressionCodec{
			sarama.CompressionNone, sarama.CompressionGZIP, sarama.CompressionSnappy,
			sarama.CompressionLZ4, sarama.CompressionZSTD,
		}
		for i, codec := range codecs {
			config := s.config()
			config.Producer.Compression = codec
			config.Producer.Idempotent = true
			config.Net.MaxOpenRequests = 1
			s.produce(config, 0, 100*i, 100*(i+1))
		}
		s.expectRecords(s.config(), 0, 100*len(codecs))
	})
}

func TestFetchFromTheFollowerInTheRack(t *testing.T) {
	play(t, func(s scenario) {
		s.createTopic([]int32{0, 1, 2})
		const records, leastBytesEach = 1000, 25
		s.produce(s.config(), 0, 0, records)
		config := s.config()
		config.RackID = "rack-2"
		// Closing a connection unregisters its meters, so this one is fetched beforehand.
		fromFollower := metrics.GetOrRegisterMeter("incoming-byte-rate-for-broker-2", config.MetricRegistry)
		s.expectRecords(config, 0, records)
		if fromFollower.Count() < records*leastBytesEach {
			s.Fatalf("only %d bytes came from the follower", fromFollower.Count())
		}
	})
}
