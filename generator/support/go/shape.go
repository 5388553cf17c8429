package symbolon

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A shape is how a struct travels, read from its tags: `proto:"name,number,sort,count[,option]"`. The sort is a scalar,
// "message", "oneof" or a well-known type. The option is a map's key, or "whole" for an integer without a limit.
type shape struct {
	// The tagged struct. For a well-known type it stands in for the plain form.
	tagged   reflect.Type
	twin     *twin
	fields   []*field
	byNumber map[protoreflect.FieldNumber]*field
}

type field struct {
	index             int
	name, sort, count string
	number            protoreflect.FieldNumber
	isLimited         bool
	// A message's, or a map's entry.
	shape   *shape
	members []*field
	// For a oneof's member, the struct that holds it.
	holder reflect.Type
}

type shapeKey struct {
	plain reflect.Type
	sort  string
}

// A root is a shape with the descriptor by which Protobuf's own library reads and writes it. There an enum is an int32
// and a map a list of entries. The bytes are the same, and no name can clash with a program's own.
type root struct {
	*shape
	descriptor protoreflect.MessageDescriptor
}

var (
	building sync.Mutex
	shapes   = map[shapeKey]*shape{}
	holders  = map[reflect.Type][]reflect.Type{}
	roots    sync.Map
)

// Oneof is for generated code: the members of the interface I.
func Oneof[I any](members ...I) {
	building.Lock()
	defer building.Unlock()
	oneof := reflect.TypeOf((*I)(nil)).Elem()
	for _, member := range members {
		holders[oneof] = append(holders[oneof], reflect.TypeOf(member))
	}
}

func rootOf(plain reflect.Type, sort string) (root, *Invalid) {
	key := shapeKey{plain, sort}
	if found, ok := roots.Load(key); ok {
		return found.(root), nil
	}
	if twins[sort] == nil && plain.Kind() != reflect.Struct {
		return root{}, broke(Malformed)
	}
	building.Lock()
	defer building.Unlock()
	made := root{shape: shapeOf(key)}
	file, err := protodesc.NewFile(describe(made.shape), nil)
	if err != nil {
		return root{}, broke(Malformed)
	}
	made.descriptor = file.Messages().Get(0)
	roots.Store(key, made)
	return made, nil
}

func shapeOf(key shapeKey) *shape {
	if found := shapes[key]; found != nil {
		return found
	}
	made := &shape{tagged: key.plain, twin: twins[key.sort], byNumber: map[protoreflect.FieldNumber]*field{}}
	if made.twin != nil {
		made.tagged = made.twin.tagged
	}
	shapes[key] = made
	for index := 0; index < made.tagged.NumField(); index++ {
		each := fieldOf(made.tagged.Field(index))
		made.fields = append(made.fields, each)
		for _, member := range each.onWire() {
			made.byNumber[member.number] = member
		}
	}
	return made
}

func fieldOf(declared reflect.StructField) *field {
	tag := strings.Split(declared.Tag.Get("proto")+",,,,", ",")
	number, _ := strconv.Atoi(tag[1])
	made := &field{index: declared.Index[0], name: tag[0], sort: tag[2], count: tag[3]}
	made.number = protoreflect.FieldNumber(number)
	held := declared.Type
	if made.count == "map" {
		entry := reflect.StructOf([]reflect.StructField{
			{Name: "Key", Type: held.Key(), Tag: reflect.StructTag(`proto:",1,` + tag[4] + `,one"`)},
			{Name: "Value", Type: held.Elem(), Tag: reflect.StructTag(`proto:",2,` + made.sort + `,one"`)},
		})
		made.shape = shapeOf(shapeKey{entry, "message"})
		return made
	}
	if made.isList() || held.Kind() == reflect.Pointer {
		held = held.Elem()
	}
	made.isLimited = strings.HasSuffix(made.sort, "64") && tag[4] != "whole"
	if made.sort == "message" || twins[made.sort] != nil {
		made.shape = shapeOf(shapeKey{held, made.sort})
	}
	if made.sort == "oneof" {
		for _, holder := range holders[held] {
			member := fieldOf(holder.Field(0))
			member.holder = holder
			made.members = append(made.members, member)
		}
	}
	return made
}

func (f *field) isList() bool { return f.count == "list" || f.count == "packed" || f.count == "map" }

func (f *field) onWire() []*field {
	if f.sort == "oneof" {
		return f.members
	}
	return []*field{f}
}

func describe(first *shape) *descriptorpb.FileDescriptorProto {
	file := &descriptorpb.FileDescriptorProto{Name: proto.String("wire"), Syntax: proto.String("proto3")}
	names := map[*shape]string{first: "M0"}
	for pending := []*shape{first}; len(pending) > 0; pending = pending[1:] {
		message := &descriptorpb.DescriptorProto{Name: proto.String(names[pending[0]])}
		file.MessageType = append(file.MessageType, message)
		for _, each := range pending[0].fields {
			var oneof *int32
			// A oneof of one gives a field its presence.
			if each.count == "optional" || each.count == "required" {
				oneof = proto.Int32(int32(len(message.OneofDecl)))
				name := proto.String("o" + strconv.Itoa(each.index))
				message.OneofDecl = append(message.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: name})
			}
			for _, member := range each.onWire() {
				declared := member.declared(oneof)
				if member.shape != nil {
					if names[member.shape] == "" {
						names[member.shape] = "M" + strconv.Itoa(len(names))
						pending = append(pending, member.shape)
					}
					declared.Type = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum()
					declared.TypeName = proto.String("." + names[member.shape])
				}
				message.Field = append(message.Field, declared)
			}
		}
	}
	return file
}

func (f *field) declared(oneof *int32) *descriptorpb.FieldDescriptorProto {
	scalar := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(f.sort)]
	declared := &descriptorpb.FieldDescriptorProto{
		Name:       proto.String("f" + strconv.Itoa(int(f.number))),
		Number:     proto.Int32(int32(f.number)),
		Label:      descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		Type:       descriptorpb.FieldDescriptorProto_Type(scalar).Enum(),
		OneofIndex: oneof,
		Options:    &descriptorpb.FieldOptions{},
	}
	if f.sort == "NullValue" {
		declared.Type = descriptorpb.FieldDescriptorProto_TYPE_INT32.Enum()
	}
	if f.isList() {
		declared.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		declared.Options.Packed = proto.Bool(f.count == "packed")
	}
	return declared
}
