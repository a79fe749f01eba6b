package spark

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/spark-connect-go/spark/sparkerrors"
	"github.com/apache/spark-connect-go/spark/sql"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/wapgate/wapgate/internal/support/backoff"
	"github.com/wapgate/wapgate/internal/support/panics"
)

const (
	// connectTimeout allows for a cluster that starts a session slowly.
	connectTimeout = 3 * time.Minute
	releaseTimeout = 10 * time.Second
)

// heartbeat is how often an open session calls the cluster. Spark ends a session
// that has sent no call for an hour, by default, even while its query runs.
var heartbeat = time.Minute

// Session is one Spark Connect session.
type Session struct {
	remote        *remote
	spark         sql.SparkSession
	stopHeartbeat context.CancelFunc
}

// Connect opens a session with some settings. The caller closes it.
func Connect(ctx context.Context, url string, settings map[string]string) (*Session, error) {
	r, err := parseRemote(url)
	if err != nil {
		return nil, err
	}
	s := &Session{remote: r}
	if s.spark, err = sql.NewSessionBuilder().WithChannelBuilder(r).Build(ctx); err != nil {
		return nil, fmt.Errorf("connect to Spark at %s: %w", r.address, err)
	}
	var open context.Context
	open, s.stopHeartbeat = context.WithCancel(context.WithoutCancel(ctx))
	go s.keepAlive(open, heartbeat)

	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("no session from Spark at %s within %s", r.address, connectTimeout))
	defer cancel()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := s.spark.Config().Set(ctx, key, settings[key]); err != nil {
			err = s.explain(ctx, sparkerrors.FromRPCError(err), false)
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// keepAlive calls the cluster at each interval, until ctx ends.
func (s *Session) keepAlive(ctx context.Context, interval time.Duration) {
	for backoff.Sleep(ctx, interval) == nil {
		call, cancel := context.WithTimeout(ctx, interval)
		// The call changes nothing. If the session is lost, its query says so.
		_ = panics.Catch(func() error { return s.spark.Config().Unset(call, "spark.wapgate.heartbeat") })
		cancel()
	}
}

// Close ends the session, and with it any query that is still running. If the
// cluster can't be told, it drops the session once that has been idle for long.
func (s *Session) Close() {
	s.stopHeartbeat()
	_ = s.release()
	_ = s.remote.conn.Close()
}

// release makes a call that the library has the message for, but no method.
func (s *Session) release() error {
	kind, err := protoregistry.GlobalTypes.FindMessageByName("spark.connect.ReleaseSessionRequest")
	if err != nil {
		return err
	}
	fields, err := json.Marshal(map[string]any{"session_id": s.remote.session.Load(), "user_context": map[string]string{"user_id": s.remote.user}})
	if err != nil {
		return err
	}
	request := kind.New().Interface()
	if err := protojson.Unmarshal(fields, request); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	return s.remote.conn.Invoke(ctx, "/spark.connect.SparkConnectService/ReleaseSession", request, new(emptypb.Empty))
}

// Query returns a query's rows as text, with nil for null. If secret is set, an
// error that arose while rows flowed keeps only its class, as it may quote a cell.
func (s *Session) Query(ctx context.Context, query string, secret bool) ([][]*string, error) {
	table, err := s.table(ctx, query, secret)
	if err != nil {
		return nil, err
	}
	defer table.Release()
	return textOf(table), nil
}

// table is Query for rows of any type. The caller releases them.
func (s *Session) table(ctx context.Context, query string, secret bool) (arrow.Table, error) {
	// This only analyses the query, and reads no row.
	frame, err := s.spark.Sql(ctx, query)
	if err != nil {
		return nil, s.explain(ctx, err, false)
	}
	table, err := frame.ToArrow(ctx)
	if err != nil {
		return nil, s.explain(ctx, err, secret)
	}
	// Even an empty result comes as one batch.
	if *table == nil {
		return nil, fmt.Errorf("no result from Spark at %s", s.remote.address)
	}
	return *table, nil
}

// Exec runs a statement that reads no row, and drops its result.
func (s *Session) Exec(ctx context.Context, statement string) error {
	if _, err := s.spark.Sql(ctx, statement); err != nil {
		return s.explain(ctx, err, false)
	}
	return nil
}

// send makes a view of some rows, which lasts as long as the session.
func (s *Session) send(ctx context.Context, view string, rows arrow.Table, secret bool) error {
	frame, err := s.spark.CreateDataFrameFromArrow(ctx, rows)
	if err == nil {
		err = frame.CreateTempView(ctx, view, true, false)
	}
	if err != nil {
		return s.explain(ctx, err, secret)
	}
	return nil
}

func textOf(table arrow.Table) [][]*string {
	rows := make([][]*string, table.NumRows())
	for c := range int(table.NumCols()) {
		r := 0
		for _, chunk := range table.Column(c).Data().Chunks() {
			for i := range chunk.Len() {
				var cell *string
				if chunk.IsValid(i) {
					cell = new(strings.Clone(chunk.ValueStr(i)))
				}
				rows[r] = append(rows[r], cell)
				r++
			}
		}
	}
	return rows
}

func (s *Session) explain(ctx context.Context, err error, secret bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	e, ok := errors.AsType[*sparkerrors.SparkError](err)
	switch {
	case !ok:
		return fmt.Errorf("read the reply of Spark at %s: %w", s.remote.address, err)
	case e.Reason == "" && e.Code == codes.Unavailable:
		return fmt.Errorf("can't reach Spark at %s: %s", s.remote.address, e.Message)
	case e.Reason == "" && (e.Code == codes.Unauthenticated || e.Code == codes.PermissionDenied):
		return fmt.Errorf("the login in spark.remote was refused by Spark at %s (%s)", s.remote.address, e.Code)
	case secret:
		return fmt.Errorf("in Spark: %s; the details are withheld, because the SQL reads a restricted column",
			strings.Join(strings.Fields(e.Code.String()+" "+e.Reason+" "+e.ErrorClass), " "))
	}
	// What follows is the SQL that wapgate built, a plan or a stack trace.
	text := e.Message
	for _, end := range []string{"\n== SQL", "; line ", ";\n", "\n\tat ", "\nJVM stacktrace"} {
		text, _, _ = strings.Cut(text, end)
	}
	return errors.New("in Spark: " + strings.TrimSpace(text))
}
