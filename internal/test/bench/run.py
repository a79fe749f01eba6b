"""Benchmarks wapgate beside its peers, and prints Markdown. `make bench` runs it; see docs/performance.md."""

import argparse
import json
import multiprocessing
import re
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import answers
import layout
import rebuild
import results
import sums
import tables
import timing
from auditor import Auditor, digest_of
from cases import CASES, COMPARISONS, SMALL_FILES, STARTS, Case
from results import Result
from workloads import WORKLOADS

QUIET = {"SODA_CORE_TELEMETRY_ENABLED": "false", "GX_ANALYTICS_ENABLED": "false", "SPARK_LOCAL_IP": "127.0.0.1"}


def build(lake: Path, builder: str, *settings: float) -> None:
    import lakes

    getattr(lakes, builder)(lake, *settings)
    (lake / "built").write_text(layout.VERSION)


def built(lake: Path, builder: str, *settings: float) -> Path:
    """Builds a lake once, in a process of its own: a child's peak memory starts from its parent's."""
    stamp = lake / "built"
    if not stamp.exists() or stamp.read_text() != layout.VERSION:
        print(f"Building {lake}", file=sys.stderr)
        process = multiprocessing.Process(target=build, args=(lake, builder, *settings))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"could not build {lake}")
    return lake


def run_peer(name: str, lake: Path, branch: str, argument: str) -> timing.Run:
    script = Path(__file__).with_name(f"peer_{name}.py")
    return timing.run([sys.executable, str(script), str(lake), branch, argument], QUIET)


def require_agreement(name: str, answer: answers.Answer, other_name: str, other: answers.Answer) -> None:
    if differences := answer.differences(other):
        sys.exit("\n  ".join([f"'{name}' disagrees with '{other_name}':", *differences[:20]]))


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.began = datetime.now().astimezone().isoformat(timespec="seconds")
        self.path = args.results or args.dir / f"results-{args.scale:g}.json"
        self.results = results.load(self.path)

    def files(self, case: Case) -> int:
        return max(1, round(SMALL_FILES[case.workload][1] * self.args.scale / 10))

    def lake(self, case: Case) -> Path:
        if case.workload in SMALL_FILES:
            shape = SMALL_FILES[case.workload][0], self.files(case)
            return built(self.args.dir / "small-{}-{}".format(*shape), "small_tables", *shape)
        # A change is 0.1% of its table, but the tenth gets the same change as the full table.
        scale = float(f"{self.args.scale / {'full': 1, 'third': 3, 'tenth': 10}[case.size]:.3g}")
        change = (self.args.scale if case.size == "tenth" else scale) / 1000
        return built(self.args.dir / f"tpch-{scale:g}-{change:g}", "tpch", scale, change)

    def auditor(self, case: Case) -> Auditor:
        return Auditor(self.args.wapgate, self.lake(case), case.workload, WORKLOADS[case.workload].rules)

    def prepare(self, case: Case) -> None:
        """Does all that a case needs and that isn't timed. What it makes is kept for later runs."""
        if case.tool == "version":
            return
        lake = self.lake(case)
        if case.tool in STARTS:
            self.auditor(case).prepare(STARTS[case.tool])
        elif case.tool == "careful" and not (lake / layout.KEPT).exists():
            run_peer("careful", lake, "main", "keep")

    def measure(self, case: Case, result: Result) -> None:
        """Runs a case once more. Only the figures of the run are kept, and not its output, which can be large."""
        if case.tool == "version":
            run = timing.run([str(self.args.wapgate), "--version"], {})
        elif case.tool in STARTS:
            run = self.run_wapgate(case, result)
        else:
            run = run_peer(case.tool, self.lake(case), case.branch, WORKLOADS[case.workload].argument)
            # The floor knows nothing of main, and so has no answer.
            result.answer = None if case.tool == "floor" else answers.of_peer(run.output)
        result.runs.append(replace(run, output=""))

    def run_wapgate(self, case: Case, result: Result) -> timing.Run:
        auditor, workload, start = self.auditor(case), WORKLOADS[case.workload], STARTS[case.tool]
        if case.tool == "publish":
            run = auditor.publish(case.branch)
        else:
            run = auditor.audit(case.branch, start, *(["--memory-limit=200MB"] if case.tool == "capped" else []))
        report = json.loads(run.output)
        result.binary, result.answer = digest_of(self.args.wapgate), workload.answer(report)
        result.full_scans = [scan["measure"] for scan in report["scan"].get("full_scans", [])]
        if case.workload in SMALL_FILES:
            total = 10 * self.files(case)
            expected = answers.Answer({name: [total, total + 10] for name in workload.rules["kpis"]})
            require_agreement(case.name, result.answer, "the rows that were written", expected)
        else:
            result.kept_bytes = auditor.kept_bytes(start)
            result.table_bytes = sum(
                layout.bytes_in(layout.data_folder(auditor.lake, table, "load")) for table in workload.tables
            )
        return run

    def compare(self, cases: list[Case]) -> None:
        """Runs the cases in turns. Each drops out once it has had its runs or its seconds."""
        found = {case: Result(self.began) for case in cases}
        for case in cases:
            self.results.pop(case.name, None)
        for _ in range(self.args.runs):
            for case, result in found.items():
                if result.runs and sum(run.seconds for run in result.runs) >= self.args.seconds:
                    continue
                self.measure(case, result)
                self.check(case, result)
                self.results[case.name] = result
        results.save(self.path, self.results)
        for case, result in found.items():
            print(timing.row(case.name, result.runs), file=sys.stderr)

    def check(self, case: Case, result: Result) -> None:
        """Exits unless an answer is that of every other tool that was asked the same, in this run or a saved one."""
        for other in CASES:
            known = self.results.get(other.name)
            if other.question == case.question and result.answer and known and known.answer:
                require_agreement(case.name, result.answer, other.name, known.answer)

    def confirm_faults(self, cases: list[Case]) -> None:
        """A tool that skipped its checks would be fast, so each must find the same faults on a bad branch."""
        tools = {case.tool for case in cases if case.workload == "sums"}
        if not tools:
            return
        ours = Case("sums", "faulty", "first", "tenth")
        self.prepare(ours)
        report = json.loads(self.auditor(ours).audit(ours.branch, "first", exit_code=1).output)
        expected = replace(sums.wapgate_answer(report), failing=sums.FAULTS)
        require_agreement(ours.name, sums.wapgate_answer(report), "the faults that were written", expected)
        for tool in sorted(tools - {*STARTS, "floor"}):
            peer, result = replace(ours, tool=tool), Result(self.began)
            self.prepare(peer)
            self.measure(peer, result)
            require_agreement(peer.name, result.answer or answers.Answer(), ours.name, expected)

    def confirm_changed_rows(self, cases: list[Case]) -> None:
        """A report doesn't split its removed rows into changed and deleted ones, but a routine's limits do.

        If the audit passes with DuckDB's two counts as the limits, and has their sum, then it has both counts.
        """
        if not any(case.workload == "totals" for case in cases):
            return
        peer = Case("totals", "rebuild", "careful", "tenth")
        self.prepare(peer)
        output = run_peer(peer.tool, self.lake(peer), peer.branch, WORKLOADS[peer.workload].argument).output
        counts = json.loads(output.splitlines()[0])
        rules = rebuild.wapgate_rules(counts["changed"], counts["removed"])
        auditor = Auditor(self.args.wapgate, self.lake(peer), "exact limits", rules)
        auditor.prepare("first")
        answer = rebuild.wapgate_answer(json.loads(auditor.audit(peer.branch, "first").output))
        require_agreement(replace(peer, tool="first").name, answer, peer.name, answers.of_peer(output))

    def run(self, cases: list[Case]) -> None:
        for case in cases:
            self.prepare(case)
        if self.args.prepare:
            return
        self.confirm_faults(cases)
        self.confirm_changed_rows(cases)
        try:
            for comparison in COMPARISONS:
                self.compare([case for case in comparison if case in cases])
        finally:
            print(tables.render(results.load(self.path)))
            print(f"The results are in {self.path}", file=sys.stderr)


def absolute(path: str) -> Path:
    return Path(path).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wapgate", required=True, type=absolute, help="the binary")
    parser.add_argument("--dir", required=True, type=absolute, help="where lakes and jars are kept")
    parser.add_argument("--scale", type=float, default=10, help="TPC-H's scale factor; the small files follow it")
    parser.add_argument("--runs", type=int, default=7, help="the most runs of a case")
    parser.add_argument("--seconds", type=float, default=20, help="a case that has taken this long gets no more runs")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for the names of the cases to run")
    parser.add_argument("--skip", type=re.compile, default="^$", help="a pattern for those to leave out")
    parser.add_argument("--results", type=absolute, help="the JSON file (default: results-SCALE.json in --dir)")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--list", action="store_true", help="print the names of the cases")
    action.add_argument("--prepare", action="store_true", help="make the lakes, caches and baselines, and time nothing")
    action.add_argument("--report", action="store_true", help="print the saved results")
    args = parser.parse_args()

    cases = [case for case in CASES if args.only.search(case.name) and not args.skip.search(case.name)]
    if not cases:
        parser.error("--only and --skip leave no case; --list prints their names")
    if args.runs < 1 or args.scale < 0.2:
        parser.error("--runs must be at least 1, and --scale at least 0.2")
    if args.list:
        print("\n".join(case.name for case in cases))
    elif args.report:
        print(tables.render(Bench(args).results))
    else:
        Bench(args).run(cases)


if __name__ == "__main__":
    main()
