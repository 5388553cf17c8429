package symbolon

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Owner is for generated code: the members of an owner's reply envelope, and its events' keys, by number.
type Owner struct {
	Name    string
	Replies map[int32]bool
	Events  map[int32]string
}

// Manifest is for generated code: one context's grants.
type Manifest struct {
	System, Context                 string
	Sends, VouchesTo, Subscriptions map[string]bool
	RetrySeconds                    []int
}

// Options bound one connection. What is left out has its default.
type Options struct {
	// Events being handled at once, for each owner. 64.
	Concurrency int
	// Calls waiting for an answer at once. 1,024.
	CallsInFlight int
	// The largest message that is sent or accepted. 4 MiB.
	MessageBytes int
	// How long one run of a handler may take. A minute.
	HandlerTimeout time.Duration
	// How long Serve waits for its handlers once it is cancelled. 20 seconds.
	DrainTimeout time.Duration
	// Where variables are read. os.Getenv.
	Getenv func(string) string
	// log.Default().
	Logger *log.Logger
}

// Connection is a program's way to the broker. It connects when it is first used, and again after each loss. It is
// safe for concurrent use.
type Connection struct {
	manifest         Manifest
	options          Options
	deployment, user string
	// A pointer keeps the password out of what %v prints.
	nodeURLs *[]string
	nextNode atomic.Uint32
	trusted  *x509.CertPool
	caller   caller
}

var brokerURL = regexp.MustCompile(`^(amqps?://[^@/]+@)([^@/?]+)([/?].*)?$`)

func orDefault[T comparable](value *T, usual T) {
	if *value == *new(T) {
		*value = usual
	}
}

// Connect reads <CONTEXT>_BROKER_URL, SYMBOLON_DEPLOYMENT and SYMBOLON_CA_FILE.
func Connect(manifest Manifest, options Options) (*Connection, error) {
	orDefault(&options.Concurrency, 64)
	orDefault(&options.CallsInFlight, 1024)
	orDefault(&options.MessageBytes, 4<<20)
	orDefault(&options.HandlerTimeout, time.Minute)
	orDefault(&options.DrainTimeout, 20*time.Second)
	orDefault(&options.Logger, log.Default())
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	get := func(name string) string { return strings.TrimSpace(options.Getenv(name)) }
	c := &Connection{manifest: manifest, options: options, deployment: get("SYMBOLON_DEPLOYMENT"), nodeURLs: &[]string{}}
	orDefault(&c.deployment, manifest.System)
	c.user, c.caller = c.userOf(manifest.Context), newCaller(options.CallsInFlight)

	variable := strings.ToUpper(manifest.Context) + "_BROKER_URL"
	parts := append(brokerURL.FindStringSubmatch(get(variable)), "", "", "", "")
	for _, node := range strings.Split(parts[2], ",") {
		url := parts[1] + node + parts[3]
		// The parser's own message quotes the URL, password and all.
		if uri, err := amqp.ParseURI(url); err != nil {
			return nil, fmt.Errorf("%s must be an amqp:// or amqps:// URL with a user and a password", variable)
		} else if uri.Username != c.user {
			return nil, fmt.Errorf("%s must log in as `%s`; check it and SYMBOLON_DEPLOYMENT", variable, c.user)
		}
		*c.nodeURLs = append(*c.nodeURLs, url)
	}
	if file := get("SYMBOLON_CA_FILE"); file != "" {
		certificates, err := os.ReadFile(file)
		if err == nil {
			c.trusted, err = x509.SystemCertPool()
		}
		if err != nil {
			return nil, fmt.Errorf("SYMBOLON_CA_FILE cannot be used: %w", err)
		}
		c.trusted.AppendCertsFromPEM(certificates)
	}
	return c, nil
}

func (c *Connection) userOf(context string) string { return c.deployment + "_" + context }

func (c *Connection) dial(purpose string) (*amqp.Connection, error) {
	url := (*c.nodeURLs)[int(c.nextNode.Add(1)-1)%len(*c.nodeURLs)]
	return amqp.DialConfig(url, amqp.Config{
		Heartbeat:       10 * time.Second,
		Locale:          "en_US",
		TLSClientConfig: &tls.Config{RootCAs: c.trusted},
		Properties:      amqp.Table{"connection_name": c.user + " " + purpose},
		Dial:            amqp.DefaultDial(operationTimeout),
	})
}
