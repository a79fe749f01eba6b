package amazon

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// Encryption is how S3 is asked to encrypt objects. The zero value leaves that to the bucket.
type Encryption struct {
	// Algorithm is AES256, aws:kms or aws:kms:dsse if AWS holds the key.
	Algorithm string
	KMSKey    string
	// CustomerKey and its digest are in base64. Reads need them too.
	CustomerKey, CustomerKeyMD5 string
	// ReadsPlain allows an object that the customer key does not apply to.
	ReadsPlain bool
}

// Java's keys, and PyIceberg's.
const (
	javaType, javaKey, javaMD5 = "s3.sse.type", "s3.sse.key", "s3.sse.md5"
	pythonType, pythonKey      = "s3.server-side-encryption", "s3.sse-kms-key-id"
)

const (
	readsPlain = "wapgate.reads-plain-objects"
	// The two types of encryption for which S3 has no algorithm's name.
	noEncryption, customerKey = "none", "custom"
)

var (
	javaTypes   = map[string]string{"": "", "none": noEncryption, "custom": customerKey, "s3": "AES256", "kms": "aws:kms", "dsse-kms": "aws:kms:dsse"}
	pythonTypes = map[string]string{"": "", "aes256": "AES256", "aws:kms": "aws:kms", "aws:kms:dsse": "aws:kms:dsse"}
)

// EncryptionOf reads the properties. A key that would go unused is an error.
func EncryptionOf(props map[string]string) (Encryption, error) {
	kind, err := encryptionType(props)
	if err != nil {
		return Encryption{}, err
	}
	key := first(props, javaKey, pythonKey)
	switch {
	case kind == noEncryption:
		return Encryption{}, nil
	case props[pythonKey] != "" && props[pythonKey] != key.value:
		return Encryption{}, fmt.Errorf("%s and %s name different keys: set only one", javaKey, pythonKey)
	case kind == customerKey:
		return customerEncryption(props)
	case props[javaMD5] != "":
		// The key beside it is then a secret, which must not be sent as a KMS key's name.
		return Encryption{}, fmt.Errorf("%s is only for %s: custom", javaMD5, javaType)
	case strings.HasPrefix(kind, "aws:kms"):
		if _, secret := aesKey(key.value); secret {
			return Encryption{}, fmt.Errorf("%s holds a key itself, not the name of one in KMS: set %s to custom", key.key, javaType)
		}
		return Encryption{Algorithm: kind, KMSKey: key.value}, nil
	case key.key == javaKey:
		return Encryption{}, fmt.Errorf("%s would go unused: set %s to kms, dsse-kms or custom", javaKey, javaType)
	case key.key == pythonKey:
		return Encryption{}, fmt.Errorf("%s would go unused: set %s to aws:kms or aws:kms:dsse", pythonKey, pythonType)
	}
	return Encryption{Algorithm: kind}, nil
}

func encryptionType(props map[string]string) (string, error) {
	java, ok := javaTypes[strings.ToLower(props[javaType])]
	if !ok {
		return "", errors.New(javaType + " must be none, s3, kms, dsse-kms or custom")
	}
	python, ok := pythonTypes[strings.ToLower(props[pythonType])]
	if !ok {
		return "", errors.New(pythonType + " must be AES256, aws:kms or aws:kms:dsse")
	}
	if java != "" && python != "" && java != python {
		return "", fmt.Errorf("%s and %s ask for different encryption: set only one", javaType, pythonType)
	}
	return cmp.Or(java, python), nil
}

func customerEncryption(props map[string]string) (Encryption, error) {
	key, ok := aesKey(props[javaKey])
	if !ok {
		return Encryption{}, fmt.Errorf("with %s: custom, %s must be a key of 32 bytes in base64", javaType, javaKey)
	}
	sum := md5.Sum(key)
	digest := base64.StdEncoding.EncodeToString(sum[:])
	if given := strings.TrimSpace(props[javaMD5]); given != "" && given != digest {
		return Encryption{}, fmt.Errorf("%s is not the MD5 of %s in base64, so one of them is damaged", javaMD5, javaKey)
	}
	return Encryption{CustomerKey: base64.StdEncoding.EncodeToString(key), CustomerKeyMD5: digest, ReadsPlain: props[readsPlain] != ""}, nil
}

func aesKey(text string) ([]byte, bool) {
	key, err := base64.StdEncoding.DecodeString(text)
	return key, err == nil && len(key) == 32
}

// ForSources returns the properties for files that are no table's, and so may lack the tables' customer key.
func ForSources(props map[string]string) map[string]string {
	props = maps.Clone(props)
	props[readsPlain] = "true"
	return props
}
