package wapgate.gates.small_files_test

import data.wapgate.gates.small_files

adding(files, bytes) := {
	"params": {"max_files": 10, "min_mean_bytes": 4096},
	"tables": {"a.b": {"name": "a.b", "files_added": files, "bytes_added": bytes}},
}

test_a_few_small_files_pass if {
	count(small_files.warn) == 0 with input as adding(10, 10)
}

test_many_large_files_pass if {
	count(small_files.warn) == 0 with input as adding(20, 81920)
}

test_many_small_files_warn if {
	some finding in small_files.warn with input as adding(20, 40960)
	finding.message == "a.b gains 20 files of 2 KiB on average."
}
