package symbolon

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// EventContext says where an event comes from. Of two events of one aggregate, the later has the greater Epoch, then
// Revision, then Index.
type EventContext struct {
	EventID string
	// The same whenever this subscription handles this event, and different for any other.
	IdempotencyKey      string
	OccurredAt          time.Time
	Stream, AggregateID string
	Epoch, Revision     uint64
	Index               uint32
	CorrelationID       string
	Trace               Trace
}

// Event is one of an owner's events.
type Event[E any] struct {
	Owner  *Owner
	Number int32
}

// Decode gives the event in a message's body. The error is an *Invalid.
func (e Event[E]) Decode(envelope []byte) (event E, err error) {
	parts, invalid := open[eventMetadata](envelope, e.Owner.Events)
	if invalid != nil {
		return event, invalid
	} else if parts.number != e.Number {
		return event, broke(Malformed)
	}
	return Decode[E](parts.payload)
}

// Subscription is a handler of one event, under a name.
type Subscription struct {
	name   string
	owner  *Owner
	number int32
	handle func(context.Context, EventContext, []byte) error
}

// Subscribe is for Connection.Serve. The handler runs at least once for each event. Retries are kept under the name.
// The text of its error is logged.
func (e Event[E]) Subscribe(name string, handler func(context.Context, EventContext, E) error) Subscription {
	return Subscription{name, e.Owner, e.Number, func(ctx context.Context, about EventContext, payload []byte) error {
		event, err := Decode[E](payload)
		if err != nil {
			return Permanent(err)
		}
		return handler(ctx, about, event)
	}}
}

var subscriptionName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)

// Serve handles events until its context ends. Each event that the manifest grants needs a subscription.
func (c *Connection) Serve(ctx context.Context, subscriptions ...Subscription) error {
	var problems []string
	byOwner, names, handled := map[*Owner][]Subscription{}, map[string]bool{}, map[string]bool{}
	for _, each := range subscriptions {
		key := each.owner.Events[each.number]
		if !c.manifest.Subscriptions[key] {
			problems = append(problems, fmt.Sprintf("broker.json does not grant `%s`", key))
		}
		if names[each.name] || !subscriptionName.MatchString(each.name) {
			problems = append(problems, "a subscription needs a name of its own: 1 to 100 letters, digits or `_-.`")
		}
		byOwner[each.owner], names[each.name], handled[key] = append(byOwner[each.owner], each), true, true
	}
	for key := range c.manifest.Subscriptions {
		if !handled[key] {
			problems = append(problems, fmt.Sprintf("`%s` has no subscription", key))
		}
	}
	if problems != nil {
		return errors.New(strings.Join(problems, "; "))
	}
	var subscribers sync.WaitGroup
	for owner, ofOwner := range byOwner {
		s := &subscriber{Connection: c, owner: owner, subscriptions: ofOwner}
		s.queue = c.manifest.Context + ".events." + owner.Name
		spawn(&subscribers, func() {
			for pause := (backoff{}); pause.wait(ctx); {
				if err := s.consume(ctx); err != nil {
					c.options.Logger.Printf("symbolon: %s cannot be consumed now: %v", s.queue, err)
				} else {
					pause = backoff{}
				}
			}
		})
	}
	subscribers.Wait()
	return nil
}

func spawn(group *sync.WaitGroup, work func()) {
	group.Add(1)
	go func() {
		defer group.Done()
		work()
	}()
}

type subscriber struct {
	*Connection
	owner         *Owner
	queue         string
	subscriptions []Subscription
	// Copies go one at a time: those of one event share the id by which a return is matched.
	turn sync.Mutex
}

func (s *subscriber) consume(ctx context.Context) error {
	l, err := s.openLink(s.queue)
	if err != nil {
		return err
	}
	defer l.close()
	// Handlers that have begun may finish after ctx has ended.
	handling, abandon := context.WithCancel(context.Background())
	defer abandon()
	var deliveries <-chan amqp.Delivery
	if err := l.promptly(func() (err error) {
		if err = s.consumeDelays(handling, l); err != nil {
			return err
		}
		if err = l.channel.Qos(s.options.Concurrency, 0, false); err == nil {
			deliveries, err = l.channel.Consume(s.queue, s.queue, false, false, false, false, nil)
		}
		return err
	}); err != nil {
		return err
	}

	var running sync.WaitGroup
	for isTaking := true; isTaking; {
		var message amqp.Delivery
		select {
		case message, isTaking = <-deliveries:
		case <-l.lost:
			isTaking = false
		case <-ctx.Done():
			isTaking = false
			go l.channel.Cancel(s.queue, true)
		}
		if isTaking {
			spawn(&running, func() { (&delivery{subscriber: s, link: l, message: message}).settle(handling) })
		}
	}
	defer time.AfterFunc(s.options.DrainTimeout, abandon).Stop()
	go func() {
		running.Wait()
		abandon()
	}()
	<-handling.Done()
	return nil
}
