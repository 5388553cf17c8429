package symbolon

import (
	"context"
	"errors"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A line is a reply queue, and the calls that wait on it. Each connection gets a new address.
type line struct {
	*link
	address string
	// From request ids to channels.
	waiting sync.Map
}

type caller struct {
	inFlight chan struct{}
	// Holding its one place is the right to open a link or a line.
	opening  chan struct{}
	link     *link
	lines    *sync.Map
	isClosed bool
}

var errClosed = errors.New("the connection was closed")

func newCaller(inFlight int) caller {
	return caller{inFlight: make(chan struct{}, inFlight), opening: make(chan struct{}, 1), lines: &sync.Map{}}
}

// Close ends the calls that are waiting. Serve is ended by its context.
func (c *Connection) Close() {
	c.caller.opening <- struct{}{}
	defer func() { <-c.caller.opening }()
	c.caller.isClosed = true
	if c.caller.link != nil {
		c.caller.link.close()
	}
}

func (c *Connection) openLineTo(owner string) *line {
	if found, ok := c.caller.lines.Load(owner); ok && !found.(*line).isLost() {
		return found.(*line)
	}
	return nil
}

func (c *Connection) lineTo(ctx context.Context, owner string) (made *line, err error) {
	if found := c.openLineTo(owner); found != nil {
		return found, nil
	}
	select {
	case c.caller.opening <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	done := make(chan func() (*line, error), 1)
	go func() {
		defer func() { <-c.caller.opening }()
		made, err := c.makeLine(owner)
		done <- func() (*line, error) { return made, err }
	}()
	select {
	case result := <-done:
		return result()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Connection) makeLine(owner string) (*line, error) {
	if found := c.openLineTo(owner); found != nil {
		return found, nil
	}
	if c.caller.isClosed {
		return nil, errClosed
	}
	if c.caller.link == nil || c.caller.link.isLost() {
		opened, err := c.openLink("calls")
		if err != nil {
			return nil, err
		}
		c.caller.link = opened
	}
	made := &line{link: c.caller.link, address: "reply." + c.manifest.Context + "." + owner + "." + random().as(4)}
	err := made.promptly(func() error {
		if _, err := made.channel.QueueDeclare(made.address, false, true, true, false, nil); err != nil {
			return err
		}
		if err := made.channel.QueueBind(made.address, made.address, owner+".replies", false, nil); err != nil {
			return err
		}
		replies, err := made.channel.Consume(made.address, "", true, true, false, false, nil)
		if err == nil {
			go c.receive(made, c.userOf(owner), replies)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	c.caller.lines.Store(owner, made)
	return made, nil
}

func (c *Connection) receive(l *line, ownersUser string, replies <-chan amqp.Delivery) {
	defer l.giveUp()
	for reply := range replies {
		if reply.UserId != ownersUser {
			c.options.Logger.Printf("symbolon: a reply that is not the owner's was dropped; it came from %q", reply.UserId)
		} else if call, ok := l.waiting.LoadAndDelete(reply.CorrelationId); ok {
			call.(chan []byte) <- reply.Body
		}
	}
}
