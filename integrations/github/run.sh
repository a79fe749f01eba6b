#!/usr/bin/env bash
# The step behind action.yml: one run of wapgate, every report, and the outputs.
set -euo pipefail

if [[ $INPUT_COMMAND != eval && $INPUT_COMMAND != publish ]]; then
	echo "::error::The input 'command' must be eval or publish."
	exit 2
fi

reports=$(mktemp -d "$RUNNER_TEMP/wapgate.XXXXXX")
formats=(json:report.json markdown:report.md junit:report.xml sarif:report.sarif)
args=("$INPUT_COMMAND")
for format in "${formats[@]}"; do
	args+=(--output "${format%:*}=$reports/${format#*:}")
done
[[ -z $INPUT_CONFIG ]] || args+=(--config "$INPUT_CONFIG")
while IFS= read -r arg; do
	[[ -z $arg ]] || args+=("$arg")
done <<<"$INPUT_ARGS"

# The report quotes cells, which the runner must not take for workflow commands.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
code=0
CLICOLOR_FORCE=1 "${INPUT_BINARY:-$RUNNER_TEMP/wapgate}" "${args[@]}" -- "$INPUT_BRANCH" 2>&1 || code=$?
echo "::$resume::"

verdicts=(pass blocked error needs_approval conflict unsettled)
verdict=${verdicts[code]:-error}
{
	echo "verdict=$verdict"
	echo "exit-code=$code"
	for format in "${formats[@]}"; do
		[[ ! -s $reports/${format#*:} ]] || echo "${format%:*}=$reports/${format#*:}"
	done
} >>"$GITHUB_OUTPUT"

if [[ -s $reports/report.md ]]; then
	cat "$reports/report.md"
else
	printf '## ⛔ wapgate: %s\n\nIt exited %d with no report. The log of this step gives the cause.\n' "$verdict" "$code"
fi >>"$GITHUB_STEP_SUMMARY"

if [[ $verdict == needs_approval && $INPUT_COMMAND == eval && $INPUT_FAIL_ON_APPROVAL == false ]]; then
	exit 0
fi
exit "$code"
