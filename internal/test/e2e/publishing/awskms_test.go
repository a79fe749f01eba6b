package publishing

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

func (w *world) useAWS(endpoint string) {
	w.setenv("AWS_ENDPOINT_URL="+endpoint, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy")
}

func TestSlowKeysInMotosKMS(t *testing.T) {
	testenv.Slow(t)
	w, endpoint := shop(t), moto(t)["glue.endpoint"]
	w.useAWS(endpoint)
	client := kms.New(kms.Options{BaseEndpoint: &endpoint, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", "")})
	create := func(alias string, spec types.KeySpec, usage types.KeyUsageType) *types.KeyMetadata {
		key := must(client.CreateKey(t.Context(), &kms.CreateKeyInput{KeySpec: spec, KeyUsage: usage})).KeyMetadata
		must(client.CreateAlias(t.Context(), &kms.CreateAliasInput{AliasName: aws.String("alias/" + alias), TargetKeyId: key.KeyId}))
		return key
	}
	gate := create("gate", types.KeySpecEccNistP256, types.KeyUsageTypeSignVerify)
	create("secret", types.KeySpecRsa2048, types.KeyUsageTypeEncryptDecrypt)
	create("koblitz", types.KeySpecEccSecgP256k1, types.KeyUsageTypeSignVerify)

	der := must(client.GetPublicKey(t.Context(), &kms.GetPublicKeyInput{KeyId: gate.KeyId})).PublicKey
	want := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	for _, name := range []string{"alias/gate", *gate.KeyId, *gate.Arn} {
		if got := w.wapgate(done, "key public awskms:///"+name).stdout.String(); got != want {
			t.Errorf("the public half of %s is %s, want %s", name, got, want)
		}
	}

	w.load("b", 3)
	for alias, says := range map[string]string{
		"absent":  "NotFoundException",
		"secret":  "check that it is a key for signing",
		"koblitz": "unsupported elliptic curve",
		// Unlike AWS, moto hashes a digest once more before it signs.
		"gate": "signs with a hash or padding that its public key doesn't imply",
	} {
		w.config["signer"] = "awskms:///alias/" + alias
		w.wapgate(failed, "publish b").says("awskms:///alias/"+alias, says)
		w.bothHold(1, 2)
		w.sealed(0)
	}
}

// fakeAWSKMS answers the three calls that signing takes, for keys by their names. It
// signs digests, which moto can't.
func fakeAWSKMS(t *testing.T, algorithm string, hash crypto.Hash, keys map[string]crypto.Signer) string {
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var request struct {
			KeyID, MessageType, SigningAlgorithm string
			Message                              []byte
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || keys[request.KeyID] == nil {
			http.Error(reply, `{"__type": "NotFoundException"}`, http.StatusBadRequest)
			return
		}
		var answer map[string]any
		switch key, call := keys[request.KeyID], r.Header.Get("X-Amz-Target"); {
		case call == "TrentService.GetPublicKey":
			answer = map[string]any{"PublicKey": must(x509.MarshalPKIXPublicKey(key.Public()))}
		case call == "TrentService.DescribeKey":
			answer = map[string]any{"KeyMetadata": map[string]any{"SigningAlgorithms": []string{algorithm}}}
		case call == "TrentService.Sign" && request.MessageType == "DIGEST" && request.SigningAlgorithm == algorithm && len(request.Message) == hash.Size():
			answer = map[string]any{"Signature": must(key.Sign(rand.Reader, request.Message, hash))}
		default:
			http.Error(reply, `{"__type": "ValidationException"}`, http.StatusBadRequest)
			return
		}
		if err := json.NewEncoder(reply).Encode(answer); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestKeysInAFakeOfAWSKMSSignAndPublish(t *testing.T) {
	for algorithm, kind := range map[string]struct {
		hash     crypto.Hash
		generate func() crypto.Signer
	}{
		"ECDSA_SHA_256":             {crypto.SHA256, func() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }},
		"ECDSA_SHA_384":             {crypto.SHA384, func() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)) }},
		"RSASSA_PKCS1_V1_5_SHA_256": {crypto.SHA256, func() crypto.Signer { return must(rsa.GenerateKey(rand.Reader, 2048)) }},
	} {
		t.Run(algorithm, func(t *testing.T) {
			w := shop(t)
			w.useAWS(fakeAWSKMS(t, algorithm, kind.hash, map[string]crypto.Signer{"alias/gate": kind.generate(), "alias/cfo": kind.generate()}))
			w.keysAt("awskms:///alias/gate", "awskms:///alias/cfo")
			w.hold("b", 1)
			w.approveWith("b", "awskms:///alias/cfo")
			w.lands(1, "publish b")
			w.holds(w.orders, 2)
			w.wapgate(done, "verify").says("1 block, 1 signature")
		})
	}
}
