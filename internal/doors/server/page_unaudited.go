package server

// showUnaudited says why a branch has no report.
func (s *generation) showUnaudited(v visit, p *problem, branch string) {
	switch p.code {
	case "cannot_evaluate", "timeout", "conflict":
		s.show(v.w, p.status, v.frame.Unaudited(branch, s.secrets.Replace(p.message), p.code == "conflict"))
	default:
		s.showProblem(v, p, branch)
	}
}
