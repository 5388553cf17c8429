package symbolon

import (
	"reflect"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

const (
	safe = 1<<53 - 1
	// Stock parsers stop at 100 levels, and the payload itself is the first.
	payloadDepth = 99
)

// Decode decodes and checks a model. Unknown fields are skipped. The error is an *Invalid.
func Decode[T any](data []byte) (T, error) {
	message, invalid := decodeAs[T]("message", data)
	if invalid != nil {
		return *new(T), invalid
	}
	return message, nil
}

func decodeAs[T any](sort string, data []byte) (message T, invalid *Invalid) {
	into := reflect.ValueOf(&message).Elem()
	found, invalid := rootOf(into.Type(), sort)
	if invalid != nil {
		return message, invalid
	}
	wire := dynamicpb.NewMessage(found.descriptor)
	if (proto.UnmarshalOptions{AllowPartial: true, Merge: true, RecursionLimit: payloadDepth + 2}).Unmarshal(data, wire) != nil {
		return message, broke(Malformed)
	}
	invalid = found.read(wire, into, payloadDepth)
	return message, invalid
}

func (s *shape) read(wire protoreflect.Message, into reflect.Value, depth int) *Invalid {
	if depth < 0 {
		return broke(TooDeep)
	}
	// The library takes a known field of the wrong wire type for an unknown one.
	for rest := wire.GetUnknown(); len(rest) > 0; {
		number, _, length := protowire.ConsumeField(rest)
		if length < 0 || s.byNumber[number] != nil {
			return broke(Malformed)
		}
		rest = rest[length:]
	}
	tagged := into
	if s.twin != nil {
		tagged = reflect.New(s.tagged).Elem()
	}
	for _, each := range s.fields {
		if invalid := each.read(wire, tagged.Field(each.index), depth); invalid != nil {
			return invalid
		}
	}
	if s.twin != nil {
		return s.twin.toPlain(tagged, into)
	}
	return nil
}

func (f *field) in(wire protoreflect.Message) protoreflect.FieldDescriptor {
	return wire.Descriptor().Fields().ByNumber(f.number)
}

func (f *field) read(wire protoreflect.Message, into reflect.Value, depth int) (invalid *Invalid) {
	for _, member := range f.members {
		if wire.Has(member.in(wire)) {
			holder := reflect.New(member.holder).Elem()
			invalid = member.read(wire, holder.Field(0), depth)
			into.Set(holder)
			return invalid
		}
	}
	switch declared := f.in(wire); {
	case f.count == "one":
		invalid = f.readOne(wire.Get(declared), into, depth)
	case declared == nil || !wire.Has(declared):
		if f.count == "required" {
			invalid = broke(Missing)
		}
	case f.isList():
		invalid = f.readList(wire.Get(declared).List(), into, depth)
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		invalid = f.readOne(wire.Get(declared), into.Elem(), depth)
	default:
		invalid = f.readOne(wire.Get(declared), into, depth)
	}
	if invalid != nil {
		return invalid.within(f.name)
	}
	return nil
}

func (f *field) readList(list protoreflect.List, into reflect.Value, depth int) *Invalid {
	if f.count == "map" {
		into.Set(reflect.MakeMapWithSize(into.Type(), list.Len()))
		for at := 0; at < list.Len(); at++ {
			entry := reflect.New(f.shape.tagged).Elem()
			if invalid := f.readOne(list.Get(at), entry, depth); invalid != nil {
				return invalid.within(f.step(at))
			}
			into.SetMapIndex(entry.Field(0), entry.Field(1))
		}
		return nil
	}
	into.Set(reflect.MakeSlice(into.Type(), list.Len(), list.Len()))
	for at := 0; at < list.Len(); at++ {
		if invalid := f.readOne(list.Get(at), into.Index(at), depth); invalid != nil {
			return invalid.within(f.step(at))
		}
	}
	return nil
}

// A map's key is payload.
func (f *field) step(at int) string {
	if f.count == "map" {
		return "[*]"
	}
	return "[" + strconv.Itoa(at) + "]"
}

func (f *field) readOne(value protoreflect.Value, into reflect.Value, depth int) *Invalid {
	if f.shape != nil {
		return f.shape.read(value.Message(), into, depth-1)
	}
	switch into.Kind() {
	case reflect.Bool:
		into.SetBool(value.Bool())
	case reflect.Int32, reflect.Int64:
		into.SetInt(value.Int())
	case reflect.Uint32, reflect.Uint64:
		into.SetUint(value.Uint())
	case reflect.Float32, reflect.Float64:
		into.SetFloat(value.Float())
	case reflect.String:
		into.SetString(value.String())
	case reflect.Slice:
		into.SetBytes(value.Bytes())
	}
	return f.checkRange(into)
}

func (f *field) checkRange(n reflect.Value) *Invalid {
	if f.isLimited && (n.CanInt() && (n.Int() > safe || n.Int() < -safe) || n.CanUint() && n.Uint() > safe) {
		return broke(UnsafeInteger)
	}
	return nil
}
