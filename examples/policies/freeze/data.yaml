# The calendar of the change_freeze gate. A window includes its start, and not its end.
windows:
  - name: the year-end close
    start: "2026-12-28T00:00:00Z"
    end: "2027-01-05T00:00:00Z"
    tables: ["sales.*"]
