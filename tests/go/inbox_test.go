package suite

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

type arrival struct {
	*primitive.MessageExt
	at time.Time
	// A copy of ReconsumeTimes, which the client raises in place when it retries locally.
	attempt int32
}

// inbox is a push consumer that remembers what it was given. Only topic is required.
type inbox struct {
	topic    string
	group    string
	selector consumer.MessageSelector
	verdict  func(context.Context, *primitive.MessageExt) consumer.ConsumeResult

	consumer rocketmq.PushConsumer
	mutex    sync.Mutex
	arrivals []arrival
}

func (b *broker) consume(t *testing.T, in *inbox, options ...consumer.Option) *inbox {
	t.Helper()
	if in.group == "" {
		in.group = t.Name()
	}
	var err error
	in.consumer, err = rocketmq.NewPushConsumer(append(options,
		consumer.WithNsResolver(b.resolver()), consumer.WithInstance(newInstance()), consumer.WithGroupName(in.group))...)
	must(t, err)
	must(t, in.consumer.Subscribe(in.topic, in.selector, in.receive))
	must(t, in.consumer.Start())
	t.Cleanup(func() { must(t, in.consumer.Shutdown()) })
	return in
}

func (in *inbox) receive(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	// The client hands over one message at a time, unless it is told otherwise.
	in.mutex.Lock()
	in.arrivals = append(in.arrivals, arrival{messages[0], time.Now(), messages[0].ReconsumeTimes})
	in.mutex.Unlock()
	if in.verdict == nil {
		return consumer.ConsumeSuccess, nil
	}
	return in.verdict(ctx, messages[0]), nil
}

func (in *inbox) all() []arrival {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return slices.Clone(in.arrivals)
}

func (in *inbox) await(t *testing.T, count int) []arrival {
	t.Helper()
	return in.awaitWithin(t, generous, count)
}

func (in *inbox) awaitWithin(t *testing.T, patience time.Duration, count int) []arrival {
	t.Helper()
	if !eventually(patience, func() bool { return len(in.all()) >= count }) {
		t.Fatalf("waited %v for %d messages of %s, and got %q", patience, count, in.topic, bodies(in.all()))
	}
	return in.all()
}

// awaitStored gives the order of the queue, which a concurrent consumer does not keep. The topic must have only one.
func (in *inbox) awaitStored(t *testing.T, count int) []arrival {
	t.Helper()
	arrivals := in.await(t, count)
	slices.SortFunc(arrivals, func(a, b arrival) int { return int(a.QueueOffset - b.QueueOffset) })
	return arrivals
}

func bodies(arrivals []arrival) []string {
	var texts []string
	for _, a := range arrivals {
		texts = append(texts, string(a.Body))
	}
	return texts
}
