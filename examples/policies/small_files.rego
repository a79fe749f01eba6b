# METADATA
# title: No flood of small files
# description: Reads only what the manifests say, so it opens no data file.
# custom:
#   params:
#     max_files: 100
#     min_mean_bytes: 8388608
package wapgate.gates.small_files

warn contains finding if {
	some table in input.tables
	table.files_added > input.params.max_files
	table.bytes_added < table.files_added * input.params.min_mean_bytes

	kibibytes := round((table.bytes_added / table.files_added) / 1024)
	finding := {
		"rule": "small_files",
		"table": table.name,
		"magnitude": table.files_added,
		"message": sprintf("%s gains %d files of %d KiB on average.", [table.name, table.files_added, kibibytes]),
		"next": "Compact the branch, or write with fewer tasks.",
	}
}
