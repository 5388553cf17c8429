package symbolon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	callerHeader       = "x-symbolon-caller"
	subscriptionHeader = "x-symbolon-subscription"
	attemptsHeader     = "x-symbolon-attempts"
	passesHeader       = "x-symbolon-passes"
	errorHeader        = "x-symbolon-error"
	// How often a message may meet a replica that does not know it, before that uses up attempts.
	maxPasses = 20
)

// A delivery is one event, up to its acknowledgement.
type delivery struct {
	*subscriber
	link    *link
	message amqp.Delivery
	event   opened[eventMetadata]
	// The subscription that a retry of our own is for.
	only string
}

// It is acknowledged once each subscription has returned, or has a confirmed copy of its own.
func (d *delivery) settle(ctx context.Context) {
	refusal := d.admit()
	if refusal != "" {
		d.options.Logger.Printf("symbolon: a message in %s was refused and dead-lettered: %s", d.queue, refusal)
	}
	// On a lost connection, the broker delivers it again.
	if refusal == "" && d.handle(ctx) {
		_ = d.message.Ack(false)
	} else if !d.link.isLost() && ctx.Err() == nil {
		_ = d.message.Reject(false)
	}
}

func (d *delivery) header(name string) string {
	text, _ := d.message.Headers[name].(string)
	return text
}

// The receiver's checks. Broker permissions can be walked around, so nothing reaches a handler without these.
func (d *delivery) admit() (refusal string) {
	message, own, owner := &d.message, d.manifest.Context, d.owner.Name
	// No other context can write to the exchanges of retries and of replays.
	usualWay := owner + ".out"
	if message.UserId == d.user && d.header(callerHeader) == owner {
		usualWay, d.only = own+".due", d.header(subscriptionHeader)
	} else if message.UserId != d.userOf(owner) {
		return "not_granted"
	}
	if message.Exchange != usualWay && message.Exchange != own+".replay" {
		return "wrong_exchange"
	}
	if len(message.Body) > d.options.MessageBytes {
		return "too_large"
	}
	var invalid *Invalid
	if d.event, invalid = open[eventMetadata](message.Body, d.owner.Events); invalid != nil {
		return "malformed"
	}
	var labelled int32
	for number, key := range d.owner.Events {
		if key == message.Type {
			labelled = number
		}
	}
	if labelled != d.event.number || !strings.HasPrefix(message.Type, owner+".event.") {
		return "wrong_type"
	}
	if d.event.metadata.Visibility != 0 {
		return "wrong_visibility"
	}
	return ""
}

func (d *delivery) handle(ctx context.Context) (isKept bool) {
	var runs sync.WaitGroup
	var isRefused atomic.Bool
	isKnown := false
	for _, each := range d.subscriptions {
		if each := each; each.number == d.event.number && (d.only == "" || d.only == each.name) {
			isKnown = true
			spawn(&runs, func() {
				if err := d.run(ctx, each); err != nil && !d.failed(ctx, each.name, err) {
					isRefused.Store(true)
				}
			})
		}
	}
	if runs.Wait(); isKnown {
		return !isRefused.Load()
	}
	passes := d.count(passesHeader)
	if passes >= maxPasses {
		return d.failed(ctx, d.only, errors.New("this replica does not know the kind or the subscription yet"))
	}
	return d.republish(ctx, "delay", d.only, amqp.Table{passesHeader: strconv.Itoa(passes + 1), dueHeader: dueIn(1)})
}

func (d *delivery) run(ctx context.Context, subscription Subscription) error {
	about, err := d.contextFor(subscription.name)
	if err != nil {
		return Permanent(err)
	}
	ctx, cancel := context.WithTimeout(ctx, d.options.HandlerTimeout)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		// What it panicked with may hold the payload.
		err := errors.New("the handler panicked")
		defer func() {
			_ = recover()
			result <- err
		}()
		err = subscription.handle(ctx, about, d.event.payload)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return errors.New("the handler took too long")
	}
}

func (d *delivery) contextFor(subscription string) (EventContext, error) {
	m := d.event.metadata
	isID := func(text string) bool { return text != "" && len(text) <= 255 && !strings.Contains(text, "\x00") }
	key, hasID := derivedID(m.EventID, d.manifest.Context, subscription)
	for field, holds := range map[string]bool{
		"event_id":       hasID,
		"occurred_at":    m.OccurredAt != nil && time.Until(*m.OccurredAt) <= time.Hour,
		"stream":         isID(m.Stream),
		"aggregate_id":   isID(m.AggregateID),
		"revision":       m.Revision|m.Epoch <= math.MaxInt64,
		"correlation_id": len(m.CorrelationID) <= 255,
	} {
		if !holds {
			return EventContext{}, fmt.Errorf("metadata.%s is not valid", field)
		}
	}
	about := EventContext{EventID: m.EventID, IdempotencyKey: key, OccurredAt: *m.OccurredAt, Trace: d.trace()}
	about.Stream, about.AggregateID, about.CorrelationID = m.Stream, m.AggregateID, m.CorrelationID
	about.Epoch, about.Revision, about.Index = m.Epoch, m.Revision, m.Index
	return about, nil
}

func (d *delivery) trace() Trace { return Trace{d.header("traceparent"), d.header("tracestate")} }

// A header counts only on our own retry. A replay starts afresh.
func (d *delivery) count(header string) int {
	count, err := strconv.ParseUint(d.header(header), 10, 30)
	if err != nil || d.message.Exchange != d.manifest.Context+".due" {
		return 0
	}
	return int(count)
}

func (d *delivery) failed(ctx context.Context, subscription string, fault error) bool {
	before, text := d.count(attemptsHeader), fault.Error()
	if len(text) > 1000 {
		text = text[:1000]
	}
	changed := amqp.Table{attemptsHeader: strconv.Itoa(before + 1), errorHeader: strings.ToValidUTF8(text, "")}
	target, fate := "dead", "is dead-lettered"
	if before < len(d.manifest.RetrySeconds) && !errors.As(fault, &permanent{}) {
		target, fate = "delay", "will be tried again"
		changed[dueHeader] = dueIn(d.manifest.RetrySeconds[before])
	}
	d.options.Logger.Printf("symbolon: %q failed in attempt %d, and %s: %q", subscription, before+1, fate, text)
	return d.republish(ctx, target, subscription, changed)
}

func (d *delivery) republish(ctx context.Context, target, subscription string, changed amqp.Table) bool {
	headers := d.trace().headers()
	headers[attemptsHeader], headers[passesHeader] = strconv.Itoa(d.count(attemptsHeader)), strconv.Itoa(d.count(passesHeader))
	headers[callerHeader] = d.owner.Name
	if subscription != "" {
		headers[subscriptionHeader] = subscription
	}
	for name, value := range changed {
		headers[name] = value
	}
	return d.publishCopy(ctx, "retry", d.queue+"."+target, headers)
}
