package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// JVMFlags suit a short life on few cores.
const JVMFlags = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"

// Jars installs Maven artifacts, given as group:name:version[:classifier], with
// all that they depend on, and returns their paths.
func Jars(t testing.TB, name string, artifacts ...string) []string {
	t.Helper()
	pom := "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>jars</artifactId><version>1</version><dependencies>"
	for _, artifact := range artifacts {
		parts := strings.Split(artifact+":", ":")
		pom += fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version><classifier>%s</classifier></dependency>",
			parts[0], parts[1], parts[2], parts[3])
	}
	return JarsOf(t, name, pom+"</dependencies></project>")
}

// JarsOf installs all that a Maven project depends on, and returns the paths.
func JarsOf(t testing.TB, name, pom string) []string {
	t.Helper()
	dir := Install(t, "jars-"+name, pom, func(dir string) {
		Check(t, os.MkdirAll(dir, 0o755))
		Check(t, os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom), 0o644))
		mvn := exec.Command(Program(t, "mvn"), "--batch-mode", "--quiet", "-DoutputDirectory=.",
			"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies")
		mvn.Dir, mvn.Env = dir, append(os.Environ(), "MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+JVMFlags)
		Run(t, mvn)
	})
	paths, err := filepath.Glob(filepath.Join(dir, "*.jar"))
	Check(t, err)
	return paths
}

// ClassPath joins jars for java's -cp.
func ClassPath(jars []string) string { return strings.Join(jars, string(os.PathListSeparator)) }

// Java25 returns the `java` of a JDK 25: the system's, or else conda-forge's.
func Java25(t testing.TB) string {
	t.Helper()
	compilers, err := filepath.Glob("/usr/lib/jvm/*-25-*/bin/javac")
	Check(t, err)
	if len(compilers) > 0 {
		return filepath.Join(filepath.Dir(compilers[0]), "java")
	}
	return fromConda(t, "openjdk=25", "java")
}
