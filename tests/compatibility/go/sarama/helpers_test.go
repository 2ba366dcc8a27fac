// Package sarama_test holds the scenarios for Sarama. BOOTSTRAP names three brokers, each in its own rack.
package sarama_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
)

// Only a failing test waits this long.
const patience = 2 * time.Minute

var bootstrap = strings.Split(os.Getenv("BOOTSTRAP"), ",")

// A scenario has a name of its own, for its topic and its group.
type scenario struct {
	*testing.T
	name    string
	version sarama.KafkaVersion
	admin   sarama.ClusterAdmin
}

// Sarama picks the versions of its requests from a setting, so each scenario runs with the default and the newest.
func play(t *testing.T, steps func(s scenario)) {
	t.Parallel()
	for _, version := range []sarama.KafkaVersion{sarama.DefaultVersion, sarama.MaxVersion} {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			s := scenario{T: t, name: "sarama-" + strings.ReplaceAll(t.Name(), "/", "-"), version: version}
			s.admin = must(sarama.NewClusterAdmin(bootstrap, s.config()))(s)
			defer s.admin.Close()
			steps(s)
		})
	}
}

func (s scenario) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = s.version
	config.Admin.Timeout = 20 * time.Second
	config.Metadata.Retry.Max = 100
	config.Producer.Retry.Max = 100
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	return config
}

// createTopic makes a partition for each list of replicas, and waits until every broker knows of them.
func (s scenario) createTopic(replicas ...[]int32) {
	s.Helper()
	detail := sarama.TopicDetail{NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: map[int32][]int32{}}
	for partition, brokers := range replicas {
		detail.ReplicaAssignment[int32(partition)] = brokers
	}
	s.ok(s.admin.CreateTopic(s.name, &detail, false))
	s.awaitEverywhere(func(topic *sarama.TopicMetadata) any { return len(topic.Partitions) }, len(replicas))
}

// awaitEverywhere waits until each broker's description of the topic has the wanted aspect.
func (s scenario) awaitEverywhere(aspect func(*sarama.TopicMetadata) any, want any) {
	s.Helper()
	for _, address := range bootstrap {
		broker := sarama.NewBroker(address)
		s.ok(broker.Open(s.config()))
		defer broker.Close()
		s.await(want, func() any {
			return aspect(must(broker.GetMetadata(sarama.NewMetadataRequest(s.version, []string{s.name})))(s).Topics[0])
		})
	}
}

// produce sends the numbers from `from` up to `to`.
func (s scenario) produce(config *sarama.Config, partition int32, from, to int) {
	s.Helper()
	producer := must(sarama.NewSyncProducer(bootstrap, config))(s)
	defer producer.Close()
	var messages []*sarama.ProducerMessage
	for number := from; number < to; number++ {
		text := fmt.Sprint(number)
		messages = append(messages, &sarama.ProducerMessage{
			Topic:     s.name,
			Partition: partition,
			Key:       sarama.StringEncoder("key-" + text),
			Value:     sarama.StringEncoder(text),
			Headers:   []sarama.RecordHeader{{Key: []byte("number"), Value: []byte(text)}},
		})
	}
	s.ok(producer.SendMessages(messages))
}

// expectRecords checks that partition 0 starts with what produce sent, each number at that offset.
func (s scenario) expectRecords(config *sarama.Config, from, to int) {
	s.Helper()
	consumer := must(sarama.NewConsumer(bootstrap, config))(s)
	defer consumer.Close()
	partition := must(consumer.ConsumePartition(s.name, 0, sarama.OffsetOldest))(s)
	defer partition.Close()
	for number := from; number < to; number++ {
		select {
		case m := <-partition.Messages():
			got := fmt.Sprintf("%d %s %s %s=%s", m.Offset, m.Key, m.Value, m.Headers[0].Key, m.Headers[0].Value)
			s.equal(fmt.Sprintf("%[1]d key-%[1]d %[1]d number=%[1]d", number), got)
		case <-time.After(patience):
			s.Fatalf("record %d never came", number)
		}
	}
}

func (s scenario) await(want any, get func() any) {
	s.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if reflect.DeepEqual(want, get()) {
			return
		}
	}
	s.equal(want, get())
}

func (s scenario) equal(want, got any) {
	s.Helper()
	if !reflect.DeepEqual(want, got) {
		s.Fatalf("expected %v, but got %v", want, got)
	}
}

func (s scenario) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// must(call())(s) is the call's result, or the end of the scenario.
func must[T any](value T, err error) func(scenario) T {
	return func(s scenario) T {
		s.Helper()
		s.ok(err)
		return value
	}
}
