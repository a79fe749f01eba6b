package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report/format"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE... --table T --branch B",
		Short: "Write CSV, TSV, JSON Lines or Parquet files to a branch",
		Long: `Write CSV, TSV, JSON Lines or Parquet files to a branch, as one commit. A FILE is
a path, a folder, a glob, an s3:// URL or - for standard input, and may be
compressed. All files land or none does, and a file that the table has had
before is skipped. Restricted columns become tokens under $WAPGATE_MASK_KEY.

The encoding, delimiter, header, decimal mark and date order are detected. If a
file is ambiguous, the error names the flag that settles it.`,
		Example: `  wapgate import sales/ --table sales.orders --branch load --create --partition-by 'day(ordered_at)'
  wapgate import 's3://drop/orders/2026-03-*.csv.gz' --table sales.orders --branch etl/2026-03
  wapgate import fix.csv --table sales.orders --branch fix --mode overwrite --where "ordered_at::DATE = '2026-03-01'"`,
	}
	opts := engine.ImportOptions{Stdin: a.stdin, Types: map[string]string{}}
	mode := &choice{"append", []string{"append", "overwrite"}}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.Table, "table", "", "the `TABLE` to write to, such as sales.orders")
	flags.StringVar(&opts.Branch, "branch", "", "the `BRANCH` to write to, created if it is missing (default: $WAPGATE_BRANCH)")
	flags.Var(mode, "mode", "add to the table's rows, or replace them")
	flags.StringVar(&opts.Where, "where", "", "with --mode overwrite, replace only the rows that match this `SQL`")
	flags.BoolVar(&opts.Create, "create", false, "create the table if it is missing, with types inferred from the files")
	flags.StringArrayVar(&opts.PartitionBy, "partition-by", nil, "with --create, partition by `TERMS` such as 'day(ordered_at), country'")
	flags.Func("type", "set a new column's type, as `COLUMN=TYPE`; may be repeated", func(pin string) error {
		at := strings.LastIndexByte(pin, '=')
		if at <= 0 {
			return errors.New("expected COLUMN=TYPE, such as 'price=decimal(9,2)'")
		}
		opts.Types[pin[:at]] = pin[at+1:]
		return nil
	})
	flags.BoolVar(&opts.Force, "force", false, "import a file even if the table has had it before")
	flags.BoolVar(&opts.NoTokens, "no-tokens", false, "write restricted cells as they are; the audit then needs the author's lease")
	formatName := formatFlag(cmd)
	footer := readingFlags(flags, &opts.Reading)

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		opts.Overwrite = mode.value == "overwrite"
		opts.Branch = cmp.Or(opts.Branch, os.Getenv("WAPGATE_BRANCH"))
		if flags.Changed("skip-footer") {
			opts.Reading.SkipFooter = footer
		}
		switch {
		case len(files) == 0:
			return usageError(cmd, errors.New("missing FILE"))
		case opts.Table == "":
			return usageError(cmd, errors.New("missing --table"))
		case opts.Branch == "":
			return usageError(cmd, errors.New("missing --branch"))
		case flags.Changed("where") && strings.TrimSpace(opts.Where) == "":
			// An unset shell variable must not widen the overwrite to the whole table.
			return usageError(cmd, errors.New("--where is empty; leave it out to replace every row"))
		}
		a.options.CreateCatalog = opts.Create
		return a.open(cmd.Context(), func(e *engine.Engine) error {
			done, err := e.Import(cmd.Context(), files, opts)
			if err != nil {
				return err
			}
			if *formatName == "text" {
				a.remarkOnImport(done)
			}
			return a.print(*formatName, done, importLines(done)...)
		})
	}
	return cmd
}

// readingFlags adds the flags that settle how files are read, and returns where --skip-footer goes.
func readingFlags(flags *pflag.FlagSet, r *engine.ImportReading) *int {
	flags.StringVar(&r.InputFormat, "input-format", "", "read the files as `csv|tsv|jsonl|parquet`")
	flags.StringVar(&r.Encoding, "encoding", "", "the text's `ENCODING`, such as windows-1251 or shift_jis")
	flags.StringVar(&r.Delimiter, "delimiter", "", "the `CHARACTER` between cells, or tab")
	flags.StringVar(&r.Quote, "quote", "", "how a quote inside a cell is written: `double|backslash|none`")
	flags.IntVar(&r.HeaderLine, "header-line", 0, "the header is line `N`")
	flags.StringSliceVar(&r.Columns, "columns", nil, "the column `NAMES` of a file with no header")
	flags.IntVar(&r.SkipRows, "skip-rows", 0, "drop `N` rows after the header")
	footer := flags.Int("skip-footer", 0, "drop `N` rows at the end")
	flags.BoolVar(&r.Ragged, "ragged", false, "let a row leave out empty cells at its end")
	flags.BoolVar(&r.Trim, "trim", false, "drop the spaces around text")
	flags.StringArrayVar(&r.Nulls, "null", nil, "a `WORD` that means no value, such as N/A; may be repeated")
	flags.StringArrayVar(&r.Strip, "strip", nil, "a `UNIT` to drop from numbers, such as $; may be repeated")
	flags.StringVar(&r.Decimal, "decimal", "", "the decimal `MARK`: . or ,")
	flags.BoolVar(&r.Round, "round", false, "let decimals and times lose the digits that their column can't hold")
	flags.StringVar(&r.DateOrder, "date-order", "", "how to read 03/04/11: `dmy|mdy|ymd`")
	flags.StringVar(&r.Epoch, "epoch", "", "what a number in a date column counts: `excel|excel1904|s|ms`")
	flags.StringVar(&r.Timezone, "timezone", "", "the `ZONE` of times with no offset (default: the config's)")
	return footer
}

// remarkOnImport says what was assumed or skipped.
func (a *app) remarkOnImport(done *engine.Imported) {
	for _, f := range done.Files {
		if f.Skipped != "" {
			a.remark("note: skipped %s: %s; pass --force to import it again", f.Name, f.Skipped)
		}
	}
	for _, text := range done.Notices {
		a.remark("note: %s", text)
	}
	for _, text := range done.Warnings {
		a.remark("warning: %s", text)
	}
}

func importLines(done *engine.Imported) (lines []string) {
	say := func(text string, args ...any) { lines = append(lines, fmt.Sprintf(text, args...)) }
	if done.Created {
		say("Created %s:", done.Table)
	} else if len(done.NewColumns) > 0 {
		say("Staged %s with the branch; main gets new columns at the publish:", format.Plural(int64(len(done.NewColumns)), "new column"))
	}
	width := 0
	for _, c := range done.NewColumns {
		width = max(width, len([]rune(c.Name)))
	}
	for _, c := range done.NewColumns {
		say("  %-*s  %s", width, c.Name, c.Type)
	}
	if len(done.Tokenized) > 0 {
		say("Stored as tokens: %s.", strings.Join(done.Tokenized, ", "))
	}
	if done.Snapshot == nil {
		return append(lines, "Nothing new to import into "+done.Table+".")
	}
	var files int64
	for _, f := range done.Files {
		if f.Skipped == "" {
			files++
		}
	}
	replacing := ""
	if done.RowsRemoved > 0 {
		replacing = ", in place of " + format.Plural(done.RowsRemoved, "row")
	}
	say("Imported %s from %s into %s on %s%s.", format.Plural(done.RowsAdded, "row"), format.Plural(files, "file"), done.Table, done.Branch, replacing)
	return append(lines, "Next: wapgate eval "+done.Branch)
}
