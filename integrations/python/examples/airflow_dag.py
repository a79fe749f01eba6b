"""Write, audit and publish one file of orders.

airflow dags test orders --conf '{"branch": "etl/2026-01-05", "file": "/data/orders.csv"}'
"""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

from wapgate.airflow import (
    WapgateApprovalSensor,
    WapgateAuditOperator,
    WapgateCreateBranchOperator,
    WapgatePublishOperator,
)

BRANCH = "{{ params.branch }}"

with DAG("orders", schedule=None, params={"branch": "etl/today", "file": "orders.csv"}):
    create = WapgateCreateBranchOperator(task_id="create", branch=BRANCH, tables=["sales.orders"])
    # Any engine that writes an Iceberg branch can stand here.
    write = BashOperator(
        task_id="write",
        bash_command='wapgate import "$FILE" --table sales.orders --branch "$BRANCH"',
        env={"FILE": "{{ params.file }}", "BRANCH": BRANCH},
        append_env=True,
    )
    audit = WapgateAuditOperator(task_id="audit", branch=BRANCH, expect_tables=["sales.orders"], allow_pending=True)
    approval = WapgateApprovalSensor(task_id="approval", branch=BRANCH, poke_interval=10, timeout=24 * 3600)
    publish = WapgatePublishOperator(task_id="publish", branch=BRANCH, rebase=True)

    create >> write >> audit >> approval >> publish
