"""Runs wapgate on a lake, from each of its starts. It writes only to a folder of its own, so lakes outlive binaries."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import timing
from layout import BEFORE_SEAL, bytes_in, catalog_properties


@cache
def digest_of(binary: Path) -> str:
    digest = hashlib.sha256()
    with binary.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()[:12]


def copy_anew(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target)


class Auditor:
    """Has two projects: `unsealed`, which never publishes, and `sealed`, which has published main's last commit."""

    def __init__(self, binary: Path, lake: Path, name: str, rules: dict[str, Any]) -> None:
        self.binary, self.lake, self.rules = binary, lake, rules
        self.folder = lake / "audits" / binary.name / name
        self.cache = self.folder / "cache"

    def prepare(self, start: str) -> None:
        """Makes what a start needs, unless this binary has made it for these rules."""
        stamp, wanted = self.folder / "made-by", json.dumps([digest_of(self.binary), self.rules])
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(self.folder, ignore_errors=True)
            self._configure("unsealed", self.lake / "catalog.db")
            stamp.write_text(wanted)
        if start == "warm":
            self._once("warm", self._warm)
        elif start == "sealed":
            self._once("sealed", self._seal)

    def audit(self, branch: str, start: str, *flags: str, exit_code: int = 0) -> timing.Run:
        """Only a warm audit has a cache: the one that yesterday's branch left. No audit has seen this branch."""
        self._empty_cache()
        if start == "warm":
            copy_anew(self.folder / "warm-cache", self.cache)
        project = "sealed" if start == "sealed" else "unsealed"
        return self._run(project, "eval", branch, *flags, exit_code=exit_code)

    def publish(self, branch: str) -> timing.Run:
        self._empty_cache()
        with self._restoring(self.folder / "sealed"):
            return self._run("sealed", "publish", branch)

    def kept_bytes(self, start: str) -> int:
        """Returns the size of the baseline, or of the cache after the last audit."""
        return bytes_in(self.folder / "sealed" / ".wapgate" / "baseline" if start == "sealed" else self.cache)

    def _once(self, step: str, make: Callable[[], None]) -> None:
        done = self.folder / f"{step}-done"
        if not done.exists():
            print(f"Preparing {self.folder}, {step}", file=sys.stderr)
            make()
            done.touch()

    def _warm(self) -> None:
        self.audit("yesterday", "first")
        copy_anew(self.cache, self.folder / "warm-cache")

    def _seal(self) -> None:
        database = self.folder / "sealed" / "catalog.db"
        self._configure("sealed", database)
        shutil.copy(self.lake / BEFORE_SEAL, database)
        self._empty_cache()
        self._run("sealed", "publish", "seal")

    def _configure(self, project: str, database: Path) -> None:
        folder = self.folder / project
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        catalog = {"type": "sql", **catalog_properties(self.lake, database)}
        (folder / "wapgate.yaml").write_text(json.dumps({"catalog": catalog, **self.rules}, indent=1))

    def _empty_cache(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)
        self.cache.mkdir()

    @contextmanager
    def _restoring(self, project: Path) -> Iterator[None]:
        before = self.folder / "before"
        copy_anew(project, before)
        try:
            yield
        finally:
            copy_anew(before, project)

    def _run(self, project: str, *words: str, exit_code: int = 0) -> timing.Run:
        env = {"WAPGATE_CONFIG": str(self.folder / project / "wapgate.yaml"), "WAPGATE_CACHE": str(self.cache)}
        return timing.run([str(self.binary), *words, "--format", "json"], env, (exit_code,))
