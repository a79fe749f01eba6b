package clouds

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/wapgate/wapgate/internal/storage/amazon"
)

// encrypter adds the settings to each request of a client, whichever library makes it.
type encrypter amazon.Encryption

func (e encrypter) install(stack *middleware.Stack) error {
	return stack.Initialize.Add(e, middleware.Before)
}

func (encrypter) ID() string { return "wapgate/encryption" }

func (e encrypter) HandleInitialize(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleInitialize(ctx, middleware.InitializeInput{Parameters: e.applyTo(in.Parameters)})
	_, isRead := in.Parameters.(*s3.GetObjectInput)
	// S3 refuses a customer key for an object that was written without one.
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && isRead && e.ReadsPlain && plainObjectCodes[refusal.ErrorCode()] {
		return next.HandleInitialize(ctx, in)
	}
	return out, metadata, err
}

var plainObjectCodes = map[string]bool{"InvalidRequest": true, "InvalidArgument": true}

// applyTo returns a copy of a request, with the settings that it takes.
func (e encrypter) applyTo(request any) any {
	managed, kmsKey := types.ServerSideEncryption(e.Algorithm), optional(e.KMSKey)
	var cipher *string
	if e.CustomerKey != "" {
		cipher = new("AES256")
	}
	key, digest := optional(e.CustomerKey), optional(e.CustomerKeyMD5)
	switch request := request.(type) {
	case *s3.PutObjectInput:
		r := *request
		r.ServerSideEncryption, r.SSEKMSKeyId = managed, kmsKey
		r.SSECustomerAlgorithm, r.SSECustomerKey, r.SSECustomerKeyMD5 = cipher, key, digest
		return &r
	case *s3.CreateMultipartUploadInput:
		r := *request
		r.ServerSideEncryption, r.SSEKMSKeyId = managed, kmsKey
		r.SSECustomerAlgorithm, r.SSECustomerKey, r.SSECustomerKeyMD5 = cipher, key, digest
		return &r
	case *s3.UploadPartInput:
		r := *request
		r.SSECustomerAlgorithm, r.SSECustomerKey, r.SSECustomerKeyMD5 = cipher, key, digest
		return &r
	case *s3.CompleteMultipartUploadInput:
		r := *request
		r.SSECustomerAlgorithm, r.SSECustomerKey, r.SSECustomerKeyMD5 = cipher, key, digest
		return &r
	case *s3.GetObjectInput:
		r := *request
		r.SSECustomerAlgorithm, r.SSECustomerKey, r.SSECustomerKeyMD5 = cipher, key, digest
		return &r
	case *s3.HeadObjectInput:
		r := *request
		r.SSECustomerAlgorithm, r.SSECustomerKey, r.SSECustomerKeyMD5 = cipher, key, digest
		return &r
	}
	return request
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
