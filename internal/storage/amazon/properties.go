package amazon

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

var errHalfKey = errors.New("the login by key is not whole")

// keyOrProfile names the settings of a login, before any role.
var keyOrProfile = []string{"access-key-id", "secret-access-key", "session-token", "profile-name"}

// Check reports a value that no request to S3 could be made with. It reads no file.
// Half a key is an error only once S3 is used, since a lake on a local disk may have one lying about.
func Check(props map[string]string) error {
	if _, err := identityOf(props, S3); err != nil && !errors.Is(err, errHalfKey) {
		return err
	}
	_, err := EncryptionOf(props)
	return err
}

// IsEncryptionKey reports whether EncryptionOf reads a property.
func IsEncryptionKey(key string) bool {
	return slices.Contains([]string{javaType, javaKey, javaMD5, pythonType, pythonKey}, key)
}

// IsLoginKey reports whether a property says who to be for a service.
func IsLoginKey(key string, service Service) bool {
	if name, ok := strings.CutPrefix(key, javaRole); ok {
		return slices.Contains([]string{"arn", "session-name", "external-id", "timeout-sec"}, name) || strings.HasPrefix(name, "tags.")
	}
	name, ok := strings.CutPrefix(key, string(service))
	if !ok {
		name, ok = strings.CutPrefix(key, allServices)
	}
	isOfLogin := slices.Contains(keyOrProfile, name) || name == "role-arn" || name == "role-session-name"
	return ok && isOfLogin || service == S3 && key == "s3.anonymous"
}

// Overlay returns storage properties with those of a source that wins over them.
//
// Settings that belong together are replaced together. So a vended key is used as it is,
// not to assume the config's role, and a vended type of encryption gets no other type's key.
func Overlay(under, over map[string]string) map[string]string {
	props := map[string]string{}
	maps.Copy(props, under)
	if S3.find(over, "access-key-id").value != "" {
		maps.DeleteFunc(props, func(key, _ string) bool { return IsLoginKey(key, S3) })
	}
	if S3.find(over, "profile-name").value != "" {
		for _, name := range keyOrProfile {
			delete(props, string(S3)+name)
			delete(props, allServices+name)
		}
	}
	if S3.find(over, "role-arn", javaRole+"arn").value != "" {
		maps.DeleteFunc(props, func(key, _ string) bool { return strings.HasSuffix(key, ".role-arn") })
	}
	kind, err := encryptionType(over)
	if before, _ := encryptionType(under); err != nil || kind != "" && before != "" && kind != before {
		maps.DeleteFunc(props, func(key, _ string) bool { return IsEncryptionKey(key) })
	}
	if first(over, javaKey, pythonKey).value != "" {
		delete(props, javaKey)
		delete(props, javaMD5)
		delete(props, pythonKey)
	}
	for key, value := range over {
		if value != "" {
			props[key] = value
		}
	}
	return props
}
