package sarama_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
)

const partitions, recordsPerRound = 4, 10

// A member counts what happens to it.
type member struct {
	claims, revoked, received atomic.Int32
	leave                     func()
}

func (*member) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m *member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	m.claims.Add(1)
	defer m.claims.Add(-1)
	defer m.revoked.Add(1)
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		m.received.Add(1)
	}
	return nil
}

func (s scenario) join(strategy sarama.BalanceStrategy, instance string) *member {
	config := s.config()
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{strategy}
	config.Consumer.Group.InstanceId = instance
	config.Consumer.Group.Heartbeat.Interval = 500 * time.Millisecond
	config.Consumer.Group.Session.Timeout = patience
	group := must(sarama.NewConsumerGroup(bootstrap, s.name, config))(s)
	ctx, cancel := context.WithCancel(s.Context())
	done := make(chan struct{})
	m := &member{leave: func() { cancel(); <-done }}
	s.Cleanup(m.leave)
	go func() {
		defer close(done)
		defer group.Close()
		for ctx.Err() == nil {
			if err := group.Consume(ctx, []string{s.name}, m); err != nil && !errors.Is(err, context.Canceled) {
				s.Error(err)
				return
			}
		}
	}()
	return m
}

func (s scenario) createGroupTopic() {
	s.createTopic([]int32{0, 1, 2}, []int32{1, 2, 0}, []int32{2, 0, 1}, []int32{0, 2, 1})
}

// round waits for the members to have equal shares. Each must then get just its share of new records.
func (s scenario) round(members ...*member) {
	s.Helper()
	share := int32(partitions / len(members))
	for _, m := range members {
		s.await(share, func() any { return m.claims.Load() })
	}
	for partition := range int32(partitions) {
		s.produce(s.config(), partition, 0, recordsPerRound)
	}
	for _, m := range members {
		s.await(share*recordsPerRound, func() any { return m.received.Load() })
		m.received.Add(-share * recordsPerRound)
	}
}

func (s scenario) expectCommitted(rounds int64) {
	s.Helper()
	offsets := must(s.admin.ListConsumerGroupOffsets(s.name, nil))(s)
	for partition := range int32(partitions) {
		s.equal(rounds*recordsPerRound, offsets.GetBlock(s.name, partition).Offset)
	}
}

func handOver(s scenario, strategy func() sarama.BalanceStrategy, revoked int32) {
	s.createGroupTopic()
	first := s.join(strategy(), "")
	s.round(first)
	second := s.join(strategy(), "")
	s.round(second, first)
	s.equal(revoked, first.revoked.Load())
	group := must(s.admin.DescribeConsumerGroups([]string{s.name}))(s)[0]
	s.equal([]any{"Stable", strategy().Name(), 2}, []any{group.State, group.Protocol, len(group.Members)})
	first.leave()
	s.round(second)
	second.leave()
	s.expectCommitted(3)
}

func TestEagerGroup(t *testing.T) {
	play(t, func(s scenario) { handOver(s, sarama.NewBalanceStrategyRange, partitions) })
}

func TestCooperativeGroup(t *testing.T) {
	play(t, func(s scenario) { handOver(s, sarama.NewBalanceStrategyCooperativeSticky, partitions/2) })
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	play(t, func(s scenario) {
		s.createGroupTopic()
		first := s.join(sarama.NewBalanceStrategyRange(), "first")
		s.round(first)
		second := s.join(sarama.NewBalanceStrategyRange(), "second")
		s.round(second, first)
		revoked := first.revoked.Load()
		second.leave()
		second = s.join(sarama.NewBalanceStrategyRange(), "second")
		s.round(second, first)
		s.equal(revoked, first.revoked.Load())
		first.leave()
		second.leave()
		s.expectCommitted(3)
	})
}
