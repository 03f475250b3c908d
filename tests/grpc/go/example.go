// Package suite tests duemq with RocketMQ 5's SDK for Go. This file is the example in the docs.
package suite

// docs: begin

import (
	"context"
	"time"

	rocketmq "github.com/apache/rocketmq-clients/golang/v5"
	"github.com/apache/rocketmq-clients/golang/v5/credentials"
)

var duemq = rocketmq.Config{
	Endpoint:      "127.0.0.1:8081",
	ConsumerGroup: "closers",
	Credentials:   &credentials.SessionCredentials{},
}

func sendTimeout(ctx context.Context, order string, due time.Time) error {
	// Without a topic, Start never returns.
	producer, err := rocketmq.NewProducer(&duemq, rocketmq.WithTopics("order-timeouts"))
	if err != nil {
		return err
	}
	if err := producer.Start(); err != nil {
		return err
	}
	defer producer.GracefulStop()

	timeout := &rocketmq.Message{Topic: "order-timeouts", Body: []byte(order)}
	timeout.SetDelayTimestamp(due)
	_, err = producer.Send(ctx, timeout)
	return err
}

func consumeTimeouts(closeIfUnpaid func(order string)) (rocketmq.PushConsumer, error) {
	topics := map[string]*rocketmq.FilterExpression{"order-timeouts": rocketmq.SUB_ALL}
	listener := &rocketmq.FuncMessageListener{Consume: func(timeout *rocketmq.MessageView) rocketmq.ConsumerResult {
		closeIfUnpaid(string(timeout.GetBody()))
		return rocketmq.SUCCESS
	}}
	consumer, err := rocketmq.NewPushConsumer(&duemq,
		rocketmq.WithPushSubscriptionExpressions(topics), rocketmq.WithPushMessageListener(listener))
	if err != nil {
		return nil, err
	}
	return consumer, consumer.Start()
}

// docs: end
