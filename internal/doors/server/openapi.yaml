openapi: 3.1.0
info:
  title: wapgate
  version: "1"
  description: |
    Audit, approve and publish Apache Iceberg branches. Snapshot ids and KPI
    figures are strings, since JSON readers lose 64-bit integers and decimals.
    A request may hold no unknown field; a reply may gain fields.
servers:
  - url: /
security:
  - bearer: []
paths:
  /healthz:
    get:
      operationId: health
      summary: Say that the server is up
      security: []
      responses:
        "200":
          description: It takes requests.
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {const: ok}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/hooks/pre-merge:
    post:
      operationId: preMerge
      summary: Audit a branch, answering 200 only for a pass
      description: It never answers 202, so a caller may check the status alone. It sends cards, and records a refusal once a day.
      requestBody: {$ref: "#/components/requestBodies/Audit"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "422": {$ref: "#/components/responses/Blocked"}
        "428": {$ref: "#/components/responses/NeedsApproval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/audits:
    post:
      operationId: audit
      summary: Audit a branch, answering 200 for any verdict
      parameters:
        - $ref: "#/components/parameters/Prefer"
      requestBody: {$ref: "#/components/requestBodies/Audit"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "202": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}:
    get:
      operationId: job
      summary: Poll an audit, a publish or a rollback
      parameters:
        - {name: id, in: path, required: true, schema: {type: string, minLength: 1}}
        - name: wait
          in: query
          description: Seconds to wait for the job to finish.
          schema: {type: integer, minimum: 0, maximum: 60, default: 0}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/inbox:
    get:
      operationId: inbox
      summary: List the branches with their verdicts, those that wait for the caller first
      description: |
        It never waits for an audit. Asking starts those that are missing, so ask again until `checking` is 0.
        To gate a publish, use the hook: a verdict here is for reading.
      parameters:
        - {name: q, in: query, description: "Words that must all be in the name, the changed tables or the authors.", schema: {type: string, maxLength: 255}}
        - {name: page, in: query, description: A page has 25 branches. One past the last is 404., schema: {type: integer, minimum: 1, maximum: 1000000, default: 1}}
      responses:
        "200":
          description: One page. The counts are of all the branches that the search finds.
          content:
            application/json:
              schema:
                type: object
                required: [branches, page, pages, total, waiting_for_you, need_approval, checking, time]
                properties:
                  branches: {type: array, maxItems: 25, items: {$ref: "#/components/schemas/InboxBranch"}}
                  page: {type: integer}
                  pages: {type: integer}
                  total: {type: integer}
                  waiting_for_you: {type: integer}
                  need_approval: {type: integer}
                  checking: {type: integer, description: Branches whose verdict is not current.}
                  signer: {type: string, description: "The caller's name under `people`, if it has one."}
                  time: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Error"}
  /v1/branches:
    get:
      operationId: listBranches
      summary: List the branches
      responses:
        "200":
          description: The branches, by name.
          content:
            application/json:
              schema:
                type: object
                required: [branches]
                properties:
                  branches: {type: array, items: {$ref: "#/components/schemas/Branch"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createBranch
      summary: Create a branch on every governed table, or on some
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [branch]
              properties:
                branch: {$ref: "#/components/schemas/BranchName"}
                from: {type: string, description: "A branch, a tag or a snapshot id. The default is main."}
                tables: {type: array, items: {type: string}, description: "The only tables to create it on. If other tables have the branch, these join it. One that is missing or not governed is 404 no_such_table."}
      responses:
        "201":
          description: The new branch. The caller is its author.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Branch"}
        default: {$ref: "#/components/responses/Error"}
  /v1/receipts:
    post:
      operationId: receipt
      summary: Audit a branch, and give a receipt with which that audit can be signed or published after main has moved
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [branch]
              properties:
                branch: {$ref: "#/components/schemas/BranchName"}
      responses:
        "200":
          description: The report, whatever its verdict, with its receipt.
          content:
            application/json:
              schema:
                type: object
                required: [report, receipt, choices]
                properties:
                  report: {$ref: "#/components/schemas/Report"}
                  receipt: {$ref: "#/components/schemas/Receipt"}
                  choices:
                    type: object
                    description: Whether each person's approval or rejection would have any effect, by name.
                    additionalProperties:
                      type: object
                      required: [situation, approve, reject]
                      properties:
                        situation: {enum: [unchanged, author, rejected, other_role, awaited, approved_with_rebase, approved, denied, free]}
                        approve: {type: boolean}
                        reject: {type: boolean}
        default: {$ref: "#/components/responses/Error"}
  /v1/diff:
    get:
      operationId: diff
      summary: Give a page of the rows that a branch deletes, changes and adds
      description: It is what `wapgate diff --format json` prints, but no lease unmasks a cell. An agent is refused. A conflicting branch that is older than an erasure, or a rollback that an erasure forbids, is 409 conflict.
      parameters:
        - {name: branch, in: query, required: true, schema: {$ref: "#/components/schemas/BranchName"}}
        - {name: table, in: query, description: Only this table., schema: {type: string, maxLength: 1024}}
        - {name: kind, in: query, description: Only such rows., schema: {enum: [deleted, changed, added]}}
        - {name: limit, in: query, description: How many rows of each kind., schema: {type: integer, minimum: 0, maximum: 1000, default: 20}}
        - {name: offset, in: query, description: How many to pass over first., schema: {type: integer, minimum: 0, maximum: 2147483647, default: 0}}
        - {name: version, in: query, description: That of an earlier page. If the rows have changed since then the answer is 409 diff_changed., schema: {type: string, maxLength: 64}}
        - {name: preview, in: query, description: Answer at once. A table whose long comparison is still running is then uncounted., schema: {type: boolean, default: false}}
      responses:
        "200":
          description: The counts, and the page's rows. An offset past the last row is 404 no_such_page, and a table that the branch leaves alone is 404 no_such_table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Diff"}
        default: {$ref: "#/components/responses/Error"}
  /changes.csv:
    get:
      operationId: downloadChanges
      summary: Download all the rows that a branch deletes, changes and adds in one table, masked
      description: If it fails part of the way, the last line starts with `error` and the connection is broken off.
      parameters:
        - {name: branch, in: query, required: true, schema: {$ref: "#/components/schemas/BranchName"}}
        - {name: table, in: query, description: It is needed if the branch changes several., schema: {type: string, maxLength: 1024}}
        - {name: kind, in: query, description: Only such rows., schema: {enum: [deleted, changed, added]}}
        - {name: version, in: query, description: As for /v1/diff., schema: {type: string, maxLength: 64}}
      responses:
        "200":
          description: What `wapgate diff --format csv` writes.
          content:
            text/csv: {schema: {type: string}}
        default:
          description: A page that says what went wrong.
          content:
            text/html: {schema: {type: string}}
            application/json: {schema: {$ref: "#/components/schemas/Error"}}
  /v1/approvals/prepare:
    post:
      operationId: prepareApproval
      summary: Audit a branch and give the statement to sign
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [branch, digest]
              properties:
                branch: {$ref: "#/components/schemas/BranchName"}
                digest: {$ref: "#/components/schemas/Digest"}
                receipt: {$ref: "#/components/schemas/Receipt"}
                reject: {type: boolean}
                reason: {type: string, maxLength: 1000}
                allow_rebase: {type: boolean}
      responses:
        "200":
          description: An in-toto statement, to be signed in DSSE's encoding.
          content:
            application/json:
              schema:
                type: object
                required: [statement]
                properties:
                  statement: {type: string, contentEncoding: base64}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals:
    post:
      operationId: approve
      summary: Store a signed approval or rejection
      description: Give a statement and its signature, or a Sigstore bundle. The key, not the login, says who signed.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [branch]
              oneOf: [{required: [statement, signature]}, {required: [bundle]}]
              properties:
                branch: {$ref: "#/components/schemas/BranchName"}
                statement: {type: string, format: byte}
                signature: {type: string, format: byte, description: "ECDSA in ASN.1, or r and s side by side."}
                bundle: {type: object}
      responses:
        "201":
          description: The stored approval.
          content:
            application/json:
              schema:
                type: object
                required: [id, signer]
                properties:
                  id: {type: string}
                  signer: {type: string}
                  counts: {type: boolean}
                  why: {type: string}
                  repeats: {type: boolean, description: "It is valid, and counts once its signer's earlier approval no longer does."}
        default: {$ref: "#/components/responses/Error"}
  /v1/publish:
    post:
      operationId: publish
      summary: Audit a branch and, if every gate allows it, publish it
      parameters:
        - $ref: "#/components/parameters/Prefer"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [branch]
              properties:
                branch: {$ref: "#/components/schemas/BranchName"}
                digest: {$ref: "#/components/schemas/Digest"}
                receipt: {$ref: "#/components/schemas/Receipt"}
                expect_tables: {$ref: "#/components/schemas/ExpectTables"}
                rebase: {type: boolean}
                approval_id: {type: string, description: "A person's approval of this audit. An agent must give one."}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "202": {$ref: "#/components/responses/Job"}
        "422": {$ref: "#/components/responses/Blocked"}
        "428": {$ref: "#/components/responses/NeedsApproval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rollback:
    post:
      operationId: rollback
      summary: Prepare the branch rollback/BLOCK, and publish it once the gates allow
      parameters:
        - $ref: "#/components/parameters/Prefer"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [block]
              properties:
                block: {type: integer, format: int64, minimum: 1}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "202": {$ref: "#/components/responses/Job"}
        "422": {$ref: "#/components/responses/Blocked"}
        "428": {$ref: "#/components/responses/NeedsApproval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/blocks/{number}:
    get:
      operationId: block
      summary: Read one block, with its stored report and what has become of it
      parameters:
        - $ref: "#/components/parameters/BlockNumber"
      responses:
        "200":
          description: The block. A stored report that doesn't match it is an error, 424 report_altered.
          content:
            application/json:
              schema:
                type: object
                required: [block, report]
                properties:
                  block: {$ref: "#/components/schemas/Block"}
                  report:
                    description: After an erasure, the kept record. Null if there is neither, or if it names a column of restricted_since.
                    oneOf: [{$ref: "#/components/schemas/Report"}, {type: "null"}]
                  restricted_since:
                    description: Columns that became restricted after the report was stored. The report then has no sample rows.
                    type: array
                    items: {type: string}
                  undone_by: {$ref: "#/components/schemas/Undoings"}
                  rollback: {$ref: "#/components/schemas/Block", description: The block by which it stands undone.}
                  previous: {type: integer}
                  next: {type: integer}
                  undo: {$ref: "#/components/schemas/RollbackPlan", description: A plan that does not look for later commits in the way.}
        default: {$ref: "#/components/responses/Error"}
  /v1/blocks/{number}/undo:
    get:
      operationId: rollbackPlan
      summary: Say whether a block can be rolled back on today's main, and write nothing
      parameters:
        - $ref: "#/components/parameters/BlockNumber"
      responses:
        "200":
          description: The plan.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RollbackPlan"}
        default: {$ref: "#/components/responses/Error"}
  /v1/ledger:
    get:
      operationId: ledger
      summary: List the ledger's blocks, a page at a time
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: table, in: query, description: Only the blocks that changed or adopted this table., schema: {type: string, maxLength: 1000}}
        - {name: branch, in: query, description: Only the blocks of this branch., schema: {type: string, maxLength: 1000}}
        - {name: person, in: query, description: "Only the blocks with this actor, author or signer.", schema: {type: string, maxLength: 1000}}
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
        - $ref: "#/components/parameters/BeforeBlock"
      responses:
        "200":
          description: The blocks, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [blocks]
                properties:
                  blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
                  undone_by:
                    type: object
                    description: The rollbacks of those blocks that have any, by the blocks' numbers.
                    additionalProperties: {$ref: "#/components/schemas/Undoings"}
                  next: {type: string, description: The address of the next page. It is absent once the first block has been searched.}
                  next_before: {$ref: "#/components/schemas/NextBefore"}
                  stopped_early: {$ref: "#/components/schemas/StoppedEarly"}
        default: {$ref: "#/components/responses/Error"}
  /v1/ledger/refused:
    get:
      operationId: refused
      summary: List the publishes that were stopped, a page at a time
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: table, in: query, description: Only those that would have changed this table., schema: {type: string, maxLength: 1000}}
        - {name: branch, in: query, description: Only those of this branch., schema: {type: string, maxLength: 1000}}
        - {name: person, in: query, description: "Only those that this person asked for, wrote, rejected or was awaited by.", schema: {type: string, maxLength: 1000}}
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
        - name: before
          in: query
          description: Only those older than the record with this id. Take it from next_before.
          schema: {type: string, pattern: "^[0-9]{4}-[0-9]{2}-[0-9]{2}t[0-9]{6}[.][0-9]{6}-[0-9a-f]{16}$"}
      responses:
        "200":
          description: The records, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [refused]
                properties:
                  refused: {type: array, items: {$ref: "#/components/schemas/Refusal"}}
                  next: {type: string, description: The address of the next page. It is absent once all have been searched.}
                  next_before: {type: string}
                  stopped_early: {$ref: "#/components/schemas/StoppedEarly"}
                  unreadable:
                    type: array
                    description: Files of the same time that are damaged, foreign or of a later version, whatever the filter.
                    maxItems: 20
                    items:
                      type: object
                      required: [key, problem]
                      properties:
                        key: {type: string}
                        problem: {type: string}
                        newer: {type: boolean, description: It is of a later version.}
                  more_unreadable: {type: integer, description: How many more there are.}
        default: {$ref: "#/components/responses/Error"}
  /v1/kpis:
    get:
      operationId: kpis
      summary: Give each KPI's figure at each publish
      parameters:
        - {name: kpi, in: query, description: Only this KPI., schema: {type: string, maxLength: 1000, examples: [revenue]}}
        - {name: page, in: query, description: "Without kpi, which dozen of the KPIs.", schema: {type: integer, minimum: 1, maximum: 100000, default: 1}}
        - {name: limit, in: query, description: The most blocks for each KPI., schema: {type: integer, minimum: 1, maximum: 200, default: 30}}
        - {name: table, in: query, description: Only the figures at blocks that changed this table., schema: {type: string, maxLength: 1000}}
        - {name: branch, in: query, description: Only the figures at the blocks of this branch., schema: {type: string, maxLength: 1000}}
        - {name: person, in: query, description: "Only the figures at blocks with this actor, author or signer.", schema: {type: string, maxLength: 1000}}
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
        - $ref: "#/components/parameters/BeforeBlock"
      responses:
        "200":
          description: The KPIs of the config, and then those that only the ledger still names.
          content:
            application/json:
              schema:
                type: object
                required: [kpis]
                properties:
                  kpis: {type: array, items: {$ref: "#/components/schemas/KPIHistory"}}
                  next: {type: string, description: "The address of the next KPIs or, with kpi, of its older figures."}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "One of server.tokens, or an ID token of server.oidc."}
  parameters:
    Prefer:
      name: Prefer
      in: header
      description: With respond-async, the answer is 202 and a job to poll.
      schema: {type: string, examples: [respond-async]}
    Since:
      name: since
      in: query
      description: A date, a time or a duration ago. Dates, and times without an offset, are in UTC.
      schema: {type: string, maxLength: 1000, examples: ["2025-09-01", 7d]}
    Until:
      name: until
      in: query
      description: As since. The day, minute or second that it names is included.
      schema: {type: string, maxLength: 1000, examples: ["2099-09-30"]}
    BeforeBlock:
      name: before
      in: query
      description: Only the blocks with a lower number. Take it from next_before.
      schema: {type: integer, minimum: 1, maximum: 2147483647}
    BlockNumber:
      name: number
      in: path
      required: true
      schema: {type: integer, format: int64, minimum: 1, maximum: 999999999999, examples: [1]}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: A repeat joins the request that is running, or gets the reply of the one that succeeded.
      schema: {type: string, maxLength: 255}
  requestBodies:
    Audit:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [branch]
            properties:
              branch: {$ref: "#/components/schemas/BranchName"}
              expect_tables: {$ref: "#/components/schemas/ExpectTables"}
              notify: {type: boolean, description: "Send cards. The default is true for the hook, and false for /v1/audits."}
  responses:
    Report:
      description: The report. That of a publish that landed has its block.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Report"}
    Blocked:
      description: A gate denies the branch.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Report"}
    NeedsApproval:
      description: The branch waits for signatures.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Report"}
    Job:
      description: The job. Once it is done, status and result are what the request would have answered.
      content:
        application/json:
          schema:
            type: object
            required: [id, state]
            properties:
              id: {type: string}
              state: {enum: [queued, running, done]}
              status: {type: integer}
              result:
                anyOf: [{$ref: "#/components/schemas/Report"}, {$ref: "#/components/schemas/Error"}]
    Error:
      description: |
        400 bad_request; 401 unauthorized; 403 forbidden, refused, approval_required, cross_site or not_local;
        404 no_such_branch, no_such_block, no_such_table, no_such_kpi, no_such_page, no_such_job or not_found; 405 method_not_allowed;
        409 conflict, branch_moved, branch_exists or key_reused, and with a receipt main_moved, finding_grew or change_edited;
        413 too_large; 415 not_json;
        424 cannot_evaluate or timeout; 429 queue_full or rate_limited; 503 unsettled, cancelled, shutting_down or provider_down.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
  schemas:
    BranchName: {type: string, minLength: 1, maxLength: 255, examples: [etl/2011-11-14]}
    Digest:
      type: string
      pattern: "^sha256:[0-9a-f]{64}$"
      description: The audit that the caller saw. If the branch now audits differently, the answer is 409, unless a receipt covers the difference.
    Receipt:
      type: string
      description: |
        From /v1/receipts, and sent with its report's digest. That audit is then signed, or its change published, also after main has moved:
        a rejection always, and an approval with allow_rebase or a publish with rebase while no finding is new or over a tenth larger.
    ExpectTables: {type: array, items: {type: string}, description: The branch is blocked unless it changed these tables.}
    Figure: {type: [string, "null"], description: An exact decimal; null if there is none.}
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code: {type: string}
            message: {type: string}
    InboxBranch:
      type: object
      required: [name, tables, authors, verdict, label, current, waiting_for_you]
      properties:
        name: {type: string}
        tables: {type: array, items: {type: string}, description: "Those on which it has a commit that main lacks or, once it is published, those of its block."}
        authors: {type: array, items: {type: string}}
        updated: {type: string, format: date-time}
        verdict: {enum: [needs_approval, ready, rejected, blocked, failed, checking, nothing_to_publish, rolled_back, published]}
        label: {type: string}
        detail: {type: string, description: "Who must sign, who or what stops it, or why it could not be audited."}
        current: {type: boolean, description: "False while it awaits an audit. The verdict is then `checking`, or as of `audited`."}
        audited: {type: string, format: date-time}
        awaited: {type: array, items: {type: string}, description: The people whose signatures would count.}
        waiting_for_you: {type: boolean}
        largest_move:
          type: object
          required: [title, change, past_limit]
          properties:
            title: {type: string}
            change: {type: string, examples: ["+$142,500 (+4.8%)"]}
            past_limit: {type: boolean}
        published_as: {type: integer}
        rolled_back_by: {type: integer}
        partly_published_as: {type: integer}
    Cells: {type: array, items: {type: [string, "null"]}}
    DiffRows:
      type: object
      required: [columns, rows]
      properties:
        columns: {type: array, items: {type: string}}
        rows: {type: array, items: {$ref: "#/components/schemas/Cells"}}
    Diff:
      type: object
      required: [branch, tables, changed_tables, offset, version]
      properties:
        branch: {type: string}
        changed_tables: {type: array, items: {type: string}}
        offset: {type: integer}
        version: {type: string}
        conflicts: {type: boolean}
        rollback: {type: boolean}
        schema_changes:
          type: array
          items:
            type: object
            required: [table, column, kind]
            properties:
              table: {type: string}
              column: {type: string}
              kind: {enum: [added, dropped, renamed, retyped]}
              to: {type: string}
        tables:
          type: array
          items:
            type: object
            required: [name, rows_added, rows_removed, rows_changed, added, removed]
            properties:
              name: {type: string}
              key: {type: array, items: {type: string}}
              rows_added: {type: integer}
              rows_removed: {type: integer}
              rows_changed: {type: integer}
              uncounted: {type: boolean, description: The counts cover only the rows compared so far.}
              columns: {type: object, additionalProperties: {type: integer}}
              repeated_keys: {type: boolean}
              masked: {type: array, items: {type: string}}
              ignored:
                type: array
                items: {type: object, required: [column], properties: {column: {type: string}, tolerance: {type: number}}}
              added: {$ref: "#/components/schemas/DiffRows"}
              removed: {$ref: "#/components/schemas/DiffRows"}
              changed: {$ref: "#/components/schemas/DiffRows"}
              changed_rows:
                type: array
                items:
                  type: object
                  required: [key, columns, before, after]
                  properties:
                    key: {$ref: "#/components/schemas/Cells"}
                    columns: {type: array, items: {type: string}}
                    before: {$ref: "#/components/schemas/Cells"}
                    after: {$ref: "#/components/schemas/Cells"}
    Branch:
      type: object
      required: [name, tables]
      properties:
        name: {type: string}
        authors: {type: array, items: {type: string}}
        state:
          enum: [open, published, rolled_back, unknown]
          description: A branch that holds a commit which no block published is open. It is unknown if the ledger can't be read.
        published_as: {type: integer, description: The block that published it.}
        rolled_back_by: {type: integer, description: The block that undid that publish.}
        restored_by: {type: integer, description: The block that undid its rollback.}
        partly_published_as: {type: integer, description: The block in which only some tables of an open branch landed.}
        state_error: {type: string, description: Why the state is unknown.}
        all_authors: {type: array, items: {type: string}, description: "Its authors and, once it is published, those that its block names."}
        changed_tables: {type: array, items: {type: string}, description: "Those on which it has a commit that main lacks or, once it is published, those of its block."}
        tables:
          type: array
          items:
            type: object
            required: [name, head_snapshot]
            properties:
              name: {type: string}
              head_snapshot: {type: string}
              ahead: {type: integer}
              behind: {type: integer}
    Block:
      type: object
      required: [number, kind, time]
      properties:
        number: {type: integer}
        kind: {type: string}
        time: {type: string, format: date-time}
        actor: {type: string}
        branch: {type: string}
        digest: {type: string}
        kept: {type: string, description: The hash of the report's kept record.}
        hand_over:
          type: object
          description: For a block of the kind key, which key was replaced, and the public names of the old one and the new.
          required: [key, to]
          properties:
            key: {enum: [gate, mask]}
            from: {type: string}
            to: {type: string}
            reason: {type: string}
        rules:
          type: object
          description: The definitions, limits and gates that it was published under. docs/formats.md describes each field.
          required: [digest]
          properties:
            digest: {type: string}
            book: {type: object}
            in: {type: integer}
            from: {type: array, items: {type: integer}}
            changes: {$ref: "#/components/schemas/DefinitionChanges"}
    DefinitionChanges:
      type: array
      description: How the config's KPIs, limits and gates differ from those that were last sealed.
      items:
        type: object
        required: [kind, subject, setting, action, was, now, text]
        properties:
          kind: {enum: [kpi, limit, table, gate, config]}
          subject: {type: string}
          setting: {type: string}
          action: {enum: [added, removed, changed, renamed]}
          was: {type: string}
          now: {type: string}
          text: {type: string}
          since: {type: integer, description: The block that it is compared with.}
    RollbackPlan:
      type: object
      required: [branch, tables, started]
      properties:
        branch: {type: string}
        tables:
          type: array
          items: {type: object, required: [name], properties: {name: {type: string}, owner: {type: string}}}
        started: {type: boolean, description: "The branch is there already, and waits to be published."}
        obstacle:
          type: object
          description: Why the block can't be rolled back. Its table and block are those in the way.
          required: [kind, message]
          properties:
            kind: {enum: [nothing_to_undo, already_undone, erasure, expired, later_commit, table_gone, ungoverned, branch_taken, not_atomic]}
            table: {type: string}
            block: {type: integer}
            message: {type: string}
    Refusal:
      type: object
      description: docs/formats.md describes each field.
      required: [id, time, door, cause]
      properties:
        id: {type: string}
        time: {type: string, format: date-time}
        actor: {type: string}
        door: {type: string, examples: [publish, run, rollback, api, mcp, hook, guard]}
        branch: {type: string}
        tables: {type: array, items: {type: string}}
        authors: {type: array, items: {type: string}}
        cause: {enum: [blocked, needs_approval, rejected, conflict, audit_changed, not_measured, failed]}
        digest: {type: string}
        change_digest: {type: string}
        stops: {type: array, items: {type: object, required: [gate, status]}}
        awaited: {type: array, items: {type: object, required: [role, missing]}}
        rejected_by: {type: array, items: {type: string}}
        kpis: {type: array, items: {type: object, required: [name, baseline, branch, delta, delta_pct]}}
    Undoings:
      type: array
      description: The blocks that rolled one back, oldest first.
      items:
        type: object
        required: [block]
        properties:
          block: {type: integer}
          partial: {type: boolean, description: The block that it undid still stands on some table.}
          undone_by: {type: array, description: "Its own rollbacks, in this same form.", items: {type: object}}
    NextBefore: {type: integer, description: The before of the next page. Every block from this one on has been searched.}
    StoppedEarly: {type: boolean, description: "The search reached its bound before the page was full, so go on to the next."}
    KPIHistory:
      type: object
      required: [name, points]
      properties:
        name: {type: string}
        title: {type: string}
        unmeasured: {type: integer, description: "How many of the blocks changed its tables, but have a report without it."}
        next_before: {$ref: "#/components/schemas/NextBefore"}
        stopped_early: {$ref: "#/components/schemas/StoppedEarly"}
        points:
          type: array
          description: Oldest first.
          items:
            type: object
            required: [block, time, kind, state, value, delta, delta_pct]
            properties:
              block: {type: integer}
              time: {type: string, format: date-time}
              kind: {enum: [publish, rollback]}
              branch: {type: string}
              state: {enum: [measured, withheld, erased]}
              value: {$ref: "#/components/schemas/Figure"}
              delta: {$ref: "#/components/schemas/Figure"}
              delta_pct: {$ref: "#/components/schemas/Figure"}
              format: {type: string}
              currency: {type: string}
              undoes: {type: integer}
              undone_by: {$ref: "#/components/schemas/Undoings"}
              erasure: {type: boolean}
              redefined: {type: boolean, description: The figure is the first under a new definition.}
              unlanded: {type: array, description: Tables that the figure counts on and that did not land., items: {type: string}}
    Report:
      type: object
      required: [version, branch, verdict, digest, tables, kpis, gates, scan]
      properties:
        version: {const: 1}
        branch: {type: string}
        verdict: {enum: [pass, needs_approval, blocked]}
        digest: {type: string}
        block: {type: integer}
        warnings: {type: array, items: {type: string}}
        erased: {type: boolean, description: "This is a kept record, which is what an erasure leaves of a report."}
        removed:
          description: The parts that the report had, and its kept record lacks.
          type: array
          items: {enum: [charts, drivers, figures, messages, notes, periods, samples, segments]}
        definition_changes: {$ref: "#/components/schemas/DefinitionChanges"}
        tables:
          type: array
          items:
            type: object
            required: [name, base_snapshot, head_snapshot, fast_forward, rows_added, rows_removed]
            properties:
              name: {type: string}
              base_snapshot: {type: [string, "null"]}
              head_snapshot: {type: [string, "null"]}
              fast_forward: {type: boolean}
              changed: {type: boolean}
              rows_added: {type: integer}
              rows_removed: {type: integer}
              rows_changed: {type: integer}
        kpis:
          type: array
          items:
            type: object
            required: [name, baseline, branch, delta, delta_pct]
            properties:
              name: {type: string}
              baseline: {$ref: "#/components/schemas/Figure"}
              branch: {$ref: "#/components/schemas/Figure"}
              delta: {$ref: "#/components/schemas/Figure"}
              delta_pct: {$ref: "#/components/schemas/Figure"}
              erased: {type: boolean, description: "A kept record withholds the totals, since each may be one row's cell."}
        gates:
          type: array
          items:
            type: object
            required: [name, status, findings]
            properties:
              name: {type: string}
              status: {enum: [pass, warn, needs_approval, blocked, "off"]}
              findings:
                type: array
                items:
                  type: object
                  required: [id, kind, rule, message]
                  properties:
                    id: {type: string}
                    kind: {enum: [deny, warn, approve]}
                    rule: {type: string}
                    message: {type: string}
                    role: {type: string}
                    count: {type: integer}
                    signed_by: {type: array, items: {type: string}}
        approvals:
          type: array
          items:
            type: object
            required: [id, signer, counts]
            properties:
              id: {type: string}
              signer: {type: string}
              rejected: {type: boolean}
              counts: {type: boolean}
              why: {type: string}
        scan:
          type: object
          required: [files_read, bytes_read]
          properties:
            files_read: {type: integer}
            bytes_read: {type: integer}
