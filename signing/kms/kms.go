// Package kms links in Sigstore's clients for keys in AWS KMS, Google Cloud KMS,
// Azure Key Vault and HashiCorp Vault. The wapgate command has them, and so does
// package engine/cloud. A Go program that wants only these gets them with
//
//	import _ "github.com/wapgate/wapgate/signing/kms"
package kms

import (
	_ "github.com/sigstore/sigstore/pkg/signature/kms/aws"   // awskms://
	_ "github.com/sigstore/sigstore/pkg/signature/kms/azure" // azurekms://
	_ "github.com/sigstore/sigstore/pkg/signature/kms/gcp"   // gcpkms://
	"github.com/sigstore/sigstore/pkg/signature/kms/hashivault"

	"github.com/wapgate/wapgate/signing/internal/remote"
)

func init() {
	remote.Link(hashivault.ReferenceScheme, openVault)
	remote.Link(hashivault.AlternativeScheme, openVault)
}
