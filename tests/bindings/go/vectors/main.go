// For each line `TYPE HEX`, the same message encoded again, or its refusal. First, one that is written by hand.
package main

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"log"
	"os"
	"reflect"
	"strings"
	"time"

	"testbed.local/testbed_peer_bindings/specimen"
	"testbed.local/testbed_peer_bindings/symbolon"
)

func again[T any](data []byte) {
	message, err := symbolon.Decode[T](data)
	if err == nil {
		data, err = symbolon.Encode(message)
	}
	if err != nil {
		fmt.Println(err)
	} else {
		fmt.Println("ok", hex.EncodeToString(data))
	}
}

func byHand[T any](message T) {
	data, _ := symbolon.Encode(message)
	if read, err := symbolon.Decode[T](data); err != nil || !reflect.DeepEqual(read, message) {
		log.Fatal(read, err)
	}
	again[T](data)
}

func main() {
	scalars := specimen.Scalars{ASint64: -5, AFloat: 0.5, SomeBytes: []byte{0, 255}, Colour: 99, MaybeText: symbolon.Some("")}
	byHand(specimen.Collections{Items: []specimen.Scalars{scalars}, ByNumber: map[int64]specimen.Colour{-1: specimen.ColourCrimson}})
	byHand(specimen.WellKnown{
		Time:     symbolon.Some(time.Date(2027, 1, 2, 3, 4, 5, 6000, time.UTC)),
		Duration: symbolon.Some(symbolon.DurationOf(-1500 * time.Millisecond)),
		Object:   &map[string]any{"a": []any{nil, 1.0, "b", true, map[string]any{}}},
		Value:    new(any),
		Large:    new(int64),
	})
	byHand(specimen.Tree{Content: specimen.TreeOnlyChild{Value: specimen.Tree{Content: specimen.TreeWeight{}}}})

	types := map[string]func([]byte){
		"Collections": again[specimen.Collections],
		"Legacy":      again[specimen.Legacy],
		"Packed":      again[specimen.Packed],
		"Scalars":     again[specimen.Scalars],
		"Strict":      again[specimen.Strict],
		"Tree":        again[specimen.Tree],
		"WellKnown":   again[specimen.WellKnown],
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 1<<24); lines.Scan(); {
		name, text, _ := strings.Cut(lines.Text(), " ")
		data, _ := hex.DecodeString(text)
		types[name](data)
	}
}
