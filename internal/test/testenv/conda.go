package testenv

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Conda returns the path of a program: the one on PATH, or else the one in the
// conda-forge package pkg, which may carry a version ("cosign=3").
func Conda(t testing.TB, pkg, binary string) string {
	t.Helper()
	if path, err := exec.LookPath(binary); err == nil {
		return path
	}
	return fromConda(t, pkg, binary)
}

func fromConda(t testing.TB, pkg, binary string) string {
	t.Helper()
	dir := Install(t, "conda-"+binary+"-"+fingerprint(pkg), pkg, func(dir string) {
		micromamba, err := exec.LookPath("micromamba")
		if err != nil {
			Missing(t, "micromamba, which would install "+pkg+", is not on PATH")
		}
		Run(t, exec.Command(micromamba, "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", pkg))
	})
	path := filepath.Join(dir, "bin", binary)
	if !exists(path) {
		t.Fatalf("the conda-forge package %s has no program %s", pkg, binary)
	}
	return path
}
