package symbolon

import (
	"context"
	"math/rand"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const operationTimeout = 10 * time.Second

type published int

const (
	routed published = iota
	returned
	unknown
)

// A flight is one message on its way to the broker.
type flight struct {
	exchange, key string
	message       amqp.Publishing
	isReturned    bool
	settled       chan published
}

// A link is one connection with one confirming channel. After any trouble it is given up whole.
type link struct {
	user       string
	connection *amqp.Connection
	channel    *amqp.Channel
	outgoing   chan *flight
	lost       chan struct{}
	closed     chan struct{}
	losing     sync.Once

	mutex sync.Mutex
	// By delivery tag. The driver's own record is made after a message is sent, and can miss its confirm.
	flights map[uint64]*flight
}

func (c *Connection) openLink(purpose string) (*link, error) {
	connection, err := c.dial(purpose)
	if err != nil {
		return nil, err
	}
	l := &link{user: c.user, connection: connection, outgoing: make(chan *flight), flights: map[uint64]*flight{}}
	l.lost, l.closed = make(chan struct{}), make(chan struct{})
	err = l.promptly(func() (err error) {
		if l.channel, err = connection.Channel(); err != nil {
			return err
		}
		go l.watch(l.channel.NotifyReturn(make(chan amqp.Return)), l.channel.NotifyPublish(make(chan amqp.Confirmation)))
		go l.write()
		return l.channel.Confirm(false)
	})
	return l, err
}

// The link is given up if the operation fails, or takes too long.
func (l *link) promptly(operation func() error) error {
	defer time.AfterFunc(operationTimeout, l.giveUp).Stop()
	result := make(chan error, 1)
	go func() { result <- operation() }()
	select {
	case err := <-result:
		if err != nil {
			l.giveUp()
		}
		return err
	case <-l.lost:
		return amqp.ErrClosed
	}
}

func (l *link) giveUp() {
	l.losing.Do(func() {
		close(l.lost)
		go func() {
			defer close(l.closed)
			_ = l.connection.Close()
		}()
	})
}

// A blocked connection never answers a close.
func (l *link) close() {
	l.giveUp()
	select {
	case <-l.closed:
	case <-time.After(time.Second):
	}
}

func (l *link) isLost() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}

// The driver's writes heed no deadline, so one goroutine makes them all.
func (l *link) write() {
	for tag := uint64(1); ; tag++ {
		select {
		case <-l.lost:
			return
		case f := <-l.outgoing:
			l.mutex.Lock()
			l.flights[tag] = f
			l.mutex.Unlock()
			if l.channel.PublishWithContext(context.Background(), f.exchange, f.key, true, false, f.message) != nil {
				l.giveUp()
			}
		}
	}
}

// Neither channel has a buffer, so a return is seen before its message's confirm.
func (l *link) watch(returns <-chan amqp.Return, confirms <-chan amqp.Confirmation) {
	defer l.giveUp()
	for {
		select {
		case back, isOpen := <-returns:
			if !isOpen {
				returns = nil
			}
			l.mutex.Lock()
			for _, f := range l.flights {
				f.isReturned = f.isReturned || isOpen && f.message.MessageId == back.MessageId
			}
			l.mutex.Unlock()
		case confirm, isOpen := <-confirms:
			if !isOpen {
				return
			}
			l.mutex.Lock()
			f := l.flights[confirm.DeliveryTag]
			delete(l.flights, confirm.DeliveryTag)
			l.mutex.Unlock()
			switch {
			case f == nil:
			case f.isReturned:
				f.settled <- returned
			case confirm.Ack:
				f.settled <- routed
			default:
				f.settled <- unknown
			}
		}
	}
}

// It gives nil if nothing was sent.
func (l *link) publish(ctx context.Context, exchange, key string, message amqp.Publishing) <-chan published {
	message.DeliveryMode, message.ContentType, message.UserId = amqp.Persistent, "application/x-protobuf", l.user
	f := &flight{exchange: exchange, key: key, message: message, settled: make(chan published, 1)}
	select {
	case l.outgoing <- f:
		return f.settled
	case <-l.lost:
	case <-ctx.Done():
	}
	return nil
}

// Waits that grow, with jitter so that replicas do not move in step.
type backoff struct{ next time.Duration }

// It says false if the context ended first.
func (b *backoff) wait(ctx context.Context) bool {
	orDefault(&b.next, 20*time.Millisecond)
	timer := time.NewTimer(b.next/2 + time.Duration(rand.Int63n(int64(b.next/2))))
	defer timer.Stop()
	if b.next < 2*time.Second {
		b.next *= 2
	}
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Trace is W3C trace context.
type Trace struct{ Parent, State string }

func (t Trace) headers() amqp.Table {
	headers := amqp.Table{}
	if t.Parent != "" {
		headers["traceparent"], headers["tracestate"] = t.Parent, t.State
	}
	return headers
}
