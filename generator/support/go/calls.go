package symbolon

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Actor is the person or tool on whose behalf the gateway sends a request.
type Actor struct {
	ID    string
	Roles []string
}

// Call says how to send a request. It ends with its context, or after ten seconds if that has no deadline.
type Call struct {
	Actor         *Actor
	CorrelationID string
	// Makes one attempt, so that a lost connection ends the call at once.
	Once  bool
	Trace Trace
}

// CommandCall says how to send a command. Sending with the same one again is a retry, and changes nothing twice.
type CommandCall struct {
	Call
	AggregateID string
	// A UUID that names the intent.
	CommandID string
	// 0 means that the aggregate must not exist yet.
	ExpectedVersion *uint64
}

// To aims a command at an aggregate, under a new command id.
func (c Call) To(aggregateID string) CommandCall {
	return CommandCall{Call: c, AggregateID: aggregateID, CommandID: newID()}
}

// Committed is a command's response, and its aggregate's version afterwards.
type Committed[T any] struct {
	Response T
	Version  uint64
}

// Request is for generated code: a query or a command.
type Request[M, T any] struct {
	Owner                           *Owner
	Key, Response                   string
	Number, ReplyNumber, Visibility int32
	Reasons                         map[string]error
}

// Ask is for generated code.
func (r *Request[M, T]) Ask(ctx context.Context, c *Connection, call Call, query M) (T, error) {
	answer, err := (&attempts[M, T]{kind: r, via: c, call: call}).run(ctx, query)
	return answer.Response, err
}

// Order is for generated code.
func (r *Request[M, T]) Order(ctx context.Context, c *Connection, call CommandCall, command M) (Committed[T], error) {
	metadata := requestMetadata{CommandID: call.CommandID, AggregateID: call.AggregateID, Visibility: r.Visibility}
	metadata.ExpectedVersion, metadata.IssuedAt = call.ExpectedVersion, Some(time.Now())
	return (&attempts[M, T]{kind: r, via: c, call: call.Call, isCommand: true, metadata: metadata}).run(ctx, command)
}

// Each attempt has its own request id; a command's id never changes.
type attempts[M, T any] struct {
	kind      *Request[M, T]
	via       *Connection
	call      Call
	isCommand bool
	metadata  requestMetadata
	payload   []byte
	answer    Committed[T]
	// What to tell the caller if the call ends now.
	soFar error
}

var (
	errNoTurn  = fmt.Errorf("%w: time ran out while waiting for a connection or for other calls", ErrNotSent)
	errNoReply = fmt.Errorf("%w: no reply came in time", ErrOutcomeUnknown)
	errLost    = fmt.Errorf("%w: the connection was lost, or the broker did not take the request", ErrOutcomeUnknown)
)

func (e *Invalid) refused() error {
	return &Refused{Code: InvalidArgument, Field: e.Path, Message: string(e.Problem)}
}

// The broker would close the channel, and the owner would not answer. This says why at once.
func (a *attempts[M, T]) authorise() error {
	manifest, what := a.via.manifest, "send"
	if manifest.Sends[a.kind.Key] {
		if a.call.Actor == nil || manifest.VouchesTo[a.kind.Owner.Name] {
			return nil
		}
		what = "vouch for an actor in"
	}
	message := fmt.Sprintf("broker.json does not let `%s` %s `%s`", manifest.Context, what, a.kind.Key)
	return &Refused{Code: PermissionDenied, Message: message}
}

func (a *attempts[M, T]) run(ctx context.Context, message M) (Committed[T], error) {
	if err := a.authorise(); err != nil {
		return a.answer, err
	}
	var invalid *Invalid
	if a.payload, invalid = encode(message); invalid != nil {
		return a.answer, invalid.refused()
	}
	longest := 24 * time.Hour
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		longest = 10 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	a.metadata.Deadline, _ = ctx.Deadline()
	a.metadata.CorrelationID, a.soFar = a.call.CorrelationID, errNoTurn
	if actor := a.call.Actor; actor != nil {
		a.metadata.ActorID, a.metadata.ActorRoles = &actor.ID, actor.Roles
	}
	// Under overload, a call that was sent with no time left would be work whose answer nobody reads.
	halfTime := time.NewTimer(time.Until(a.metadata.Deadline) / 2)
	defer halfTime.Stop()
	select {
	case <-halfTime.C:
		return a.answer, a.soFar
	case a.via.caller.inFlight <- struct{}{}:
		defer func() { <-a.via.caller.inFlight }()
	case <-ctx.Done():
	}
	for pause := (backoff{}); ctx.Err() == nil && !a.next(ctx) && !a.call.Once && pause.wait(ctx); {
	}
	return a.answer, a.soFar
}

// It says false if another attempt may do better.
func (a *attempts[M, T]) next(ctx context.Context) (isFinal bool) {
	id := newID()
	a.metadata.RequestID = id
	orDefault(&a.metadata.CorrelationID, id)
	metadata, invalid := encode(a.metadata)
	if invalid != nil {
		return a.end(invalid.refused())
	}
	body := seal(metadata, a.kind.Number, a.payload)
	if limit := a.via.options.MessageBytes; len(body) > limit {
		message := fmt.Sprintf("the request is larger than the limit of %d bytes", limit)
		return a.end(&Refused{Code: InvalidArgument, Message: message})
	}
	line, err := a.via.lineTo(ctx, a.kind.Owner.Name)
	if err != nil {
		if ctx.Err() == nil {
			a.notSent(err.Error())
		}
		return err == errClosed
	}

	reply := make(chan []byte, 1)
	line.waiting.Store(id, reply)
	defer line.waiting.Delete(id)
	request := amqp.Publishing{Type: a.kind.Key, MessageId: id, ReplyTo: line.address, Body: body}
	request.Headers = a.call.Trace.headers()
	// A reply may overtake its request's confirm.
	for settled := line.publish(ctx, a.via.manifest.Context+".out", a.kind.Key, request); settled != nil; {
		select {
		case body := <-reply:
			return a.read(body)
		case outcome := <-settled:
			if outcome == returned {
				return a.notSent("no queue is bound for it; has the broker been provisioned?")
			} else if outcome == unknown {
				return !a.end(errLost)
			}
		case <-line.lost:
			return !a.end(errLost)
		case <-ctx.Done():
			return a.end(errNoReply)
		}
	}
	return a.notSent("the connection was lost or blocked")
}

func (a *attempts[M, T]) end(err error) bool {
	a.soFar = err
	return true
}

// An earlier attempt that may have arrived still may have.
func (a *attempts[M, T]) notSent(cause string) bool {
	if errors.Is(a.soFar, ErrNotSent) {
		a.soFar = fmt.Errorf("%w: %s", ErrNotSent, cause)
	}
	return false
}

func (a *attempts[M, T]) read(body []byte) (isFinal bool) {
	reply, invalid := open[replyMetadata](body, a.kind.Owner.Replies)
	switch version := reply.metadata.Version; {
	case invalid != nil:
	case reply.metadata.RequestID != a.metadata.RequestID:
		return a.end(fmt.Errorf("%w: the reply answers another request", ErrOutcomeUnknown))
	case reply.number == errorNumber:
		var refused Refused
		if refused, invalid = decodeAs[Refused]("message", reply.payload); invalid == nil {
			return a.refused(&refused)
		}
	case reply.number == a.kind.ReplyNumber && (version != nil || !a.isCommand):
		var response T
		if response, invalid = decodeAs[T](a.kind.Response, reply.payload); invalid == nil {
			orDefault(&version, new(uint64))
			a.answer = Committed[T]{response, *version}
			return a.end(nil)
		}
	default:
		invalid = broke(Malformed)
	}
	return a.end(fmt.Errorf("%w: the reply breaks its contract: %v", ErrOutcomeUnknown, invalid))
}

func (a *attempts[M, T]) refused(refusal *Refused) (isFinal bool) {
	refusal.Code, a.soFar = refusal.Code.known(), refusal
	if rejected := a.kind.Reasons[refusal.Reason]; rejected != nil && refusal.Code == UnknownRejection {
		a.soFar = rejected
	} else if a.isCommand && (refusal.Code == Unavailable || refusal.Code == Internal) {
		a.soFar = fmt.Errorf("%w: %v", ErrOutcomeUnknown, refusal)
	}
	return refusal.Code != Unavailable
}
