// bench typed|bare: prints the calls a second of 64 callers.
//
// The bare client is amqp091-go with bytes put together by hand: confirms and a reply queue, but no checks, deadline or
// retries.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"google.golang.org/protobuf/encoding/protowire"
	bindings "testbed.local/testbed_peer_bindings"
	"testbed.local/testbed_peer_bindings/symbolon"
	"testbed.local/testbed_peer_bindings/testbed"
)

var data = bytes.Repeat([]byte{7}, 256)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(content, nil))
}

func bare() func() []byte {
	channel := must(must(amqp.Dial(os.Getenv("TESTBED_PEER_BROKER_URL"))).Channel())
	var count atomic.Int64
	newID := func() string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", os.Getpid(), count.Add(1)) }
	address, key := "reply.testbed_peer.testbed."+newID(), "testbed.query.echo"
	must(channel.QueueDeclare(address, false, true, true, false, nil))
	must(0, channel.QueueBind(address, address, "testbed.replies", false, nil))
	must(0, channel.Confirm(false))
	var waiting sync.Map
	go func(replies <-chan amqp.Delivery) {
		for reply := range replies {
			call, _ := waiting.LoadAndDelete(reply.CorrelationId)
			call.(chan []byte) <- reply.Body
		}
	}(must(channel.Consume(address, "", true, true, false, false, nil)))
	user := os.Getenv("SYMBOLON_DEPLOYMENT") + "_testbed_peer"
	return func() []byte {
		id, reply := newID(), make(chan []byte, 1)
		waiting.Store(id, reply)
		deadline := protowire.AppendVarint([]byte{8}, uint64(time.Now().Unix()+10))
		message := amqp.Publishing{DeliveryMode: 2, ContentType: "application/x-protobuf", UserId: user, Type: key}
		message.MessageId, message.ReplyTo = id, address
		message.Body = append(field(1, field(1, []byte(id)), field(2, deadline)), field(10, field(1, data))...)
		must(0, channel.PublishWithContext(context.Background(), "testbed_peer.out", key, true, false, message))
		return <-reply
	}
}

func typed() func() []byte {
	client := testbed.NewTestbedClient(must(bindings.Connect(symbolon.Options{})))
	return func() []byte {
		return must(client.Echo(context.Background(), symbolon.Call{}, testbed.Echo{Data: data})).Data
	}
}

func main() {
	call := map[string]func() func() []byte{"bare": bare, "typed": typed}[os.Args[1]]()
	call()
	var count atomic.Int64
	for caller := 0; caller < 64; caller++ {
		go func() {
			for bytes.Contains(call(), data) {
				count.Add(1)
			}
			log.Fatal("a wrong answer")
		}()
	}
	time.Sleep(500 * time.Millisecond)
	before := count.Load()
	time.Sleep(2 * time.Second)
	fmt.Println((count.Load() - before) / 2)
}
