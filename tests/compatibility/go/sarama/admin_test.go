package sarama_test

import (
	"errors"
	"testing"

	"github.com/IBM/sarama"
)

func (s scenario) refused(want sarama.KError, err error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("expected %v, but got %v", want, err)
	}
}

func TestTopics(t *testing.T) {
	play(t, func(s scenario) {
		s.createTopic([]int32{0, 1})
		again := sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}
		s.refused(sarama.ErrTopicAlreadyExists, s.admin.CreateTopic(s.name, &again, false))
		s.ok(s.admin.CreatePartitions(s.name, 2, [][]int32{{2, 0}}, false))
		s.awaitEverywhere(func(topic *sarama.TopicMetadata) any { return len(topic.Partitions) }, 2)
		topic := must(s.admin.ListTopics())(s)[s.name]
		s.equal(map[int32][]int32{0: {0, 1}, 1: {2, 0}}, topic.ReplicaAssignment)
		s.ok(s.admin.DeleteTopic(s.name))
		s.refused(sarama.ErrUnknownTopicOrPartition, s.admin.DeleteTopic(s.name))
	})
}

func TestConfigs(t *testing.T) {
	play(t, func(s scenario) {
		s.createTopic([]int32{0})
		overrides := func() any {
			found := map[string]string{}
			resource := sarama.ConfigResource{Type: sarama.TopicResource, Name: s.name}
			for _, entry := range must(s.admin.DescribeConfig(resource))(s) {
				if entry.Source == sarama.SourceTopic {
					found[entry.Name] = entry.Value
				}
			}
			return found
		}
		set := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: new("1000")}
		changes := map[string]sarama.IncrementalAlterConfigsEntry{"retention.ms": set}
		s.ok(s.admin.IncrementalAlterConfig(sarama.TopicResource, s.name, changes, false))
		s.await(map[string]string{"retention.ms": "1000"}, overrides)

		// The older API replaces all of a topic's settings.
		s.ok(s.admin.AlterConfig(sarama.TopicResource, s.name, map[string]*string{"segment.ms": new("2000")}, false))
		s.await(map[string]string{"segment.ms": "2000"}, overrides)
	})
}

func TestDeleteRecords(t *testing.T) {
	play(t, func(s scenario) {
		s.createTopic([]int32{0, 1, 2})
		s.produce(s.config(), 0, 0, 10)
		s.ok(s.admin.DeleteRecords(s.name, map[int32]int64{0: 4}))
		s.expectRecords(s.config(), 4, 10)
	})
}

func TestGroupOffsets(t *testing.T) {
	play(t, func(s scenario) {
		s.createTopic([]int32{0}, []int32{1})
		offset := sarama.OffsetAndMetadata{Offset: 5, Metadata: "a note", LeaderEpoch: -1}
		offsets := map[string]map[int32]sarama.OffsetAndMetadata{s.name: {0: offset, 1: offset}}
		must(s.admin.AlterConsumerGroupOffsets(s.name, offsets, nil))(s)
		s.ok(s.admin.DeleteConsumerGroupOffset(s.name, s.name, 0))
		left := must(s.admin.ListConsumerGroupOffsets(s.name, map[string][]int32{s.name: {0, 1}}))(s)
		s.equal(int64(-1), left.GetBlock(s.name, 0).Offset)
		s.equal("a note", left.GetBlock(s.name, 1).Metadata)

		_, listed := must(s.admin.ListConsumerGroups())(s)[s.name]
		s.equal(true, listed)
		s.ok(s.admin.DeleteConsumerGroup(s.name))
		s.refused(sarama.ErrGroupIDNotFound, s.admin.DeleteConsumerGroup(s.name))
	})
}

func TestReassignmentElectionAndLogDirs(t *testing.T) {
	play(t, func(s scenario) {
		s.createTopic([]int32{0, 1})
		s.produce(s.config(), 0, 0, 10)
		s.ok(s.admin.AlterPartitionReassignments(s.name, [][]int32{{2, 0}}))
		s.awaitEverywhere(func(topic *sarama.TopicMetadata) any { return topic.Partitions[0].Replicas }, []int32{2, 0})
		s.equal(0, len(must(s.admin.ListPartitionReassignments(s.name, []int32{0}))(s)[s.name]))

		results := must(s.admin.ElectLeaders(sarama.PreferredElection, map[string][]int32{s.name: {0}}))(s)
		s.equal(sarama.ErrNoError, results[s.name][0].ErrorCode)
		s.awaitEverywhere(func(topic *sarama.TopicMetadata) any { return topic.Partitions[0].Leader }, int32(2))
		s.expectRecords(s.config(), 0, 10)

		s.await(map[int32]bool{0: true, 2: true}, func() any {
			holders := map[int32]bool{}
			for broker, dirs := range must(s.admin.DescribeLogDirs([]int32{0, 1, 2}))(s) {
				for _, topic := range dirs[0].Topics {
					if topic.Topic == s.name {
						holders[broker] = topic.Partitions[0].Size > 0
					}
				}
			}
			return holders
		})
	})
}
