package symbolon

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	metadataNumber = 1
	errorNumber    = 2
)

// A query's metadata is the first five fields of a command's.
type requestMetadata struct {
	RequestID       string     `proto:"request_id,1,string,one"`
	Deadline        time.Time  `proto:"deadline,2,Timestamp,required"`
	ActorID         *string    `proto:"actor_id,3,string,optional"`
	CorrelationID   string     `proto:"correlation_id,4,string,one"`
	ActorRoles      []string   `proto:"actor_roles,5,string,list"`
	CommandID       string     `proto:"command_id,6,string,one"`
	AggregateID     string     `proto:"aggregate_id,7,string,one"`
	ExpectedVersion *uint64    `proto:"expected_version,8,uint64,optional,whole"`
	Visibility      int32      `proto:"visibility,9,int32,one"`
	IssuedAt        *time.Time `proto:"issued_at,10,Timestamp,optional"`
}

type replyMetadata struct {
	RequestID string  `proto:"request_id,1,string,one"`
	Version   *uint64 `proto:"version,2,uint64,optional,whole"`
}

type eventMetadata struct {
	EventID       string     `proto:"event_id,1,string,one"`
	OccurredAt    *time.Time `proto:"occurred_at,2,Timestamp,optional"`
	Stream        string     `proto:"stream,3,string,one"`
	AggregateID   string     `proto:"aggregate_id,4,string,one"`
	Revision      uint64     `proto:"revision,5,uint64,one,whole"`
	Index         uint32     `proto:"index,6,uint32,one"`
	CorrelationID string     `proto:"correlation_id,7,string,one"`
	Visibility    int32      `proto:"visibility,9,int32,one"`
	Epoch         uint64     `proto:"epoch,10,uint64,one,whole"`
}

func seal(metadata []byte, number int32, payload []byte) []byte {
	body := make([]byte, 0, len(metadata)+len(payload)+32)
	body = protowire.AppendBytes(protowire.AppendTag(body, metadataNumber, protowire.BytesType), metadata)
	return protowire.AppendBytes(protowire.AppendTag(body, protowire.Number(number), protowire.BytesType), payload)
}

type opened[M any] struct {
	metadata M
	// 0 if it holds no member that the reader knows.
	number  int32
	payload []byte
}

// Two different members are refused, where Protobuf would keep the last, so that no two readers disagree.
func open[M, V any](body []byte, members map[int32]V) (parts opened[M], invalid *Invalid) {
	var metadata []byte
	for len(body) > 0 {
		number, sort, length := protowire.ConsumeField(body)
		if length < 0 {
			return parts, broke(Malformed)
		}
		_, _, tagLength := protowire.ConsumeTag(body)
		content, _ := protowire.ConsumeBytes(body[tagLength:length])
		body = body[length:]
		switch _, isMember := members[int32(number)]; {
		case number != metadataNumber && !isMember:
		case sort != protowire.BytesType:
			return parts, broke(Malformed)
		case number == metadataNumber:
			metadata = append(metadata, content...)
		case parts.number == 0 || parts.number == int32(number):
			parts.number, parts.payload = int32(number), append(parts.payload, content...)
		default:
			return parts, broke(Malformed)
		}
	}
	parts.metadata, invalid = decodeAs[M]("message", metadata)
	return parts, invalid
}
