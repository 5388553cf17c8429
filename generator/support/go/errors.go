// Package symbolon is what all generated packages share: checked codecs, calls and subscriptions.
package symbolon

import (
	"errors"
	"fmt"
	"strings"
)

// Problem is the rule that a message broke.
type Problem string

// The rules.
const (
	Missing          Problem = "a value is required"
	UnsafeInteger    Problem = "the integer is beyond ±(2^53 − 1)"
	InvalidTimestamp Problem = "the timestamp is not valid"
	InvalidDuration  Problem = "the duration is not valid"
	NotFinite        Problem = "the number is not finite"
	TooDeep          Problem = "messages are nested more than 100 deep"
	Malformed        Problem = "it is not what the contract describes"
)

// Invalid is a broken rule and the path of the field that broke it. It never holds a payload value.
type Invalid struct {
	Path    string
	Problem Problem
}

func broke(problem Problem) *Invalid { return &Invalid{Problem: problem} }

func (e *Invalid) Error() string {
	if e.Path == "" {
		return string(e.Problem)
	}
	return e.Path + ": " + string(e.Problem)
}

func (e *Invalid) within(step string) *Invalid {
	if step != "" && e.Path != "" && e.Path[0] != '[' {
		step += "."
	}
	e.Path = step + e.Path
	return e
}

// Code is a general reason for a refusal.
type Code int32

// The codes of symbolon.v1.RequestError.
const (
	InvalidArgument Code = iota + 1
	NotFound
	PermissionDenied
	VersionConflict
	IdentityConflict
	UnknownRejection
	Unavailable
	Internal
)

var codeNames = strings.Fields(
	"INVALID_ARGUMENT NOT_FOUND PERMISSION_DENIED VERSION_CONFLICT IDENTITY_CONFLICT REJECTED UNAVAILABLE INTERNAL")

// A newer peer's code promises nothing about the outcome, and neither does Internal.
func (c Code) known() Code {
	if c < InvalidArgument || c > Internal {
		return Internal
	}
	return c
}

func (c Code) String() string { return codeNames[c.known()-1] }

// Refused says that a request was refused for a general reason, such as NotFound.
type Refused struct {
	Code    Code   `proto:"code,1,int32,one"`
	Reason  string `proto:"reason,2,string,one"`
	Message string `proto:"message,3,string,one"`
	Field   string `proto:"field,4,string,one"`
}

func (e *Refused) Error() string {
	text := e.Code.String()
	for _, part := range []string{e.Reason, e.Field, e.Message} {
		if part != "" {
			text += ": " + part
		}
	}
	return text
}

// Rejected says that the owner refused for one of the request's declared business reasons.
type Rejected[R fmt.Stringer] struct {
	Reason R
}

func (e Rejected[R]) Error() string { return "rejected: " + e.Reason.String() }

var (
	// ErrNotSent says that no attempt reached the owner's queue, so the call changed nothing.
	ErrNotSent = errors.New("not sent")
	// ErrOutcomeUnknown says that the owner may have acted, or may yet. Send a command again under the same id.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

type permanent struct{ error }

func (e permanent) Unwrap() error { return e.error }

// Permanent marks a handler's error as one that another attempt cannot help.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}
