package symbolon

import (
	"context"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The messages of a delay queue are held here until they are due, and then sent back. The broker's own expiry is not
// used: after a restart, a queue that dead-letters on expiry can stall for minutes.
const (
	// In milliseconds since 1970.
	dueHeader  = "x-symbolon-due"
	heldAtOnce = 1024
	// After this long a message goes to the end of the delay queue, so that it holds up no earlier one.
	longestHold = 10 * time.Second
)

func dueIn(seconds int) string {
	return strconv.FormatInt(time.Now().Add(time.Duration(seconds)*time.Second).UnixMilli(), 10)
}

// The link is given up when its delay queue goes away.
func (s *subscriber) consumeDelays(ctx context.Context, l *link) error {
	if err := l.channel.Qos(heldAtOnce, 0, false); err != nil {
		return err
	}
	messages, err := l.channel.Consume(s.queue+".delay", s.queue+".delay", false, false, false, false, nil)
	if err != nil {
		return err
	}
	go func() {
		defer l.giveUp()
		for message := range messages {
			go (&delivery{subscriber: s, link: l, message: message}).hold(ctx)
		}
	}()
	return nil
}

func (d *delivery) hold(ctx context.Context) {
	due, _ := strconv.ParseInt(d.header(dueHeader), 10, 64)
	wait := time.Until(time.UnixMilli(due))
	exchange, queue := "due", d.queue
	if wait > longestHold {
		wait, exchange, queue = longestHold, "retry", d.queue+".delay"
	}
	select {
	case <-time.After(wait):
	case <-d.link.lost:
		return
	}
	headers := amqp.Table{}
	for name, value := range d.message.Headers {
		if text, isText := value.(string); isText {
			headers[name] = text
		}
	}
	if d.publishCopy(ctx, exchange, queue, headers) {
		_ = d.message.Ack(false)
	}
}

// It puts a copy in a queue, through one of the context's exchanges. It gives up only with the connection.
func (d *delivery) publishCopy(ctx context.Context, exchange, queue string, headers amqp.Table) bool {
	again := amqp.Publishing{Type: d.message.Type, MessageId: d.message.MessageId, Headers: headers, Body: d.message.Body}
	for pause := (backoff{}); ctx.Err() == nil && !d.link.isLost(); pause.wait(ctx) {
		switch d.publishInTurn(ctx, d.manifest.Context+"."+exchange, queue, again) {
		case routed:
			return true
		case returned:
			d.options.Logger.Printf("symbolon: the broker has no route to %s, so a message waits; provision it", queue)
		}
	}
	return false
}

func (d *delivery) publishInTurn(ctx context.Context, exchange, key string, message amqp.Publishing) published {
	d.turn.Lock()
	defer d.turn.Unlock()
	select {
	case outcome := <-d.link.publish(ctx, exchange, key, message):
		return outcome
	case <-d.link.lost:
	case <-ctx.Done():
		// Its confirm could be taken for the next copy's.
		d.link.giveUp()
	}
	return unknown
}
