package suite

import (
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
)

// The Go client's pulls say TAG even here. Only its heartbeat names SQL92.
func TestSQL92FilterSelectsDelayedMessages(t *testing.T) {
	t.Parallel()
	topic := shared.newTopic(t, 1)
	selector := consumer.MessageSelector{Type: consumer.SQL92, Expression: "amount > 100 AND region IN ('eu', 'uk')"}
	in := shared.consume(t, &inbox{topic: topic, selector: selector})
	p := shared.newProducer(t)

	for _, order := range []struct{ body, amount, region string }{
		{"too small", "100", "eu"},
		{"first", "101", "eu"},
		{"elsewhere", "500", "us"},
		{"no amount", "", "eu"},
		{"last", "1000", "uk"},
	} {
		m := message(topic, order.body).WithDelayTimeLevel(1)
		m.WithProperty("amount", order.amount)
		m.WithProperty("region", order.region)
		send(t, p, m)
	}

	equal(t, "bodies", bodies(in.awaitStored(t, 2)), []string{"first", "last"})
}

// The Go client hashes a non-ASCII tag differently from Java, so the broker must go by its text.
func TestTagFilterTakesAnyText(t *testing.T) {
	t.Parallel()
	topic := shared.newTopic(t, 1)
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: "未付 || late"}
	in := shared.consume(t, &inbox{topic: topic, selector: selector})
	p := shared.newProducer(t)

	for _, tag := range []string{"paid", "未付", "已付", "late"} {
		send(t, p, message(topic, tag).WithTag(tag).WithDelayTimeLevel(1))
	}

	equal(t, "bodies", bodies(in.awaitStored(t, 2)), []string{"未付", "late"})
}
