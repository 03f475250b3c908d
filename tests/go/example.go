// Package suite tests duemq with the stock Go client. This file is the example in the docs.
package suite

// docs: begin

import (
	"context"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

func sendTimeout(ctx context.Context, nameServer, order string) error {
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{nameServer}), producer.WithGroupName("shop"))
	if err != nil {
		return err
	}
	if err := p.Start(); err != nil {
		return err
	}
	defer p.Shutdown()

	timeout := primitive.NewMessage("order-timeouts", []byte(order)).WithDelayTimeLevel(16) // 30 minutes
	_, err = p.SendSync(ctx, timeout)
	return err
}

// The topic must exist by now, or Start fails.
func consumeTimeouts(nameServer string, closeIfUnpaid func(order string)) (rocketmq.PushConsumer, error) {
	c, err := rocketmq.NewPushConsumer(consumer.WithNameServer([]string{nameServer}), consumer.WithGroupName("closers"))
	if err != nil {
		return nil, err
	}
	err = c.Subscribe("order-timeouts", consumer.MessageSelector{},
		func(_ context.Context, timeouts ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			for _, timeout := range timeouts {
				closeIfUnpaid(string(timeout.Body))
			}
			return consumer.ConsumeSuccess, nil
		})
	if err != nil {
		return nil, err
	}
	return c, c.Start()
}

// docs: end
