package egress

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"strconv"
)

// A sealed box is a version, the key's id, a salt, and AES-256-GCM's output.
// Each box has a key of its own, derived with its salt, so its nonce can be zero.
const (
	sealVersion = 1
	keyIDBytes  = 4
	saltBytes   = 24
	headerBytes = 1 + keyIDBytes + saltBytes
)

// Each completes a sentence about the box.
var (
	errVersion  = errors.New("has a format that this version of Rung doesn't read")
	errOtherKey = errors.New("was sealed with another RUNG_SECRETS_KEY than this node's")
	errBinding  = errors.New("was changed, or belongs to another tenant")
)

// masterKey is RUNG_SECRETS_KEY. It is used only to derive others.
type masterKey Value

func (k masterKey) derive(purpose string, salt []byte, size int) []byte {
	return sure(hkdf.Key(sha256.New, []byte(k.reveal()), salt, "rung "+purpose, size))
}

// id tells a wrong key from a damaged box.
func (k masterKey) id() []byte { return k.derive("key id", nil, keyIDBytes) }

// seal encrypts plain so that it opens only with the same binding.
func (k masterKey) seal(plain []byte, binding ...string) []byte {
	header := slices.Concat([]byte{sealVersion}, k.id(), make([]byte, saltBytes))
	rand.Read(header[1+keyIDBytes:])
	aead := k.cipher(header)
	return aead.Seal(header, make([]byte, aead.NonceSize()), plain, joined(binding))
}

func (k masterKey) open(box []byte, binding ...string) ([]byte, error) {
	switch {
	case len(box) < headerBytes:
		return nil, errBinding
	case box[0] != sealVersion:
		return nil, errVersion
	case !bytes.Equal(box[1:1+keyIDBytes], k.id()):
		return nil, errOtherKey
	}
	aead := k.cipher(box[:headerBytes])
	plain, err := aead.Open(nil, make([]byte, aead.NonceSize()), box[headerBytes:], joined(binding))
	if err != nil {
		return nil, errBinding
	}
	return plain, nil
}

func (k masterKey) cipher(header []byte) cipher.AEAD {
	return sure(cipher.NewGCM(sure(aes.NewCipher(k.derive("sealed box", header, 32)))))
}

// joined puts each part's length before it, so that no two lists give the same bytes.
func joined(parts []string) (all []byte) {
	for _, part := range parts {
		all = append(all, strconv.Itoa(len(part))+":"+part...)
	}
	return all
}

// sure is for calls that fail only on arguments which are fixed here, such as a key's size.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
