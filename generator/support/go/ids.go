package symbolon

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"
)

type uuid [16]byte

func (id uuid) as(version byte) string {
	id[6], id[8] = id[6]&0x0f|version<<4, id[8]&0x3f|0x80
	text := hex.EncodeToString(id[:])
	return text[:8] + "-" + text[8:12] + "-" + text[12:16] + "-" + text[16:20] + "-" + text[20:]
}

func random() (id uuid) {
	if _, err := rand.Read(id[:]); err != nil {
		panic("symbolon: the system has no source of randomness")
	}
	return id
}

// Ids in order of time keep the owner's indexes compact.
func newID() string {
	id := random()
	copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMilli())<<16))
	return id.as(7)
}

// As the Rust runtime makes it, so that a subscriber keeps its keys in another language.
func derivedID(origin string, parts ...string) (derived string, isValid bool) {
	source, err := hex.DecodeString(strings.ReplaceAll(origin, "-", ""))
	if err != nil || len(source) != len(uuid{}) {
		return "", false
	}
	framed := source
	for _, part := range parts {
		framed = append(binary.BigEndian.AppendUint64(framed, uint64(len(part))), part...)
	}
	digest := sha256.Sum256(framed)
	id := *(*uuid)(digest[:])
	if *(*uuid)(source) != (uuid{}) {
		copy(id[:6], source)
	}
	return id.as(8), true
}
