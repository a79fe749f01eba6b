"""Write, audit and publish one file of orders.

ORDERS_FILE=/data/orders.csv dagster job execute -f dagster_job.py -j load_orders
"""

import os
import subprocess

import dagster as dg

from wapgate.dagster import WapgateResource, build_wapgate_checks


def branch_of(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> str:
    return f"dagster/{context.run.root_run_id or context.run.run_id}"


@dg.asset
def staged_orders(context: dg.AssetExecutionContext, wapgate: WapgateResource) -> None:
    branch = branch_of(context)
    wapgate.client().create_branch(branch, tables=["sales.orders"], exist_ok=True)
    # Any engine that writes an Iceberg branch can stand here.
    command = ["wapgate", "import", os.environ["ORDERS_FILE"], "--table", "sales.orders", "--branch", branch]
    subprocess.run(command, check=True)


@dg.asset(deps=[staged_orders])
def orders(context: dg.AssetExecutionContext, wapgate: WapgateResource) -> None:
    report = wapgate.client().publish(branch_of(context), rebase=True)
    context.add_output_metadata({"block": report.block, "digest": report.digest})


defs = dg.Definitions(
    assets=[staged_orders, orders],
    asset_checks=[build_wapgate_checks(staged_orders, branch=branch_of, expect_tables=["sales.orders"])],
    jobs=[dg.define_asset_job("load_orders", executor_def=dg.in_process_executor)],
    resources={"wapgate": WapgateResource(url=dg.EnvVar("WAPGATE_URL"), token=dg.EnvVar("WAPGATE_TOKEN"))},
)
