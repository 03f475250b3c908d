package suite

import (
	"slices"
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-clients/golang/v5"
	"github.com/apache/rocketmq-clients/golang/v5/credentials"
	protocol "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
)

// Only a broken broker gets near this.
const generous = 90 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next[T any](t *testing.T, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(generous):
		t.Fatal("nothing has come")
		panic("unreachable")
	}
}

// Each test's name is that of its topic and its group.
func config(t *testing.T) *rocketmq.Config {
	own := duemq
	own.ConsumerGroup = t.Name()
	return &own
}

func subscription(t *testing.T) map[string]*rocketmq.FilterExpression {
	return map[string]*rocketmq.FilterExpression{t.Name(): rocketmq.SUB_ALL}
}

func message(t *testing.T, body string) *rocketmq.Message {
	return &rocketmq.Message{Topic: t.Name(), Body: []byte(body)}
}

func startProducer(t *testing.T, options ...rocketmq.ProducerOption) rocketmq.Producer {
	producer, err := rocketmq.NewProducer(config(t), append(options, rocketmq.WithTopics(t.Name()))...)
	must(t, err)
	must(t, producer.Start())
	t.Cleanup(func() { must(t, producer.GracefulStop()) })
	return producer
}

func startConsumer(t *testing.T) rocketmq.SimpleConsumer {
	consumer, err := rocketmq.NewSimpleConsumer(config(t),
		rocketmq.WithSimpleSubscriptionExpressions(subscription(t)), rocketmq.WithSimpleAwaitDuration(5*time.Second))
	must(t, err)
	must(t, consumer.Start())
	t.Cleanup(func() { must(t, consumer.GracefulStop()) })
	return consumer
}

// receiveOne fails if several messages come. To this SDK, finding none is an error.
func receiveOne(t *testing.T, consumer rocketmq.SimpleConsumer) *rocketmq.MessageView {
	t.Helper()
	for started := time.Now(); time.Since(started) < generous; {
		messages, err := consumer.Receive(t.Context(), 32, time.Hour)
		if status, ok := rocketmq.AsErrRpcStatus(err); ok && status.GetCode() == int32(protocol.Code_MESSAGE_NOT_FOUND) {
			continue
		}
		must(t, err)
		if len(messages) != 1 {
			t.Fatalf("%d messages have come", len(messages))
		}
		return messages[0]
	}
	t.Fatal("no message has come")
	return nil
}

func TestExampleClosesTheOrder(t *testing.T) {
	t.Parallel()
	closed := make(chan string, 8)
	// Stopping would wait for the receive that is under way, so the consumer ends with the process.
	_, err := consumeTimeouts(func(order string) { closed <- order })
	must(t, err)
	must(t, sendTimeout(t.Context(), "order-42", time.Now().Add(time.Second)))
	if order := next(t, closed); order != "order-42" {
		t.Fatalf("%q was closed", order)
	}
}

func TestADelayedMessageArrivesWholeAndReturnsUntilAcknowledged(t *testing.T) {
	t.Parallel()
	producer := startProducer(t)
	consumer := startConsumer(t)
	sent := message(t, "订单")
	sent.SetTag("paid")
	sent.SetKeys("a", "b")
	sent.AddProperty("colour", "red")
	due := time.Now().Add(2 * time.Second)
	sent.SetDelayTimestamp(due)
	receipts, err := producer.Send(t.Context(), sent)
	must(t, err)

	got := receiveOne(t, consumer)
	if time.Now().Before(due) || got.GetDeliveryTimestamp().Before(due) {
		t.Fatal("the message is early")
	}
	seen := []string{got.GetMessageId(), string(got.GetBody()), *got.GetTag(), strings.Join(got.GetKeys(), ","), got.GetProperties()["colour"]}
	if !slices.Equal(seen, []string{receipts[0].MessageID, "订单", "paid", "a,b", "red"}) {
		t.Fatalf("the message has %q", seen)
	}
	must(t, consumer.ChangeInvisibleDuration(got, time.Millisecond))
	again := receiveOne(t, consumer)
	if again.GetDeliveryAttempt() != 2 {
		t.Fatalf("the attempt is %d", again.GetDeliveryAttempt())
	}
	must(t, consumer.Ack(t.Context(), again))
}

func TestARecallIsDefinite(t *testing.T) {
	t.Parallel()
	producer := startProducer(t)
	recall := func(delay time.Duration, meanwhile func()) error {
		timeout := message(t, "x")
		timeout.SetDelayTimestamp(time.Now().Add(delay))
		receipts, err := producer.Send(t.Context(), timeout)
		must(t, err)
		meanwhile()
		_, err = producer.Recall(t.Context(), t.Name(), receipts[0].RecallHandle)
		return err
	}
	must(t, recall(time.Hour, func() {}))
	if err := recall(0, func() { receiveOne(t, startConsumer(t)) }); err == nil || !strings.Contains(err.Error(), "too late") {
		t.Fatalf("a recall after the delivery gave %v", err)
	}
}

func TestTheCheckerSettlesWhatIsLeftOpen(t *testing.T) {
	t.Parallel()
	checker := &rocketmq.TransactionChecker{Check: func(open *rocketmq.MessageView) rocketmq.TransactionResolution {
		if string(open.GetBody()) == "checked" {
			return rocketmq.COMMIT
		}
		return rocketmq.UNKNOWN
	}}
	producer := startProducer(t, rocketmq.WithTransactionChecker(checker))
	consumer := startConsumer(t)
	begin := func(body string) rocketmq.Transaction {
		transaction := producer.BeginTransaction()
		_, err := producer.SendWithTransaction(t.Context(), message(t, body), transaction)
		must(t, err)
		return transaction
	}
	must(t, begin("rolled back").RollBack())
	must(t, begin("committed").Commit())
	first := receiveOne(t, consumer)
	begin("checked")
	if bodies := string(first.GetBody()) + ", " + string(receiveOne(t, consumer).GetBody()); bodies != "committed, checked" {
		t.Fatalf("these have come: %s", bodies)
	}
}

func TestAPushConsumerRetriesAFailure(t *testing.T) {
	t.Parallel()
	attempts := make(chan int32, 8)
	listener := &rocketmq.FuncMessageListener{Consume: func(got *rocketmq.MessageView) rocketmq.ConsumerResult {
		attempts <- got.GetDeliveryAttempt()
		if got.GetDeliveryAttempt() == 1 {
			return rocketmq.FAILURE
		}
		return rocketmq.SUCCESS
	}}
	consumer, err := rocketmq.NewPushConsumer(config(t),
		rocketmq.WithPushSubscriptionExpressions(subscription(t)), rocketmq.WithPushMessageListener(listener))
	must(t, err)
	must(t, consumer.Start())
	_, err = startProducer(t).Send(t.Context(), message(t, "x"))
	must(t, err)
	if seen := []int32{next(t, attempts), next(t, attempts)}; !slices.Equal(seen, []int32{1, 2}) {
		t.Fatalf("the attempts are %v", seen)
	}
}

func TestAnAccountNeedsItsSecret(t *testing.T) {
	t.Parallel()
	send := func(secret string) error {
		keys := &credentials.SessionCredentials{AccessKey: "the-shop", AccessSecret: secret}
		guarded := &rocketmq.Config{Endpoint: "127.0.0.2:8081", Credentials: keys}
		producer, err := rocketmq.NewProducer(guarded, rocketmq.WithTopics(t.Name()))
		must(t, err)
		if err := producer.Start(); err != nil {
			return err
		}
		defer producer.GracefulStop()
		_, err = producer.Send(t.Context(), message(t, "x"))
		return err
	}
	must(t, send("hush-hush"))
	if err := send("a guess"); err == nil || !strings.Contains(err.Error(), "does not fit") {
		t.Fatalf("a wrong secret gave %v", err)
	}
}
