"""Keeps each case's last result in a JSON file, so that the benchmark can be run in parts."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import timing
from answers import Answer


@dataclass
class Result:
    # When the run that measured this began.
    measured: str
    runs: list[timing.Run] = field(default_factory=list)
    answer: Answer | None = None
    # The rest are wapgate's alone.
    binary: str = ""
    full_scans: list[str] = field(default_factory=list)
    kept_bytes: int = 0
    table_bytes: int = 0

    @property
    def seconds(self) -> float:
        return timing.median(self.runs)

    @property
    def peak_bytes(self) -> int:
        return max(run.peak_bytes for run in self.runs)


def load(path: Path) -> dict[str, Result]:
    results = {}
    for name, saved in (json.loads(path.read_text()) if path.exists() else {}).items():
        runs = [timing.Run(**run) for run in saved.pop("runs")]
        answer = saved.pop("answer")
        results[name] = Result(**saved, runs=runs, answer=answer and Answer(**answer))
    return results


def save(path: Path, results: dict[str, Result]) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps({name: asdict(result) for name, result in results.items()}, indent=1))
    draft.replace(path)
