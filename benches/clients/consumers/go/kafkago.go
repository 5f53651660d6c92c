package main

import (
	"context"
	"log"
	"time"

	"github.com/segmentio/kafka-go"
)

func kafkaGo(ctx context.Context, p pod) error {
	dialer := *kafka.DefaultDialer
	dialer.ClientID = p.name
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: p.brokers, GroupID: p.group, GroupTopics: p.topics, Dialer: &dialer,
	})
	for ctx.Err() == nil {
		if err := handleNext(ctx, p, reader); err != nil && ctx.Err() == nil {
			log.Printf("%s: %v", p.name, err)
		}
	}
	return reader.Close()
}

func handleNext(ctx context.Context, p pod, reader *kafka.Reader) error {
	record, err := reader.FetchMessage(ctx)
	if err != nil {
		return err
	}
	select {
	case <-time.After(time.Until(record.Time.Add(milliseconds(record.Value, 1)))):
	case <-ctx.Done():
		return nil
	}
	p.handle(record.Topic, record.Partition, record.Offset, record.Time, record.Value)
	return reader.CommitMessages(context.WithoutCancel(ctx), record)
}
