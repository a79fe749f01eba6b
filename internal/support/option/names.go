package option

// The options that errors name, outside import.
var (
	Config      = Name{"Options.Config", "--config"}
	Actor       = Name{"Options.Actor", "--as"}
	MemoryLimit = Name{"Options.MemoryLimit", "--memory-limit"}

	ExpectTables = Name{"AuditOptions.ExpectTables", "--expect-table"}
	Explain      = Name{"AuditOptions.Explain", "--explain"}
	Unmask       = Name{"AuditOptions.Unmask", "--unmask"}

	InputGate = Name{"PolicyInput's argument gate", "--gate"}

	BacktestSnapshots = Name{"BacktestOptions.Snapshots", "--snapshots"}
	BacktestPeriods   = Name{"BacktestOptions.Periods", "--periods"}
	BacktestFaults    = Name{"BacktestOptions.Faults", "--faults"}

	Rebase    = Name{"PublishOptions.Rebase", "--rebase"}
	NonAtomic = Name{"PublishOptions.NonAtomic", "--non-atomic"}
	Erasure   = Name{"PublishOptions.Erasure", "--erasure"}
	Timeout   = Name{"PublishOptions.Timeout", "--timeout"}

	BranchReset = Name{"BranchOptions.Reset", "--reset"}
	RunReset    = Name{"RunOptions.Reset", "--reset"}
	RunResume   = Name{"RunOptions.Resume", "--resume"}

	DeleteExpired   = Name{"DeleteOptions.Expired", "--expired"}
	DeletePublished = Name{"DeleteOptions.Published", "--published"}
	DeleteOlderThan = Name{"DeleteOptions.OlderThan", "--older-than"}
	DeleteForce     = Name{"DeleteOptions.Force", "--force"}

	ApproveReason = Name{"ApproveOptions.Reason", "--reason"}
	AllowRebase   = Name{"ApproveOptions.AllowRebase", "--allow-rebase"}
	WaiveFinding  = Name{"WaiveOptions.Finding", "--finding"}
	WaiveReason   = Name{"WaiveOptions.Reason", "--reason"}
	WaiveFor      = Name{"WaiveOptions.For", "--for"}
	LeaseTo       = Name{"LeaseOptions.To", "--to"}
	LeaseTag      = Name{"LeaseOptions.Tag", "--tag"}
	LeaseFor      = Name{"LeaseOptions.For", "--for"}
	AdoptTables   = Name{"AdoptOptions.Tables", "--table"}

	InitURI     = Name{`InitOptions.Catalog["uri"]`, "--uri"}
	InitCatalog = Name{`InitOptions.Catalog["name"]`, "--catalog"}
	InitTables  = Name{"InitOptions.Tables", "--table"}
	InitForce   = Name{"InitOptions.Force", "--force"}
	InitDryRun  = Name{"InitOptions.DryRun", "--print"}
)
