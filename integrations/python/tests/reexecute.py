"""Re-executes the example job's last run from its failure, as the button in Dagster's page does."""

import dagster as dg
from dagster_job import defs


def load_orders() -> dg.JobDefinition:
    return defs.resolve_job_def("load_orders")


if __name__ == "__main__":
    instance = dg.DagsterInstance.get()
    options = dg.ReexecutionOptions.from_failure(instance.get_runs(limit=1)[0].run_id, instance)
    dg.execute_job(dg.reconstructable(load_orders), instance, reexecution_options=options, raise_on_error=True)
