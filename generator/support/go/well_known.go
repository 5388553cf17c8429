package symbolon

import (
	"math"
	"reflect"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
)

// Empty is google.protobuf.Empty.
type Empty struct{}

// Null is google.protobuf.NullValue.
type Null struct{}

// FieldMask is google.protobuf.FieldMask.
type FieldMask struct {
	Paths []string `proto:"paths,1,string,list"`
}

// Packed is google.protobuf.Any.
type Packed struct {
	TypeURL string `proto:"type_url,1,string,one"`
	Value   []byte `proto:"value,2,bytes,one"`
}

// Duration is google.protobuf.Duration. It spans 10,000 years, where time.Duration spans 292.
type Duration struct {
	Seconds int64 `proto:",1,int64,one,whole"`
	Nanos   int32 `proto:",2,int32,one"`
}

// DurationOf converts from the standard type.
func DurationOf(length time.Duration) Duration {
	return Duration{int64(length / time.Second), int32(length % time.Second)}
}

// Std converts to the standard type, or to the nearest that it can hold.
func (d Duration) Std() time.Duration {
	return (&durationpb.Duration{Seconds: d.Seconds, Nanos: d.Nanos}).AsDuration()
}

// Some is the value of an optional field.
func Some[T any](value T) *T { return &value }

// A twin is the tagged struct that travels for a plain form.
type twin struct {
	tagged    reflect.Type
	toPlain   func(tagged, into reflect.Value) *Invalid
	fromPlain func(plain reflect.Value) (reflect.Value, *Invalid)
}

var twins = map[string]*twin{}

func pair[T, P any](sort string, toPlain func(T) (P, *Invalid), fromPlain func(P) (T, *Invalid)) {
	twins[sort] = &twin{
		tagged: reflect.TypeOf(*new(T)),
		toPlain: func(tagged, into reflect.Value) *Invalid {
			plain, invalid := toPlain(tagged.Interface().(T))
			into.Set(reflect.ValueOf(&plain).Elem())
			return invalid
		},
		fromPlain: func(held reflect.Value) (reflect.Value, *Invalid) {
			plain, _ := held.Interface().(P)
			tagged, invalid := fromPlain(plain)
			return reflect.ValueOf(tagged), invalid
		},
	}
}

// A wrapper's one field is no step of a path.
func wraps[P any](sort, tag string) {
	tagged := reflect.StructOf([]reflect.StructField{
		{Name: "Value", Type: reflect.TypeOf(*new(P)), Tag: reflect.StructTag(`proto:",1,` + tag + `"`)},
	})
	twins[sort] = &twin{
		tagged:  tagged,
		toPlain: func(wrapper, into reflect.Value) *Invalid { into.Set(wrapper.Field(0)); return nil },
		fromPlain: func(plain reflect.Value) (reflect.Value, *Invalid) {
			wrapper := reflect.New(tagged).Elem()
			wrapper.Field(0).Set(plain)
			return wrapper, nil
		},
	}
}

func init() {
	wraps[bool]("bool_value", "bool,one")
	wraps[[]byte]("bytes_value", "bytes,one")
	wraps[float64]("double_value", "double,one")
	wraps[float32]("float_value", "float,one")
	wraps[int32]("int32_value", "int32,one")
	wraps[int64]("int64_value", "int64,one")
	wraps[string]("string_value", "string,one")
	wraps[uint32]("uint32_value", "uint32,one")
	wraps[uint64]("uint64_value", "uint64,one")
	wraps[[]any]("ListValue", "Value,list")
	wraps[map[string]any]("Struct", "Value,map,string")
	pair("Duration", validDuration, validDuration)
	pair("Timestamp", func(since Duration) (time.Time, *Invalid) {
		return time.Unix(since.Seconds, int64(since.Nanos)).UTC(), checkTime(since)
	}, func(moment time.Time) (Duration, *Invalid) {
		since := Duration{moment.Unix(), int32(moment.Nanosecond())}
		return since, checkTime(since)
	})
	Oneof[any](jsonNull{}, jsonNumber{}, jsonString{}, jsonBool{}, jsonObject{}, jsonList{})
	pair("Value", plainValue, taggedValue)
}

func checkTime(since Duration) *Invalid {
	if since.Seconds < -62_135_596_800 || since.Seconds > 253_402_300_799 || since.Nanos < 0 || since.Nanos >= 1e9 {
		return broke(InvalidTimestamp)
	}
	return nil
}

func validDuration(d Duration) (Duration, *Invalid) {
	if !(&durationpb.Duration{Seconds: d.Seconds, Nanos: d.Nanos}).IsValid() {
		return d, broke(InvalidDuration)
	}
	return d, nil
}

type (
	jsonValue struct {
		Kind any `proto:",0,oneof,required"`
	}
	jsonNull struct {
		Value Null `proto:",1,NullValue,one"`
	}
	jsonNumber struct {
		Value float64 `proto:",2,double,one"`
	}
	jsonString struct {
		Value string `proto:",3,string,one"`
	}
	jsonBool struct {
		Value bool `proto:",4,bool,one"`
	}
	jsonObject struct {
		Value map[string]any `proto:",5,Struct,one"`
	}
	jsonList struct {
		Value []any `proto:",6,ListValue,one"`
	}
)

func checkFinite(number float64) *Invalid {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return broke(NotFinite)
	}
	return nil
}

// The same types as encoding/json gives.
func plainValue(value jsonValue) (any, *Invalid) {
	switch kind := value.Kind.(type) {
	case jsonNull:
		return nil, nil
	case jsonNumber:
		return kind.Value, checkFinite(kind.Value)
	case jsonObject:
		if kind.Value == nil {
			return map[string]any{}, nil
		}
	case jsonList:
		if kind.Value == nil {
			return []any{}, nil
		}
	}
	return reflect.ValueOf(value.Kind).Field(0).Interface(), nil
}

func taggedValue(plain any) (jsonValue, *Invalid) {
	switch plain := plain.(type) {
	case nil:
		return jsonValue{jsonNull{}}, nil
	case string:
		return jsonValue{jsonString{plain}}, nil
	case bool:
		return jsonValue{jsonBool{plain}}, nil
	case map[string]any:
		return jsonValue{jsonObject{plain}}, nil
	case []any:
		return jsonValue{jsonList{plain}}, nil
	}
	number := reflect.ValueOf(plain)
	if !number.CanInt() && !number.CanUint() && !number.CanFloat() {
		return jsonValue{}, broke(Malformed)
	}
	float := number.Convert(reflect.TypeOf(0.0)).Float()
	if invalid := (&field{isLimited: true}).checkRange(number); invalid != nil {
		return jsonValue{}, invalid
	}
	return jsonValue{jsonNumber{float}}, checkFinite(float)
}
