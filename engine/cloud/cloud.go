// Package cloud links in the backends whose client libraries are large: the
// Glue and Hive catalogs, the SQL catalog on PostgreSQL, tables on S3, Google
// Cloud Storage and Azure, and keys in a KMS. The wapgate command has them all.
// A Go program that uses package engine gets them with
//
//	import _ "github.com/wapgate/wapgate/engine/cloud"
package cloud

import (
	_ "github.com/apache/iceberg-go/io/gocloud" // s3://, gs://, abfss://
	_ "github.com/jackc/pgx/v5/stdlib"          // postgresql://

	_ "github.com/wapgate/wapgate/internal/lake/catalogs/glue"   // type: glue
	_ "github.com/wapgate/wapgate/internal/lake/catalogs/hive"   // type: hive
	_ "github.com/wapgate/wapgate/internal/storage/blobs/clouds" // keys that gocloud would escape; S3's roles and encryption
	_ "github.com/wapgate/wapgate/signing/kms"                   // awskms://, azurekms://, gcpkms://, hashivault://
)
