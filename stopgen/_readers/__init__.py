"""Reads runs from stores, tables and logs. `read` has the ways in, and `options` their keywords.

The way of a file:

1. `sources` finds it, and one of the `formats` reads its `cells` into a `table`.
2. `shapes` stacks a wide one, and `roles` finds what each column means, mostly by `names`.
3. `rows` tells a log from a table of runs, and `logs`, `per_run` or `exported` makes `SourceRuns`.
   A store's come from `campaigns`.
4. `joining` makes one `RunSet` of all sources, with one unit and one horizon.
"""
