// Command franz produces or consumes with franz-go over a secured connection, for FranzGoSecured.java.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	bootstrap = flag.String("bootstrap", "", "the brokers, with commas between them")
	topic     = flag.String("topic", "", "the topic")
	group     = flag.String("group", "", "the group to consume in")
	count     = flag.Int("count", 0, "how many records or re-authentications to go on for")
)

func main() {
	flag.Parse()
	actions := map[string]func(context.Context) error{
		"connect":        connect,
		"produce":        produce,
		"consume":        consume,
		"reauthenticate": reauthenticate,
	}
	action, known := actions[flag.Arg(0)]
	if !known {
		log.Fatalf("%q is no action", flag.Arg(0))
	}
	if err := action(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func newClient(options ...kgo.Opt) *kgo.Client {
	security, err := securityOptions()
	if err != nil {
		log.Fatal(err)
	}
	options = append(options, kgo.SeedBrokers(strings.Split(*bootstrap, ",")...), kgo.DefaultProduceTopic(*topic))
	client, err := kgo.NewClient(append(options, security...)...)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func connect(ctx context.Context) error {
	client := newClient()
	defer client.Close()
	return client.Ping(ctx)
}

func produce(ctx context.Context) error {
	client := newClient()
	defer client.Close()
	var records []*kgo.Record
	for number := range *count {
		records = append(records, numbered(number))
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}

func consume(ctx context.Context) error {
	client := newClient(kgo.ConsumerGroup(*group), kgo.ConsumeTopics(*topic), kgo.DisableAutoCommit())
	defer client.Close()
	for seen := 0; seen < *count; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(record *kgo.Record) { fmt.Printf("value %s\n", record.Value) })
		seen += fetches.NumRecords()
	}
	return client.CommitUncommittedOffsets(ctx)
}

// The key spreads the records over the partitions.
func numbered(number int) *kgo.Record {
	return kgo.KeyStringRecord(strconv.Itoa(number), strconv.Itoa(number))
}
