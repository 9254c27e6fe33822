// Package queuestest holds the contract that every queues.Source must meet.
package queuestest

import "context"

// Broker is the side of a broker that producers and workers use.
type Broker interface {
	CreateQueue(ctx context.Context, queue string) error
	DeleteQueue(ctx context.Context, queue string) error
	// Publish returns once the broker has accepted every message.
	Publish(ctx context.Context, queue string, bodies ...string) error
	// Consume is one worker. It holds one message at a time, and returns nil once ctx ends.
	// A message is acknowledged if handle returns nil, even after ctx has ended, and goes
	// back to the queue otherwise.
	Consume(ctx context.Context, queue string, handle func(Message) error) error
}

// Message is one delivery.
type Message struct {
	Body        string
	Redelivered bool
}
