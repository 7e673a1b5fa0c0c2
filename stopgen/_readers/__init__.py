"""Reads runs from stores, tables and logs. `read` has the ways in, and `options` their keywords.

The way of a file:

1. `sources` finds it, and one of the `formats` reads its `cells` into a `table`.
2. `roles` finds what each column means, mostly by `names`, and `shapes` what a row is.
3. `logs`, `per_run` or `exported` makes `SourceRuns`. A store's come from `campaigns`.
4. `joining` makes one `RunSet` of all sources, with one unit and one horizon.
"""
