"""Reads runs from stores, tables and logs. `read` and `whole` are the ways in.

1. `sources` finds each file or object, and a format reads its cells into a `Table`.
2. `Roles` says what the columns mean, and `layout` what a row is.
3. `per_run`, `per_generation`, `per_evaluation` or `exported` makes a `Batch` of runs from the
   table. `stored` makes one from a campaign.
4. `running_totals` and `recorded` settle what depends on all the batches.
5. `in_unit` and `assemble` join them into a `RunSet`, with one unit and one horizon.
"""
