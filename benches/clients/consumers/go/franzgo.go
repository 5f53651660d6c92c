package main

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzGo(ctx context.Context, p pod) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(p.brokers...), kgo.ClientID(p.name),
		kgo.ConsumerGroup(p.group), kgo.ConsumeTopics(p.topics...))
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			log.Printf("%s: %v", p.name, err)
		}
		for records := fetches.RecordIter(); !records.Done() && ctx.Err() == nil; {
			record := records.Next()
			p.handle(record.Topic, int(record.Partition), record.Offset, record.Timestamp, record.Value)
		}
	}
	return nil
}
