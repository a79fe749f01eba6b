package server

import (
	"context"
	"time"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// eraInterval is how often the server looks for another process's erasure.
const eraInterval = 15 * time.Second

// era is empty if the state can't be read.
func (s *generation) era(ctx context.Context) ledger.Era {
	era, _ := inside.Of(s.engine).Ledger().Era(ctx)
	return era
}

// watchEras drops what the server holds from before an erasure, until ctx ends. None of it is shown meanwhile.
func (s *Server) watchEras(ctx context.Context) {
	var last ledger.Era
	for {
		s.using(func(g *generation) {
			survive(s.log, "the look for an erasure", func() { last = g.forgetEarlierEras(ctx, last) })
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(eraInterval):
		}
	}
}

// forgetEarlierEras takes the era that it last returned.
func (s *generation) forgetEarlierEras(ctx context.Context, last ledger.Era) ledger.Era {
	era := s.era(ctx)
	if era == "" {
		return last
	}
	if last != "" && last != era {
		s.boards.Purge()
		s.comparisons.Purge()
		inside.Of(s.engine).LeaveEarlierEras(era)
	}
	for _, j := range s.jobs.Values() {
		s.eraseReply(ctx, j, era)
	}
	for _, k := range s.keys.Values() {
		s.eraseReply(ctx, k.job, era)
	}
	return era
}

// eraseReply leaves a job that began before an erasure only what could hold no person.
func (s *generation) eraseReply(ctx context.Context, j *job, now ledger.Era) {
	if !j.finished() || now == "" || j.era == now || j.erased.Load() {
		return
	}
	answer := j.result()
	switch body := answer.body.(type) {
	case *report.Report:
		answer.body = inside.Of(s.engine).Kept(ctx, body)
	case *problem:
		answer.body = &problem{body.status, body.code, "rows have been erased since this job began, so its error, which could quote one, is gone; send the request again"}
	}
	j.reply.Store(&answer)
	j.erased.Store(true)
}
