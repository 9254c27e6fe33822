package memory_test

import (
	"context"
	"testing"

	"github.com/actorscaler/actorscaler/queues/memory"
	"github.com/actorscaler/actorscaler/queues/queuestest"
)

type workerSide struct{ *memory.Broker }

func (b workerSide) Consume(ctx context.Context, queue string, handle func(queuestest.Message) error) error {
	return b.Broker.Consume(ctx, queue, func(m memory.Message) error { return handle(queuestest.Message(m)) })
}

func TestContract(t *testing.T) {
	broker := &memory.Broker{}
	queuestest.Contract(t, workerSide{broker}, broker)
}
