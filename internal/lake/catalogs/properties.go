package catalogs

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"strings"
)

// Properties completes the config's catalog properties: it adds those that
// PyIceberg would find for the same name, infers the type, and adds the
// spellings that iceberg-go knows.
func Properties(given map[string]string) (map[string]string, error) {
	name := cmp.Or(given["name"], "default")
	props, err := pyIcebergProperties(name)
	if err != nil {
		return nil, err
	}
	// Most catalogs are named "default". Settings kept for another one, its
	// token above all, must not be sent to this one.
	if !sameCatalog(given, props) {
		clear(props)
	}
	maps.Copy(props, given)
	props["name"] = name
	props["type"] = kindOf(props)
	switch props["type"] {
	case "glue":
	case "sql", "rest", "hive":
		if props["uri"] == "" {
			return nil, fmt.Errorf("catalog %s has no uri: set catalog.uri in wapgate.yaml", name)
		}
	case "":
		return nil, fmt.Errorf("cannot tell what catalog %s is: set catalog.type (sql, rest, glue or hive) and catalog.uri in wapgate.yaml, or describe it in .pyiceberg.yaml", name)
	default:
		return nil, unsupportedType(props["type"])
	}
	respell(props)
	return props, nil
}

func sameCatalog(given, found map[string]string) bool {
	if given["uri"] != "" && found["uri"] != "" && given["uri"] != found["uri"] {
		return false
	}
	a, b := kindOf(given), kindOf(found)
	return a == "" || b == "" || a == b
}

func kindOf(props map[string]string) string {
	uri := strings.TrimPrefix(props["uri"], "jdbc:")
	switch kind := cmp.Or(javaTypes[props["catalog-impl"]], strings.ToLower(props["type"])); {
	case kind == "jdbc":
		return "sql"
	case kind != "":
		return kind
	case strings.HasPrefix(uri, "http"):
		return "rest"
	case strings.HasPrefix(uri, "thrift"):
		return "hive"
	case strings.HasPrefix(uri, "sqlite"), strings.HasPrefix(uri, "postgres"):
		return "sql"
	}
	return ""
}

// respell adds the name that is read for each setting that PyIceberg or Java names otherwise.
func respell(props map[string]string) {
	if props["adls.account-key"] != "" {
		props["adls.auth.shared-key.account.name"] = props["adls.account-name"]
		props["adls.auth.shared-key.account.key"] = props["adls.account-key"]
	}
	if account, token := props["adls.account-name"], props["adls.sas-token"]; account != "" && token != "" {
		for _, service := range []string{".dfs", ".blob"} {
			props["adls.sas-token."+account+service+".core.windows.net"] = token
		}
	}
	if account, connection := props["adls.account-name"], props["adls.connection-string"]; account != "" && connection != "" {
		props["adls.connection-string."+account] = connection
	}
	if host, err := url.Parse(props["gcs.service.host"]); err == nil && host.Host != "" && len(host.Path) <= 1 {
		props["gcs.service.host"] = host.JoinPath("storage/v1/").String()
	}
	switch strings.ToLower(props["rest.auth.type"]) {
	case "sigv4":
		props["rest.sigv4-enabled"] = "true"
	case "basic":
		for _, key := range []string{"auth.basic.username", "auth.basic.password"} {
			props[key] = cmp.Or(props[key], props["rest."+key])
		}
		props["auth.type"] = cmp.Or(props["auth.type"], "basic")
	}
	for _, key := range []string{"region", "access-key-id", "secret-access-key", "session-token"} {
		for _, service := range []string{"s3.", "glue."} {
			if v := props["client."+key]; v != "" && props[service+key] == "" {
				props[service+key] = v
			}
		}
	}
}
