package suite

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

func TestOrderlyConsumerSeesEachKeyInTheOrderSent(t *testing.T) {
	t.Parallel()
	topic := shared.newTopic(t, 4)
	stumbleOnce := func(ctx context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
		if string(m.Body) != "a3" || m.ReconsumeTimes > 0 {
			return consumer.ConsumeSuccess
		}
		settings, _ := primitive.GetOrderlyCtx(ctx)
		settings.SuspendCurrentQueueTimeMillis = 100
		return consumer.SuspendCurrentQueueAMoment
	}
	in := shared.consume(t, &inbox{topic: topic, verdict: stumbleOnce}, consumer.WithConsumerOrder(true))
	p := shared.newProducer(t, producer.WithQueueSelector(producer.NewHashQueueSelector()))

	want := map[string][]string{}
	for step := range 10 {
		for _, key := range []string{"a", "b", "c"} {
			body := fmt.Sprint(key, step)
			send(t, p, message(topic, body).WithShardingKey(key).WithDelayTimeLevel(1))
			want[key] = append(want[key], body)
		}
	}
	want["a"] = slices.Insert(want["a"], 3, "a3")

	got := map[string][]string{}
	for _, body := range bodies(in.await(t, 31)) {
		got[body[:1]] = append(got[body[:1]], body)
	}
	equal(t, "order", got, want)
}
