package symbolon

import (
	"reflect"
	"sort"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Encode checks and encodes a model. Equal values give equal bytes. The error is an *Invalid.
func Encode[T any](message T) ([]byte, error) {
	data, invalid := encode(message)
	if invalid != nil {
		return nil, invalid
	}
	return data, nil
}

func encode[T any](message T) ([]byte, *Invalid) {
	plain := reflect.ValueOf(&message).Elem()
	found, invalid := rootOf(plain.Type(), "message")
	if invalid != nil {
		return nil, invalid
	}
	wire := dynamicpb.NewMessage(found.descriptor)
	if invalid := found.write(plain, wire, payloadDepth); invalid != nil {
		return nil, invalid
	}
	data, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(wire)
	if err != nil {
		return nil, broke(Malformed)
	}
	return data, nil
}

func (s *shape) write(plain reflect.Value, wire protoreflect.Message, depth int) (invalid *Invalid) {
	if depth < 0 {
		return broke(TooDeep)
	}
	if s.twin != nil {
		if plain, invalid = s.twin.fromPlain(plain); invalid != nil {
			return invalid
		}
	}
	for _, each := range s.fields {
		if invalid := each.write(plain.Field(each.index), wire, depth); invalid != nil {
			return invalid
		}
	}
	return nil
}

func (f *field) write(plain reflect.Value, wire protoreflect.Message, depth int) (invalid *Invalid) {
	switch {
	case (f.sort == "oneof" || plain.Kind() == reflect.Pointer) && plain.IsNil():
		if f.count == "required" {
			invalid = broke(Missing)
		}
	case f.sort == "oneof":
		holder := reflect.Indirect(plain.Elem())
		for _, member := range f.members {
			if holder.IsValid() && holder.Type() == member.holder {
				return member.write(holder.Field(0), wire, depth)
			}
		}
		invalid = broke(Malformed)
	case f.isList():
		if plain.Len() > 0 {
			invalid = f.writeList(plain, wire.Mutable(f.in(wire)).List(), depth)
		}
	case f.shape != nil:
		invalid = f.shape.write(reflect.Indirect(plain), wire.Mutable(f.in(wire)).Message(), depth-1)
	case f.count != "one" || f.holder != nil || !plain.IsZero():
		plain = reflect.Indirect(plain)
		invalid = f.checkRange(plain)
		wire.Set(f.in(wire), scalar(plain))
	}
	if invalid != nil {
		return invalid.within(f.name)
	}
	return nil
}

func (f *field) writeList(plain reflect.Value, list protoreflect.List, depth int) (invalid *Invalid) {
	if f.count == "map" {
		plain = f.entries(plain)
	}
	for at := 0; at < plain.Len(); at++ {
		if f.shape != nil {
			invalid = f.shape.write(plain.Index(at), list.AppendMutable().Message(), depth-1)
		} else {
			invalid = f.checkRange(plain.Index(at))
			list.Append(scalar(plain.Index(at)))
		}
		if invalid != nil {
			return invalid.within(f.step(at))
		}
	}
	return nil
}

// In order of key.
func (f *field) entries(plain reflect.Value) reflect.Value {
	keys := plain.MapKeys()
	sort.Slice(keys, func(i, j int) bool {
		switch a, b := keys[i], keys[j]; {
		case a.CanInt():
			return a.Int() < b.Int()
		case a.CanUint():
			return a.Uint() < b.Uint()
		case a.Kind() == reflect.Bool:
			return !a.Bool() && b.Bool()
		default:
			return a.String() < b.String()
		}
	})
	entries := reflect.MakeSlice(reflect.SliceOf(f.shape.tagged), len(keys), len(keys))
	for at, key := range keys {
		entries.Index(at).Field(0).Set(key)
		entries.Index(at).Field(1).Set(plain.MapIndex(key))
	}
	return entries
}

func scalar(plain reflect.Value) protoreflect.Value {
	switch plain.Kind() {
	case reflect.Int32:
		return protoreflect.ValueOfInt32(int32(plain.Int()))
	case reflect.Struct:
		return protoreflect.ValueOfInt32(0)
	default:
		return protoreflect.ValueOf(plain.Interface())
	}
}
