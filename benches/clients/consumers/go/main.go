// Hosts the pods of one Go client. ../README.md has the commands.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

type pod struct {
	name, group     string
	topics, brokers []string
}

// Each consumes until its context ends, finishes the record in hand, and leaves the group.
var clients = map[string]func(context.Context, pod) error{
	"franz-go":        franzGo,
	"kafka-go":        kafkaGo,
	"sarama":          func(ctx context.Context, p pod) error { return saramaGroup(ctx, p, 1) },
	"sarama-parallel": func(ctx context.Context, p pod) error { return saramaGroup(ctx, p, 1000) },
}

// By group.
var slowdowns sync.Map

func main() {
	consume := clients[os.Args[1]]
	brokers := strings.Split(os.Getenv("KAFKA_BOOTSTRAP"), ",")
	stops := map[string]context.CancelFunc{}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch words := strings.Fields(lines.Text()); words[0] {
		case "start":
			ctx, stop := context.WithCancel(context.Background())
			stops[words[1]] = stop
			go func() {
				if err := consume(ctx, pod{words[1], words[2], strings.Split(words[3], ","), brokers}); err != nil {
					log.Fatalf("%s: %v", words[1], err)
				}
			}()
		case "stop":
			stops[words[1]]()
		case "slow":
			slowdowns.Store(words[1], number(words[2]))
		}
	}
}

func (p pod) handle(topic string, partition int, offset int64, written time.Time, value []byte) {
	fmt.Println("began", p.name, p.group, topic, partition, offset, written.UnixMilli(), time.Now().UnixMilli())
	factor, _ := slowdowns.LoadOrStore(p.group, 1)
	time.Sleep(milliseconds(value, 0) * time.Duration(factor.(int)))
}

func milliseconds(value []byte, field int) time.Duration {
	return time.Duration(number(strings.Fields(string(value))[field])) * time.Millisecond
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	if err != nil {
		log.Fatal(err)
	}
	return value
}
