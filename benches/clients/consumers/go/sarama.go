package main

import (
	"context"
	"log"
	"time"

	"github.com/IBM/sarama"
)

// Sarama runs a goroutine for each partition. jobsAtOnce stands for what they share in a pod, such as its CPU.
func saramaGroup(ctx context.Context, p pod, jobsAtOnce int) error {
	config := sarama.NewConfig()
	config.ClientID = p.name
	group, err := sarama.NewConsumerGroup(p.brokers, p.group, config)
	if err != nil {
		return err
	}
	handler := claimHandler{p, make(chan struct{}, jobsAtOnce)}
	for ctx.Err() == nil {
		if err := group.Consume(ctx, p.topics, handler); err != nil && ctx.Err() == nil {
			log.Printf("%s: %v", p.name, err)
			time.Sleep(time.Second)
		}
	}
	if err := group.Close(); err != nil {
		log.Printf("%s: %v", p.name, err)
	}
	return nil
}

type claimHandler struct {
	pod
	running chan struct{}
}

func (claimHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (claimHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h claimHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for {
		select {
		case <-session.Context().Done():
			return nil
		case record, open := <-claim.Messages():
			if !open {
				return nil
			}
			h.running <- struct{}{}
			if session.Context().Err() == nil {
				h.handle(record.Topic, int(record.Partition), record.Offset, record.Timestamp, record.Value)
				session.MarkMessage(record, "")
			}
			<-h.running
		}
	}
}
